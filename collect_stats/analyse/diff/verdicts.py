"""How each metric changed, whether that counts, and which thresholds could not be applied."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.model.diff import CONFIDENCE, MetricChange, ModuleDiff, Unjudged, Verdict
from collect_stats.model.execution import RUN_TIME_METRICS
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import (
    CONST_BYTES,
    CONSTANT_MEMORY,
    FILE_BYTES,
    LIBRARY_BYTES,
    MAX_ERROR,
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
from collect_stats.model.outcomes import is_broken, took_turns
from collect_stats.model.quantities import Amount, Unit, difference_of, plural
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
    if any(entry.execution and entry.execution.reference == "baseline" for entry in new):
        before[MAX_ERROR.key] = (0.0,)  # The base is the reference.
    in_turns = len(both) == 2 and took_turns(base[0].execution, new[0].execution)
    paired = {key: in_turns if key in RUN_TIME_METRICS else interleaved for key in METRICS}
    # A gate that was set up for the file's size means the same for what ships.
    followed = {
        key: asked[m.follows] for key, m in METRICS.items() if m.follows and m.follows in asked
    }
    thresholds = {**followed, **asked}
    changes = {
        key: judge(key, before.get(key), after.get(key), thresholds, interleaved=paired[key])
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
    if any(is_broken(entry.execution) for entry in new):
        for key, change in changes.items():
            if change.change and change.verdict != "regressed":
                changes[key] = replace(change, verdict="inconclusive", broken=True)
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
    paired, is_of_calls = interleaved and len(base) == len(new), metric in RUN_TIME_METRICS
    # A run's calls agree with each other far better than with those of another run.
    is_guarded = repeated and (paired or not is_of_calls)
    default = (defined.threshold_with_repeats if is_guarded else None) or defined.threshold
    threshold = _past_rounding(thresholds.get(metric, default), defined.unit)
    applied = threshold if threshold.is_set else None
    change = step = difference_of(before, after)
    if base == new:
        return MetricChange(before, after, change, 0.0, "unchanged", None, applied)
    interval = _interval(base, new, paired) if repeated else None
    if is_guarded and is_of_calls:
        step = _step_in_pairs(base, new)

    verdict: Verdict = "inconclusive"
    if applied:
        tolerance = applied.tolerance(before)
        low = high = float(step)
        if interval:
            low, high = (before * percent / 100 for percent in interval)
        if low > 0 and step > tolerance:
            verdict = "regressed"
        elif high < 0 and -step > tolerance:
            verdict = "improved"
        elif -tolerance <= low <= high <= tolerance or (
            defined.unit == "us" and _is_rounding(base, new)
        ):
            verdict = "unchanged"
    # A few samples give a wide interval, which must not hide what one sample a side would show.
    single = _past_rounding(thresholds.get(metric, defined.threshold), defined.unit)
    is_past = single.is_set and abs(step) > single.tolerance(before)
    if is_past and verdict in ("inconclusive", "unchanged"):
        verdict, applied = "regressed" if step > 0 else "improved", single
    return MetricChange(
        before, after, change, percent_change(before, after), verdict, interval, applied
    )


def _past_rounding(threshold: Threshold, unit: Unit) -> Threshold:
    """A call may take only a few microseconds, and a step of one is then no change."""
    if unit == "us" and threshold.is_set and not threshold.amount:
        return replace(threshold, amount=1)
    return threshold


def _is_rounding(base: Samples, new: Samples) -> bool:
    return max(*base, *new) - min(*base, *new) <= 1


def _step_in_pairs(base: Samples, new: Samples) -> Amount:
    """The change by the pairs' mean ratio, which a jump in the machine's speed leaves alone.

    Such a jump can put the two medians on different sides of it.
    """
    logs = [math.log(max(b, 1) / max(a, 1)) for a, b in zip(base, new, strict=True)]
    return round(median(base) * math.expm1(sum(logs) / len(logs)))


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
        # That a broken module has no times needs no word of its own.
        modules = (m for m in compared if key in asked or not m.is_broken)
        doubts = ((_doubt(m.metrics.get(key), is_asked=key in asked), m.name) for m in modules)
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
    if change.verdict == "inconclusive" and not change.broken:
        return "is within its threshold, but too noisy to be sure of that", False
    return None
