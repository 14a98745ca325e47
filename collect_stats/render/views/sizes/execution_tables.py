"""The tables of modules that were run: whether each works, and where a call's time goes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from collect_stats.model.execution import Execution
from collect_stats.model.metrics import LATENCY, LOAD_TIME, MAX_ERROR, RESIDENT_BYTES, samples_of
from collect_stats.model.outcomes import run_outcomes, time_caveats
from collect_stats.model.quantities import plural, show, show_part, show_share
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.outcomes import reason_notes
from collect_stats.render.views.sizes.cost_tables import with_spread
from collect_stats.render.views.sizes.profile_tables import show_source, show_time
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE

OUTSIDE_KERNELS = "[outside the kernels]"
_REFERENCES = {"onnxruntime": "ONNX Runtime", "baseline": "the baseline"}
EXECUTION_HEADINGS = {
    LATENCY: "latency",
    LOAD_TIME: "load",
    RESIDENT_BYTES: "resident",
    MAX_ERROR: "error",
}


def execution_notes(entries: Sequence[Entry], label: Callable[[str], str]) -> Iterator[str]:
    yield from reason_notes(run_outcomes((e.name, e.execution) for e in entries), label)
    yield from time_caveats(entry.execution for entry in entries)


def execution_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    """A row for each module, with the broken ones first. There is none if nothing was run."""
    ran = [(entry, entry.execution) for entry in entries if entry.execution]
    if all(execution.status == "not run" for _, execution in ran):
        ran = []
    ran.sort(key=lambda each: not each[1].is_broken)
    known = [samples_of(entry) for entry, _ in ran]
    shown = [
        metric for metric in EXECUTION_HEADINGS if any(metric.key in samples for samples in known)
    ]
    clocks = {execution.clock for _, execution in ran} - {None}
    rows = []
    for (entry, execution), samples in zip(ran, known, strict=True):
        cells = [
            with_spread(samples.get(metric.key), metric, is_wanted=metric is LATENCY)
            for metric in shown
        ]
        remark = "wall time" if len(clocks) > 1 and execution.clock == "wall" else ""
        rows.append(
            TableRow(
                label(entry.name),
                [execution.status, *cells],
                tone="bad" if execution.is_broken else None,
                remark="stand-in" if execution.stand_in else remark,
                details=[execution.reason] if execution.is_broken and execution.reason else (),
            )
        )
    columns = [Column("status", "text"), *(Column(EXECUTION_HEADINGS[metric]) for metric in shown)]
    executions = [execution for _, execution in ran]
    footnote = " ".join([*_method_of(executions), *_references_of(executions)])
    return Table("Execution", "module", columns, rows, len(rows) > LONGEST_OPEN_TABLE, footnote)


def _method_of(executions: Sequence[Execution]) -> Iterator[str]:
    if how := how_timed(executions):
        has_spread = any(len(each.latency_us_samples) > 1 for each in executions)
        spread = " Medians, \N{PLUS-MINUS SIGN} half of their range." if has_spread else ""
        yield how + spread


def how_timed(executions: Iterable[Execution | None]) -> str:
    """What latency means here, as far as all the timed executions share it."""
    timed = [each for each in executions if each and each.latency_us is not None]
    if not timed:
        return ""

    def shared(key: str) -> bool:
        return len({getattr(each, key) for each in timed}) == 1 and bool(getattr(timed[0], key))

    first = timed[0]
    clock = "wall time" if shared("clock") and first.clock == "wall" else "CPU time"
    text = f"Latency is the {clock if shared('clock') else 'time'} of one call"
    if shared("function"):
        text += f" of {first.function}"
        text += f"({', '.join(first.inputs)})" if shared("inputs") and len(first.inputs) < 5 else ""
    if shared("threads"):
        text += f" on {plural(first.threads or 0, 'thread')}"
    if shared("runtime"):
        text += f", with runtime {first.runtime}"
    return f"{text}, on {first.device}." if shared("device") else f"{text}."


def _references_of(executions: Sequence[Execution]) -> Iterator[str]:
    if names := sorted({_REFERENCES[each.reference] for each in executions if each.reference}):
        tolerances = {each.tolerance for each in executions if each.reference}
        alike = len(tolerances) == 1 and None not in tolerances
        within = f", with a tolerance of {show(tolerances.pop(), 'ratio')}" if alike else ""
        yield f"The error is against {' or '.join(names)}{within}."
    worked = [each for each in executions if each.status == "ok"]
    if unchecked := sum(each.reference is None for each in worked):
        which = f" of {plural(unchecked, 'module')}" if names else ""
        yield f"The outputs{which} had no reference, and are not checked."


def sampling_note(executions: Iterable[Execution | None]) -> str:
    """Says how sure the kernels' shares are, if they come from looking at a call now and then."""
    counts = [each.kernel_samples for each in executions if each and each.kernel_samples]
    return f"Shares of a call are estimated from {min(counts):,} samples." if counts else ""


def kernel_time_table(
    entries: Sequence[Entry], label: Callable[[str], str], top: int | None
) -> Table:
    """Each kernel's share of a call, with its size and, of a profile, compile time and source."""
    timed = [entry for entry in entries if entry.execution and entry.execution.kernels]
    columns = [Column("share"), Column("time", spare=1), Column("size")]
    if any(entry.profile and entry.profile.kernels for entry in timed):
        columns += [Column("compile"), Column("source", "name")]
    rows = []
    for entry in timed:
        own = (row._replace(cells=row.cells[: len(columns)]) for row in _kernel_rows(entry, top))
        if len(entries) > 1:
            rows.append(TableRow(label(entry.name), tone="strong"))
        rows += (row._replace(depth=1 if len(entries) > 1 else 0) for row in own)
    note = sampling_note(entry.execution for entry in timed)
    return Table("Kernels by share of a call", "kernel", columns, rows, len(timed) > 1, note)


def _kernel_rows(entry: Entry, top: int | None) -> Iterator[TableRow]:
    execution = entry.execution
    assert execution
    runs, whole = execution.kernels or (), execution.latency_us or 0
    sized = {kernel.name: kernel for kernel in entry.kernels or ()}
    variants = Counter(kernel.name for kernel in entry.kernels or ())
    compiled = {each.name: each for each in (entry.profile and entry.profile.kernels) or ()}

    def times(time_us: int) -> list[str]:
        return [show_share(time_us, whole), show(time_us, "us")]

    for run in runs[:top]:
        # Which of several variants ran is not known.
        kernel = sized[run.name] if variants[run.name] == 1 else None
        cells = [*times(run.time_us), show_part(kernel.bytes, kernel.exact) if kernel else "-"]
        if own := compiled.get(run.name):
            cells += [show_time(own.cpu_ms, own.estimated), show_source(own.source) or "-"]
        yield TableRow(run.name, cells)
    if rest := runs[len(runs[:top]) :]:
        yield TableRow(f"[{len(rest):,} more]", times(sum(each.time_us for each in rest)))
    if execution.outside_kernels_us:
        yield TableRow(OUTSIDE_KERNELS, times(execution.outside_kernels_us))
