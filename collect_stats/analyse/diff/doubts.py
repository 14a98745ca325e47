"""What a comparison could not judge, and what could make its times mislead."""

from collections.abc import Iterator, Mapping, Sequence

from collect_stats.model.diff import MetricChange, ModuleDiff, Unjudged
from collect_stats.model.metrics import COMPILATION_TIME, CPU_TIME, METRICS, WALL_TIME
from collect_stats.model.quantities import plural
from collect_stats.model.threshold import Threshold


def unjudged(compared: Sequence[ModuleDiff], asked: Mapping[str, Threshold]) -> Iterator[Unjudged]:
    """For the thresholds that were asked for, and the default ones whose metric was lost."""
    for key, metric in METRICS.items():
        if not asked.get(key, metric.threshold).is_set:
            continue
        by_cause: dict[tuple[str, bool], list[str]] = {}
        for module in compared:
            if doubt := _doubt(module.metrics.get(key), is_asked=key in asked):
                by_cause.setdefault(doubt, []).append(module.name)
        for (cause, fails), names in by_cause.items():
            where = f" for {plural(len(names), 'module')}" if len(compared) > 1 else ""
            yield Unjudged(key, fails, tuple(names), f"{key} {cause}{where}")


def _doubt(change: MetricChange | None, *, is_asked: bool) -> tuple[str, bool] | None:
    """The cause, and whether it fails the gate."""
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


def load_notes(compared: Sequence[ModuleDiff]) -> Iterator[str]:
    """Whether a longer wall time was more work, where the CPU times tell."""
    slower = [module for module in compared if _wall_time_regressed(module)]
    cpu_times = [module.metrics.get(CPU_TIME.key) for module in slower]
    verdicts = [each.verdict for each in cpu_times if each and each.change is not None]
    for count, text in (
        (
            len(verdicts) - verdicts.count("regressed"),
            "but CPU time did not: the compiler waited longer, as on a machine under load",
        ),
        (verdicts.count("regressed"), "and so did CPU time: the compiler did more work"),
    ):
        if count:
            where = f" in {plural(count, 'module')}" if len(compared) > 1 else ""
            yield f"Wall time regressed{where}, {text}."


def _wall_time_regressed(module: ModuleDiff) -> bool:
    changes = (module.metrics.get(metric.key) for metric in (WALL_TIME, COMPILATION_TIME))
    return any(change and change.verdict == "regressed" for change in changes)
