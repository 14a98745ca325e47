"""The tables of a profile: the slowest kernels, then the rest of the time, phases and passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from collect_stats.model.grouping import grouped
from collect_stats.model.profile import KernelTime, Profile, SourceLine, Stretch
from collect_stats.model.quantities import marked, plural, show, show_share
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow, Tone
from collect_stats.render.views.sizes.layer_tables import layer_table

ESTIMATE_NOTE = "~ marks an estimate."
_Timed = Stretch | KernelTime
_NOT_SPLIT = "[not split]"
_TIME, _SHARE = Column("time"), Column("share", spare=3)


class Profiled(NamedTuple):
    label: str
    profile: Profile


def profiled(entries: Iterable[Entry], label: Callable[[str], str]) -> list[Profiled]:
    return [Profiled(label(entry.name), entry.profile) for entry in entries if entry.profile]


def show_time(cpu_ms: int | None, estimated: bool) -> str:
    return marked("~" if estimated and cpu_ms is not None else "", show(cpu_ms, "ms"))


def show_source(source: SourceLine | None) -> str:
    """The line in MLIR, as in `net.mlir:9`. For an exported model, the layer or else the node."""
    if source is None:
        return ""
    if source.line and not source.node and (source.path or "").endswith(".mlir"):
        return _show_line(source)
    return source.layer or source.node or _show_line(source)


def _show_line(source: SourceLine) -> str:
    """As in `net.mlir:9`."""
    if source.path is None:
        return ""
    name = source.path.replace("\\", "/").rpartition("/")[2]
    return name if source.line is None else f"{name}:{source.line}"


def _further_line(source: SourceLine | None) -> str | None:
    """The line, where `show_source` gives a name in its place."""
    line = _show_line(source) if source and source.line else None
    return None if line == show_source(source) else line


def _slowest_first(modules: Sequence[Profiled]) -> list[tuple[str, KernelTime]]:
    kernels = [(label, kernel) for label, profile in modules for kernel in profile.kernels or ()]
    return sorted(kernels, key=lambda each: -each[1].cpu_ms)


def _whole(modules: Sequence[Profiled]) -> int:
    return sum(profile.cpu_ms for _, profile in modules)


def profile_headline(modules: Sequence[Profiled]) -> str:
    whole = _whole(modules)
    subject = modules[0].label if len(modules) == 1 else plural(len(modules), "module")
    text = f"{subject} took {show(whole, 'ms')} to compile on one thread"
    if kernels := _slowest_first(modules):
        slowest = kernels[0][1]
        share = show_share(slowest.cpu_ms, whole)
        about = "about " if slowest.estimated else ""
        if len(kernels) == 1:
            return f"{text}, {about}{share} of it in the one kernel"
        text += f", {about}{share} of it in the slowest of {len(kernels):,} kernels"
    return text


def profile_notes(modules: Sequence[Profiled]) -> Iterator[str]:
    """The profiles' notes. What all the modules share is said once."""
    peaks = [profile.peak_rss_bytes for _, profile in modules]
    if peaks and all(peaks):
        yield f"The compiler's memory peaked at {show(max(filter(None, peaks)))}."
    labels = grouped((note, label) for label, p in modules for note in dict.fromkeys(p.notes))
    for note, own in labels.items():
        if len(own) == len(modules):
            yield note
        else:
            yield f"{own[0] if len(own) == 1 else plural(len(own), 'module')}: {note}"


def profile_tables(modules: Sequence[Profiled], top: int | None) -> list[Table]:
    """The tables of kernels, other work, phases in running order, and passes, for all modules."""
    whole = _whole(modules)
    tables = [_kernel_table(modules, top), _reproducer_table(modules)]
    tables += [layer_table(*each, top, is_alone=len(modules) == 1) for each in modules]
    if any(profile.kernels is not None for _, profile in modules):
        own = (
            [Stretch(_NOT_SPLIT, p.cpu_ms)] if p.kernels is None else p.outside_kernels
            for _, p in modules
        )
        outside = slowest_parts(_summed(own), None)
        tables.append(_stretch_table("Outside the kernels", "work", outside, whole))
    if any(profile.phases for _, profile in modules):
        phases = _summed(p.phases or [Stretch(_NOT_SPLIT, p.cpu_ms)] for _, p in modules)
        tables.append(_stretch_table("Phases", "phase", phases, whole))
    passes = slowest_parts(_summed(profile.passes or () for _, profile in modules), top)
    table = _stretch_table("Passes", "pass", passes, sum(each.cpu_ms for each in passes))
    note = "From a separate run. A pass's time leaves out the passes that it runs."
    return [*tables, table._replace(footnote=f"{note} {table.footnote}".rstrip(), folded=True)]


def _sum(name: str, parts: Sequence[_Timed]) -> Stretch:
    return Stretch(name, sum(each.cpu_ms for each in parts), any(each.estimated for each in parts))


def slowest_parts(parts: Sequence[_Timed], top: int | None) -> list[_Timed]:
    """The `top` slowest, and then one stretch for the rest."""
    ranked = sorted(parts, key=lambda each: -each.cpu_ms)
    if top and (rest := ranked[top:]):
        ranked[top:] = [_sum(f"[{len(rest):,} more]", rest)]
    return ranked


def _summed(lists: Iterable[Iterable[Stretch]]) -> list[Stretch]:
    by_name = grouped((each.name, each) for stretches in lists for each in stretches)
    return [_sum(name, own) for name, own in by_name.items()]


def _row(part: _Timed, whole: int, *more_cells: str, tone: Tone | None = None) -> TableRow:
    cells = [show_time(part.cpu_ms, part.estimated), show_share(part.cpu_ms, whole), *more_cells]
    return TableRow(part.name, cells, tone=tone)


def _stretch_table(title: str, subject: str, stretches: Sequence[_Timed], whole: int) -> Table:
    rows = [_row(each, whole) for each in stretches]
    if len(rows) > 1:
        total = Stretch("total", sum(each.cpu_ms for each in stretches))
        rows.append(_row(total, whole, tone="strong"))
    footnote = ESTIMATE_NOTE if any(each.estimated for each in stretches) else ""
    return Table(title, subject, [_TIME, Column("share")], rows, footnote=footnote)


def _kernel_table(modules: Sequence[Profiled], top: int | None) -> Table:
    ranked, whole = _slowest_first(modules), _whole(modules)
    kernels = [kernel for _, kernel in ranked]
    shown = kernels[:top]
    several_targets = len({kernel.target for kernel in kernels} - {None}) > 1
    optional = {
        Column("uses", spare=2): [show(kernel.dispatches, "count") for kernel in shown],
        Column("source", "name"): [show_source(kernel.source) or "-" for kernel in shown],
        Column("line", "name", spare=4): [_further_line(kernel.source) or "-" for kernel in shown],
        Column("operation", "name", spare=1): [
            (kernel.source and kernel.source.operation) or "-" for kernel in shown
        ],
    }
    if len(modules) > 1:
        optional[Column("module", "name")] = [label for label, _ in ranked[:top]]
    elif several_targets:
        optional[Column("target", "text")] = [kernel.target or "-" for kernel in shown]
    known = {column: cells for column, cells in optional.items() if set(cells) - {"-"}}
    rows = [
        _row(kernel, whole, show(kernel.bytes), *others)
        for kernel, *others in zip(shown, *known.values(), strict=True)
    ]
    if rest := kernels[len(shown) :]:
        rows.append(_row(_sum(f"[{len(rest):,} more]", rest), whole))
    if len(rows) > 1:
        rows.append(_row(_sum("all kernels", kernels), whole, tone="strong"))
    footnote = ESTIMATE_NOTE if any(kernel.estimated for kernel in kernels) else ""
    columns = [_TIME, _SHARE, Column("size"), *known]
    return Table("Slowest kernels", "kernel", columns, rows, footnote=footnote)


def _reproducer_table(modules: Sequence[Profiled]) -> Table:
    rows = [
        TableRow(
            kernel.name,
            [show_time(kernel.cpu_ms, kernel.estimated)],
            remark=label if len(modules) > 1 else "",
            command=kernel.reproducer,
        )
        for label, kernel in _slowest_first(modules)
        if kernel.reproducer
    ]
    return Table("Reproducers", "kernel, and the command that compiles it alone", [_TIME], rows)


def profile_chart(label: str, profile: Profile) -> dict[str, object]:
    """The data that `profile.js` draws."""
    kernels = [
        {
            "name": kernel.name,
            "cpu_ms": kernel.cpu_ms,
            "estimated": kernel.estimated,
            "bytes": kernel.bytes,
            "target": kernel.target,
            "source": show_source(kernel.source),
        }
        for kernel in profile.kernels or ()
    ]
    return {"label": label, "kernels": kernels, "phases": profile.phases or ()}
