"""The tables of a diff whose modules were run: the broken ones, and the kernels' times."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.diff import KernelRunChange, ModuleDiff
from collect_stats.model.metrics import LATENCY
from collect_stats.model.outcomes import RunOutcome
from collect_stats.model.quantities import plural, show, show_change
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.outcomes import is_told_whole
from collect_stats.render.views.sizes.execution_tables import OUTSIDE_KERNELS, sampling_note
from collect_stats.render.views.sizes.weight_tables import CHANGE_COLUMNS


def broken_table(
    modules: Sequence[ModuleDiff], outcomes: Sequence[RunOutcome], label: Callable[[str], str]
) -> Table:
    """Each broken module with its reason, unless the headline has said it all."""
    before = {m.name: m.base_execution.status for m in modules if m.base_execution}
    rows = [
        TableRow(
            label(each.name),
            [before.get(each.name, "-"), each.status],
            tone="bad",
            remark="stand-in" if each.stand_in else "",
            details=[each.reason] if each.reason else (),
        )
        for each in outcomes
        if each.is_broken
    ]
    columns = [Column("base", "text"), Column("new", "text")]
    return Table("Broken", "module", columns, [] if is_told_whole(outcomes) else rows)


def kernel_time_changes_table(module: ModuleDiff, label: str, top: int | None) -> Table:
    """A call's change in time by kernel, if a kernel or the whole changed. Its rows add up."""
    changes, call = module.kernel_times or (), module.metrics.get(LATENCY.key)
    findings = [each for each in changes if each.finding]
    rows: list[TableRow] = []
    if changes and call and (findings or call.verdict in ("regressed", "improved")):
        rows += _finding_rows(findings[:top])
        if rest := findings[len(rows) :]:
            rows.append(_sum_row(f"[{len(rest):,} more]", rest))
        if quiet := changes[len(findings) :]:
            rows.append(_sum_row(f"[{plural(len(quiet), 'kernel')} within noise]", quiet))
        base, new = int(call.base or 0), int(call.new or 0)
        inside = _sums(changes)
        rows.append(
            TableRow(OUTSIDE_KERNELS, _cells(max(base - inside[0], 0), max(new - inside[1], 0)))
        )
        rows.append(TableRow("one call", _cells(base, new), tone="strong"))
    note = sampling_note([module.base_execution, module.execution])
    return Table(f"Latency change of {label}", "kernel", CHANGE_COLUMNS, rows, footnote=note)


def _finding_rows(findings: Sequence[KernelRunChange]) -> Iterator[TableRow]:
    for each in findings:
        remark: str = each.match if each.match in ("added", "removed") else ""
        if each.base and each.new and each.base != each.new:
            remark = f"{'perhaps ' if each.match == 'ambiguous' else ''}was {each.base}"
        yield TableRow(
            each.new or each.base or "",
            _cells(each.base_us, each.new_us),
            tone="bad" if each.change_us > 0 else "good",
            remark=remark,
        )


def _sums(changes: Sequence[KernelRunChange]) -> tuple[int, int]:
    return sum(each.base_us or 0 for each in changes), sum(each.new_us or 0 for each in changes)


def _sum_row(name: str, changes: Sequence[KernelRunChange]) -> TableRow:
    return TableRow(name, _cells(*_sums(changes)))


def _cells(base: int | None, new: int | None) -> list[str]:
    return [show(base, "us"), show(new, "us"), show_change((new or 0) - (base or 0), "us")]
