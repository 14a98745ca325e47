"""How each metric changed, whether that counts, and which thresholds could not be applied."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.model.diff import CONFIDENCE, MetricChange, ModuleDiff, Unjudged, Verdict
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import (
    CONST_BYTES,
    CONSTANT_MEMORY,
    FILE_BYTES,
    LIBRARY_BYTES,
    METRICS,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    Samples,
    Threshold,
    gated_samples_of,
    median,
    percent_change,
    samples_of,
)
from collect_stats.model.quantities import plural
from collect_stats.model.report import Entry
from collect_stats.model.totals import counted_twice

_MOVABLE = tuple(each.key for each in (FILE_BYTES, CONST_BYTES, PARAMETER_BYTES, LIBRARY_BYTES))


def metric_changes(
    base: Sequence[Entry],
    new: Sequence[Entry],
    asked: Mapping[str, Threshold],
    *,
    interleaved: bool,
) -> dict[str, MetricChange]:
    """Each metric's change. A side is one module, or several that are judged together."""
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
    smaller, larger = sorted([abs(inside), abs(outside)])
    if inside * outside >= 0 or smaller * 10 < larger:
        return []
    regressed = [key for key, v in verdicts.items() if v == "regressed" and key not in asked]
    return [key for key in (*improved, *regressed) if verdicts[key] != shipped.verdict]


def judge(
    metric: str,
    base: Samples | None,
    new: Samples | None,
    thresholds: Mapping[str, Threshold],
    *,
    interleaved: bool = False,
) -> MetricChange:
    """A metric's change and its verdict. `interleaved` samples were taken in pairs."""
    before, after = median(base) if base else None, median(new) if new else None
    if not base or not new or before is None or after is None:
        return MetricChange(before, after, None, None, "inconclusive")
    repeated, defined = len(base) > 1 and len(new) > 1, METRICS[metric]
    default = (defined.threshold_with_repeats if repeated else None) or defined.threshold
    threshold = thresholds.get(metric, default)
    applied = threshold if threshold.is_set else None
    if base == new:
        return MetricChange(before, after, 0, 0.0, "unchanged", None, applied)
    interval = _interval(base, new, interleaved and len(base) == len(new)) if repeated else None

    verdict: Verdict = "inconclusive"
    if applied:
        tolerance = applied.tolerance(before)
        low = high = float(after - before)
        if interval:
            low, high = (before * percent / 100 for percent in interval)
        if low > 0 and after - before > tolerance:
            verdict = "regressed"
        elif high < 0 and before - after > tolerance:
            verdict = "improved"
        elif -tolerance <= low <= high <= tolerance:
            verdict = "unchanged"
    # A few samples give a wide interval, which must not hide what one sample a side would show.
    single = thresholds.get(metric, defined.threshold)
    is_past = single.is_set and abs(after - before) > single.tolerance(before)
    if is_past and verdict in ("inconclusive", "unchanged"):
        verdict, applied = "regressed" if after > before else "improved", single
    return MetricChange(
        before, after, after - before, percent_change(before, after), verdict, interval, applied
    )


def _interval(base: Samples, new: Samples, paired: bool) -> tuple[float, float]:
    """Student's interval for the ratio, in percent. Noise scales with time, so on logarithms."""
    from statistics import fmean, variance

    from scipy.special import stdtrit

    before, after = ([math.log(max(value, 1)) for value in side] for side in (base, new))
    groups = [[b - a for a, b in zip(before, after, strict=True)]] if paired else [before, after]
    errors = [variance(group) / len(group) for group in groups]
    margin = 0.0
    if sum(errors) > 1e-18:
        spread = sum(e**2 / (len(group) - 1) for e, group in zip(errors, groups, strict=True))
        freedom = sum(errors) ** 2 / spread  # Welch's estimate; n - 1 for a single group.
        margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(sum(errors))
    centre = fmean(after) - fmean(before)
    low, high = (round(100 * math.expm1(min(centre + m, 20)), 2) for m in (-margin, margin))
    return low, high


def unjudged(compared: Sequence[ModuleDiff], asked: Mapping[str, Threshold]) -> Iterator[Unjudged]:
    """The thresholds that could not be applied: asked for, or defaults whose metric was lost."""
    for key, metric in METRICS.items():
        if not asked.get(key, metric.threshold).is_set:
            continue
        doubts = ((_doubt(m.metrics.get(key), is_asked=key in asked), m.name) for m in compared)
        by_cause = grouped((doubt, name) for doubt, name in doubts if doubt)
        for (cause, fails), names in by_cause.items():
            where = f" for {plural(len(names), 'module')}" if len(compared) > 1 else ""
            yield Unjudged(key, fails, tuple(names), f"{key} {cause}{where}")


def _doubt(change: MetricChange | None, *, is_asked: bool) -> tuple[str, bool] | None:
    """Why a change cannot be judged, if so, and whether that fails the gate."""
    if change is None:
        return ("cannot be judged: it is not known on both sides", True) if is_asked else None
    if change.base is None and change.new is None:
        return "cannot be judged: neither side knows it", is_asked
    if change.new is None and (is_asked or not change.lower_bound):
        return "cannot be judged: the base has it, but the new side does not", is_asked
    if not is_asked or change.verdict == "regressed" or change.moved:
        return None
    if change.base is None:
        return "cannot be judged: the base does not have it", True
    if change.lower_bound:
        return "is judged on a lower bound", False
    if change.verdict == "inconclusive":
        return "is within its threshold, but too noisy to be sure of that", False
    return None
