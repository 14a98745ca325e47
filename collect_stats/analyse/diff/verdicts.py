"""Whether a metric's change counts."""

import math
from collections.abc import Mapping

from collect_stats.model.diff import CONFIDENCE, MetricChange, Verdict
from collect_stats.model.metrics import METRICS, Samples, median, percent_change
from collect_stats.model.threshold import Threshold


def judge(
    metric: str,
    base: Samples | None,
    new: Samples | None,
    thresholds: Mapping[str, Threshold],
    *,
    interleaved: bool = False,
) -> MetricChange:
    """`interleaved` says that the samples were taken in pairs, under the same load."""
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
