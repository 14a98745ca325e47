"""How each metric of some modules changed. Bytes that only moved to another file are no change."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.analyse.diff.verdicts import judge
from collect_stats.model.diff import MetricChange
from collect_stats.model.metrics import (
    CONST_BYTES,
    CONSTANT_MEMORY,
    FILE_BYTES,
    LIBRARY_BYTES,
    METRICS,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    Samples,
    gated_samples_of,
    median,
    samples_of,
)
from collect_stats.model.report import Entry
from collect_stats.model.threshold import Threshold
from collect_stats.model.totals import counted_twice

_MOVABLE = tuple(each.key for each in (FILE_BYTES, CONST_BYTES, PARAMETER_BYTES, LIBRARY_BYTES))


def metric_changes(
    base: Sequence[Entry],
    new: Sequence[Entry],
    asked: Mapping[str, Threshold],
    *,
    interleaved: bool,
) -> dict[str, MetricChange]:
    """Each side is one module, or several that are judged together."""
    both = (*base, *new)
    both_know = all(entry.knows_what_ships for entry in both)
    has_outside = any(entry.outside for entry in both)
    read = gated_samples_of if both_know or has_outside else samples_of
    before, after = _together(base, read), _together(new, read)
    if not both_know and any(entry.loaded_parameters for entry in both):
        for known in (before, after):  # Only one side's counts the parameters.
            known.pop(CONSTANT_MEMORY.key, None)
    # A gate that was set up for the file's size means the same for what ships.
    followed = {
        key: asked[m.follows] for key, m in METRICS.items() if m.follows and m.follows in asked
    }
    thresholds = {**followed, **asked}
    changes = {
        key: judge(key, before.get(key), after.get(key), thresholds, interleaved=interleaved)
        for key, metric in METRICS.items()
        # What ships always has a size, so there even an unknown one is worth a row.
        if (key in before or key in after or metric is SHIPPED_BYTES)
        and (both_know or not metric.outside)
    }
    for side, known in ((base, before), (new, after)):
        bounded = {key for entry in side for key in entry.lower_bounds or ()}
        for key in known.keys() & changes.keys() & bounded:
            changes[key] = replace(changes[key], lower_bound=True)
    if has_outside:
        for key in _moved(changes, asked, ships_more=any(entry.outside for entry in new)):
            changes[key] = replace(changes[key], verdict="inconclusive", moved=True)
    return changes


def _together(
    entries: Sequence[Entry], read: Callable[[Entry], dict[str, Samples]]
) -> dict[str, Samples]:
    """The sum of each metric that all of them know, or the highest of one that has no sum."""
    known = [read(entry) for entry in entries]
    if len(known) == 1:
        return known[0]
    together: dict[str, Samples] = {}
    for key, metric in METRICS.items():
        if all(key in each for each in known):
            values = [median(each[key]) for each in known]
            total = sum(values) - counted_twice(metric, entries) if metric.summable else max(values)
            together[key] = (total,)
    return together


def _moved(
    changes: Mapping[str, MetricChange], asked: Mapping[str, Threshold], *, ships_more: bool
) -> list[str]:
    """The metrics whose verdict comes from bytes that crossed the file's edge."""
    verdicts = {key: changes[key].verdict for key in _MOVABLE if key in changes}
    improved = [key for key, verdict in verdicts.items() if verdict == "improved"]
    shipped = changes.get(SHIPPED_BYTES.key)
    if shipped is None or shipped.change is None:
        return improved if ships_more else []  # The bytes may well have gone outside.
    inside = changes[FILE_BYTES.key].change or 0
    outside = shipped.change - inside
    if inside * outside >= 0 or min(abs(inside), abs(outside)) * 10 < max(
        abs(inside), abs(outside)
    ):
        return []
    regressed = [key for key, v in verdicts.items() if v == "regressed" and key not in asked]
    return [key for key in (*improved, *regressed) if verdicts[key] != shipped.verdict]
