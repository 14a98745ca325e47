"""The tables that say where the change in a profile's time comes from. Their rows add up."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.diff import ModuleDiff, ProfileChange, TimeDelta
from collect_stats.model.metrics import PROFILE_CPU_TIME, percent_change
from collect_stats.model.quantities import marked, plural, show, show_change, show_percent
from collect_stats.render.document import Table, TableRow, Tone
from collect_stats.render.views.sizes.profile_tables import ESTIMATE_NOTE, show_source, show_time
from collect_stats.render.views.sizes.weight_tables import CHANGE_COLUMNS

# A slow kernel is often too little of its phase to stand out, so the largest are shown anyway.
_PHASES_SHOWN, _PASSES_SHOWN = 3, 5


def time_sentence(modules: Sequence[ModuleDiff], label: Callable[[str], str]) -> str:
    """The change in time, and the phase and the kernel that explain most of it."""
    profiles = [(module, module.profile) for module in modules if module.profile]
    if not profiles:
        return ""
    base, new = sum(own.base_ms for _, own in profiles), sum(own.new_ms for _, own in profiles)
    percent = show_percent(percent_change(base, new))
    text = f"Compile time went from {show(base, 'ms')} to {show(new, 'ms')} ({percent})"
    causes, judged = [], []
    for noun, lists in (
        ("phase", [(module, own.phases) for module, own in profiles]),
        ("kernel", [(module, own.kernels) for module, own in profiles]),
    ):
        if all(deltas is not None for _, deltas in lists):
            judged.append(noun)
        found = [(m, delta) for m, deltas in lists for delta in deltas or () if delta.finding]
        if found:
            along = [each for each in found if (each[1].change_ms > 0) == (new > base)]
            module, most = max(along or found, key=lambda each: abs(each[1].change_ms))
            where = f" of {label(module.name)}" if len(profiles) > 1 else ""
            causes.append(f"{noun} {most.name}{where} ({_change(most.change_ms, most.estimated)})")
    if causes:
        return f"{text}. What changed most: {' and '.join(causes)}{_likely_phase(modules)}"
    if any(own.has_findings for _, own in profiles):
        return f"{text}. What changed is outside the kernels"
    if not judged:
        return text
    return f"{text}. No {' or '.join(judged)} changed by more than noise"


def _likely_phase(modules: Sequence[ModuleDiff]) -> str:
    """Names the phase that moved most, where only kernels stand out."""
    phases = [delta for m in modules if m.profile for delta in m.profile.phases or ()]
    if len(modules) > 1 or not phases or any(delta.finding for delta in phases):
        return ""
    most = max(phases, key=lambda delta: abs(delta.change_ms))
    change = _change(most.change_ms, most.estimated)
    return f"; of the phases, {most.name} ({change}, within noise)"


def time_tables(module: ModuleDiff, label: str, top: int | None) -> list[Table]:
    """A module's change in time by phase and kernel, if anything changed, and by pass."""
    change, whole = module.profile, module.metrics.get(PROFILE_CPU_TIME.key)
    if change is None:
        return []
    by_pass = []
    if change.passes is not None:  # They were asked for, so they are shown whatever changed.
        rows = list(_rows(change.passes, "pass", top, _PASSES_SHOWN))
        by_pass.append(_table(f"Time change of {label}, by pass", "pass", rows, change))
    if not change.has_findings and not (whole and whole.verdict in ("regressed", "improved")):
        return by_pass
    tables = []
    if change.phases is not None:
        rows = list(_rows(change.phases, "phase", None, _PHASES_SHOWN))
        tables.append(_table(f"Time change of {label}, by phase", "phase", rows, change))
    if change.kernels is not None:
        rows = []
        for name, noun, deltas in (
            ("kernels", "kernel", change.kernels),
            ("outside the kernels", "part", change.outside_kernels or ()),
        ):
            if deltas:
                rows.append(_sum_row(name, deltas))
            if any(delta.finding for delta in deltas):
                rows += (row._replace(depth=1) for row in _rows(deltas, noun, top))
            elif deltas:
                rows[-1] = rows[-1]._replace(remark="each within noise")
        tables.append(_table(f"Time change of {label}, by kernel", "part", rows, change))
    return [*tables, *by_pass]


def _table(title: str, subject: str, rows: Sequence[TableRow], change: ProfileChange) -> Table:
    times = [show(change.base_ms, "ms"), show(change.new_ms, "ms")]
    total = TableRow("total", [*times, show_change(change.change_ms, "ms")], tone="strong")
    footnote = ESTIMATE_NOTE if any(row.cells[-1].startswith("~") for row in rows) else ""
    return Table(title, subject, CHANGE_COLUMNS, [*rows, total], footnote=footnote)


def _rows(
    deltas: Sequence[TimeDelta], noun: str, top: int | None, least: int = 0
) -> Iterator[TableRow]:
    """The findings, which come first, and as many others as make `least` rows."""
    findings = [delta for delta in deltas if delta.finding]
    shown = deltas[:least] if len(findings) < least else findings[:top]
    several_targets = len({delta.target for delta in deltas} - {None}) > 1
    for delta in shown:
        cells = [show_time(each, delta.estimated) for each in (delta.base_ms, delta.new_ms)]
        cells.append(_change(delta.change_ms, delta.estimated))
        name = f"{delta.name} ({delta.target})" if several_targets and delta.target else delta.name
        tone: Tone = "bad" if delta.change_ms > 0 else "good"
        if delta.finding:
            yield TableRow(name, cells, tone=tone, remark=_remark(delta))
        else:
            yield TableRow(name, cells, remark="within noise")
    if rest := findings[len(shown) :]:
        yield _sum_row(f"[{len(rest):,} more]", rest)
    if quiet := deltas[max(len(shown), len(findings)) :]:
        yield _sum_row(f"[{plural(len(quiet), noun)} within noise]", quiet)


def _sum_row(name: str, deltas: Sequence[TimeDelta]) -> TableRow:
    base, new = sum(each.base_ms or 0 for each in deltas), sum(each.new_ms or 0 for each in deltas)
    estimated = any(each.estimated for each in deltas)
    times = [show_time(base, estimated), show_time(new, estimated)]
    return TableRow(name, [*times, _change(new - base, estimated)])


def _change(change_ms: int, estimated: bool) -> str:
    return marked("~" if estimated else "", show_change(change_ms, "ms"))


def _remark(delta: TimeDelta) -> str:
    if delta.new_ms is None:
        return "removed"
    if delta.base_ms is None:
        return "added"
    if delta.match == "renamed":
        return f"was {delta.base_name}"
    if delta.match == "ambiguous":
        return f"perhaps was {delta.base_name}"
    return show_source(delta.source)
