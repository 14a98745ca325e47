"""The commits at which a series really changed, and its total change."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.analyse.diff.explain import weight_changes
from collect_stats.analyse.diff.kernel_matching import as_records, match_kernels
from collect_stats.analyse.history.ends import usual_noise, with_steps_at_ends
from collect_stats.errors import Progress, no_progress
from collect_stats.model.diff import KernelPair
from collect_stats.model.grouping import grouped
from collect_stats.model.history import (
    ENOUGH_TO_JUDGE,
    SHORTEST_LEVEL,
    Change,
    Changes,
    Creep,
    Detail,
    History,
    Series,
    ShortSeries,
)
from collect_stats.model.metrics import FILE_BYTES, METRICS, SHIPPED_BYTES, median, percent_change
from collect_stats.model.parts import Kernel
from collect_stats.model.weights import WeightChange

# A module's detail at a commit, by branch, commit and the module's name.
DetailAt = Callable[[str, str, str], Detail]
_Causes = tuple[tuple[KernelPair, ...] | None, tuple[WeightChange, ...] | None]
# How many commits at each end of a noisy series give its level there.
_END_WINDOW = 20


def without_repeats(history: History) -> History:
    """Drops the series about what is outside a module, for modules with nothing outside."""
    file_sizes = {
        series.name: dict(zip(series.positions, series.values, strict=True))
        for series in history.series
        if series.metric == FILE_BYTES.key
    }

    def tells_more(series: Series) -> bool:
        if series.metric == SHIPPED_BYTES.key:
            own = file_sizes.get(series.name, {})
            return any(own.get(position) != value for position, value, _ in series.points())
        return not METRICS[series.metric].outside or any(series.values)

    return replace(history, series=tuple(filter(tells_more, history.series)))


def most_changed(history: History, top: int | None) -> History:
    """Of each metric, the `top` series that changed most from their first value to their last."""
    if not top:
        return history
    ranked = sorted(history.series, key=lambda each: _rank(each.values[0], each.values[-1]))
    ranked.sort(key=lambda each: each.metric)
    by_metric = itertools.groupby(ranked, key=lambda each: each.metric)
    kept = (series for _, own in by_metric for series in itertools.islice(own, top))
    return replace(history, series=tuple(kept))


def find_changes(history: History) -> Changes:
    """The steps of each series and its total change.

    Unconfirmed steps come first, and then the largest relative change.
    """
    changes, creep = [], []
    all_ids = [commit.id for commit in history.commits]
    noisy = [series for series in history.series if METRICS[series.metric].noisy]
    by_metric = grouped((series.metric, series.values) for series in noisy)
    noises = {metric: usual_noise(own) for metric, own in by_metric.items()}
    for series in history.series:
        steps = list(_steps(series.values, noises.get(series.metric)))
        if not steps:  # Noise alone is no creep either.
            continue
        ids = [all_ids[position] for position in series.positions]
        confirmed, end = [], len(ids)
        for index, before, after in steps:
            has_held = series.metric not in noises or len(ids) - index >= SHORTEST_LEVEL
            step = (ids[index], before, after, percent_change(before, after), ids[index - 1])
            changes.append(Change(series.name, series.metric, *step, confirmed=has_held))
            if has_held:
                confirmed.append(index)
            else:
                end = min(end, index)
        first, last = _ends(series, confirmed, end) if confirmed else (0, 0)
        if first != last:
            total = (first, last, percent_change(first, last), len(confirmed))
            creep.append(Creep(series.name, series.metric, ids[0], ids[end - 1], *total))
    changes.sort(key=lambda each: (each.confirmed, _rank(each.before, each.after)))
    # A series that ended long ago will get no longer.
    recent = (each for each in noisy if each.positions[-1] >= len(all_ids) - ENOUGH_TO_JUDGE)
    return Changes(
        branch=history.branch,
        changes=tuple(changes),
        creep=tuple(sorted(creep, key=lambda each: _rank(each.before, each.after))),
        compiler_changes=history.compiler_changes,
        too_short=tuple(
            ShortSeries(each.name, each.metric, len(each.values))
            for each in recent
            if len(each.values) < ENOUGH_TO_JUDGE
        ),
    )


def with_causes(
    found: Changes, top: int | None, detail_at: DetailAt, progress: Progress = no_progress
) -> Changes:
    """Adds the kernels and weights behind the `top` changes, or behind all if that is None."""

    @functools.cache
    def causes(name: str, earlier: str, later: str) -> _Causes:
        base, new = (detail_at(found.branch, commit, name) for commit in (earlier, later))
        kernels = _changed_kernels(base.kernels, new.kernels)
        return kernels, weight_changes(base.weights, new.weights)

    changes = list(found.changes)
    # A module's changes are taken together, since two that follow each other share a side.
    confirmed = [index for index, change in enumerate(changes) if change.confirmed]
    wanted = sorted(confirmed[:top], key=lambda index: changes[index].name)
    for done, index in enumerate(wanted):
        progress(done, len(wanted))
        change, metric = changes[index], METRICS[changes[index].metric]
        if metric.moved_by_kernels or metric.moved_by_weights:
            kernels, weights = causes(change.name, change.previous_commit, change.commit)
            changes[index] = replace(
                change,
                kernels=kernels if metric.moved_by_kernels else None,
                weights=weights if metric.moved_by_weights else None,
            )
    return replace(found, changes=tuple(changes))


def _rank(before: float, after: float) -> float:
    """A key that puts the largest relative change first."""
    if before == after:
        return 0
    return -abs(after - before) / before if before else -math.inf


def _steps(values: Sequence[float], noise: float | None) -> Iterator[tuple[int, float, float]]:
    """Each step's index and both its levels. `noise` is that of the metric, unless it is exact."""
    if values.count(values[0]) == len(values):
        return
    if noise is None:
        for index, (before, after) in enumerate(itertools.pairwise(values), 1):
            if before != after:
                yield index, before, after
        return
    edges = [0, *noisy_steps(values, noise), len(values)]
    levels = [median(values[start:end]) for start, end in itertools.pairwise(edges)]
    yield from zip(edges[1:-1], levels, levels[1:], strict=False)


def noisy_steps(values: Sequence[float], noise: float) -> list[int]:
    """The index of the first value of each new level, given the usual `noise` of the metric."""
    from collect_stats.analyse.history.change_points import find_steps

    return with_steps_at_ends(values, find_steps(values, noise), noise)


def _ends(series: Series, steps: list[int], end: int) -> tuple[float, float]:
    """The level at the start of a series that has steps, and that before the index `end`."""
    values = series.values[:end]
    if not METRICS[series.metric].noisy:
        return values[0], values[-1]
    return median(values[: steps[0]][:_END_WINDOW]), median(values[steps[-1] :][-_END_WINDOW:])


def _changed_kernels(
    base: Sequence[Kernel] | None, new: Sequence[Kernel] | None
) -> tuple[KernelPair, ...] | None:
    if base is None or new is None:
        return None
    pairs = [p for p in as_records(match_kernels(base, new)) if p.base_bytes != p.new_bytes]
    return tuple(sorted(pairs, key=lambda p: -abs((p.new_bytes or 0) - (p.base_bytes or 0))))
