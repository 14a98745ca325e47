"""What a saved result of `compare` or `tune` must keep to, beyond the types of its keys."""

from collections.abc import Iterator

from collect_stats.model.diff import MetricChange
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import Amount
from collect_stats.model.trials import Trials

_LARGEST = 2**63


def check_saved(found: Trials) -> None:
    """Raises a ValueError that says which of its parts do not fit together."""
    causes = [cause for each in found.trials for cause in each.causes]
    causes += [cause for each in found.steps for cause in each.causes]
    named = [*found.weighed_by, *(s.metric for s in found.steps), *(c.metric for c in causes)]
    for key in [*named, *([found.tuning.minimize] if found.tuning else [])]:
        if key not in METRICS:
            raise ValueError(f"there is no metric {key!r}")
    for what, value in _amounts(found):
        if (value or 0) < 0 or _is_too_large(value):
            raise ValueError(f"{what} is {'too large' if _is_too_large(value) else 'negative'}")
    moves = [*(c.change for c in causes), *(change.change for _, change in _changes(found))]
    if any(map(_is_too_large, moves)):
        raise ValueError("a change is too large")
    _check_chosen(found)


def _is_too_large(value: Amount | None) -> bool:
    """Only a whole number can be: the error of a wrong output may be any float."""
    return isinstance(value, int) and abs(value) >= _LARGEST


def _check_chosen(found: Trials) -> None:
    best, tuning = found.best, found.tuning
    by_name = grouped((each.name, each) for each in found.trials)
    nearest = tuning.nearest if tuning else None
    chosen = {"best": (best,), "front": found.front, "nearest": (nearest,)}
    for key, trials in chosen.items():
        for trial in filter(None, trials):
            if trial not in by_name.get(trial.name, []):
                raise ValueError(f"`{key}` has {trial.name!r}, but `trials` lacks it or differs")
    if best and tuning and best.flags and tuning.minimize not in best.changes:
        raise ValueError(f"the best trial has no change in {tuning.minimize}")


def _changes(found: Trials) -> Iterator[tuple[str, MetricChange]]:
    for trial in found.trials:
        yield from ((f"{key} of {trial.name!r}", each) for key, each in trial.changes.items())
    if tuning := found.tuning:
        changes = [*(g.change for g in tuning.gains), *(a.change for a in tuning.allowing)]
        yield from (("a figure in `tuning`", each) for each in changes if each)


def _amounts(found: Trials) -> Iterator[tuple[str, Amount | None]]:
    for trial in found.trials:
        yield from ((f"{key} of {trial.name!r}", each) for key, each in trial.metrics.items())
    for what, change in _changes(found):
        yield from ((what, change.base), (what, change.new))
    for step in found.steps:
        yield from ((f"a step's {step.metric}", each) for each in (step.before, step.after))
