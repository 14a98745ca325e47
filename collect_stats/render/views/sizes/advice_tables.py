"""The tables of advice, one for each module."""

import shlex
from collections.abc import Callable, Sequence

from collect_stats.model.advice import Advice
from collect_stats.model.grouping import grouped
from collect_stats.model.growth import growth_of
from collect_stats.model.quantities import marked, show, show_share
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow

# A longer finding is a sentence, and stands beneath its row.
_LONGEST_SUBJECT = 40
_LEAST_GROWTH, _LEAST_GROWTH_BYTES = 0.1, 1 << 14


def advice_tables(
    advice: Sequence[Advice], entries: Sequence[Entry], label: Callable[[str], str]
) -> list[Table]:
    sizes = {entry.name: sum(part.bytes for part in entry.shipped_parts) for entry in entries}
    tables = []
    for module, group in grouped((each.module, each) for each in advice).items():
        whole = sizes.get(module, 0)
        rows = [_row(each, whole) for each in group]
        flags = [each for each in group if each.saving_bytes and each.flag]
        if len(flags) > 1:
            together = TableRow("these flags together", _saving(flags, whole), tone="strong")
            rows.insert(group.index(flags[-1]) + 1, together)
        columns = [Column("saves"), Column("share")]
        tables.append(Table(f"Advice for {label(module)}", "finding", columns, rows))
    return tables


def growth_notes(entries: Sequence[Entry], label: Callable[[str], str]) -> list[str]:
    """Why modules are much larger than their models, and what to do. The largest come first."""
    grown = [(entry, growth_of(entry)) for entry in entries if entry.weights is not None]
    notes = []
    for entry, growth in sorted(grown, key=lambda pair: -pair[1].bytes):
        whole = sum(part.bytes for part in entry.shipped_parts)
        if growth.flag and growth.bytes >= max(_LEAST_GROWTH_BYTES, _LEAST_GROWTH * whole):
            causes = "; ".join(
                c.text for c in growth.causes if c.bytes >= _LEAST_GROWTH * growth.bytes
            )
            notes.append(
                f"{label(entry.name)} holds {show(growth.bytes)} more than its "
                f"{'model' if growth.is_sure else 'checkpoint'}: {causes}. To save that, "
                f"{'compile with' if growth.is_sure else 'try'} {growth.flag}, "
                "which leaves the work to each call."
            )
    return notes


def _row(advice: Advice, whole: int) -> TableRow:
    details = [shlex.quote(advice.flag)] if advice.flag else []
    if advice.step:
        details.append(advice.step if advice.step.endswith(".") else f"`{advice.step}`")
    details.append(advice.trade_off)
    numbers = [show(advice.saving_bytes), "-"]
    if advice.saving_bytes:
        numbers = _saving([advice], whole)
    elif advice.saving_ms:
        numbers = [marked("about ", show(advice.saving_ms, "ms")), "-"]
    name = advice.finding
    if not advice.saving_bytes or len(name) > _LONGEST_SUBJECT:
        name, details = advice.kind.replace("_", " "), [advice.finding, *details]
    return TableRow(name, numbers, details=details, command=advice.check or "")


def _saving(group: Sequence[Advice], whole: int) -> list[str]:
    size = sum(each.saving_bytes or 0 for each in group)
    mark = "about " if any(each.estimate for each in group) else ""
    if all(each.lower_bound for each in group):
        mark = "at least "
    return [marked(mark, show(size)), show_share(size, whole)]
