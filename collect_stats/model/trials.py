"""What `compare` and `tune` found."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from collect_stats.model.diff import MetricChange
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Problem

TrialStatus = Literal["ok", "over budget", "wrong", "does not run", "does not compile"]
Ending = Literal["converged", "time limit", "interrupted"]
_EXACT_SLACK, _NOISY_SLACK = 0.01, 0.1


class Cause(msgspec.Struct, frozen=True):
    """A kernel, a section, a buffer or a phase, and its part in the change of a metric."""

    metric: str
    name: str
    change: int


class Trial(msgspec.Struct, frozen=True):
    """One variant of a model. `flags` are those that it adds."""

    model: str
    target: str
    compiler: str | None
    flags: tuple[str, ...]
    status: TrialStatus
    reason: str | None
    metrics: dict[str, int | float | None]
    name: str = ""  # Short, and its own among those of its `group`.
    group: int = 0  # Trials are compared within a group, each with the first that has figures.
    changes: dict[str, MetricChange] = {}
    causes: tuple[Cause, ...] = ()
    has_budgets: bool = False
    outputs: Literal["checked", "checked on a stand-in", "not checked"] = "not checked"
    same_as: str | None = None  # An earlier trial with the very same bytes.
    is_rough: bool = False  # Its times are from a search's one quick look.

    @property
    def works(self) -> bool:
        return self.status in ("ok", "over budget")


class Step(msgspec.Struct, frozen=True):
    """A metric's change, past its threshold and past noise, that came with `compiler`."""

    model: str
    metric: str
    compiler: str | None
    before: int | float
    after: int | float
    target: str = ""
    flags: tuple[str, ...] = ()
    previous_compiler: str | None = None
    causes: tuple[Cause, ...] = ()


class FlagGain(msgspec.Struct, frozen=True):
    """What one of the winner's flags gives: `without` is the winner, less that flag."""

    flags: tuple[str, ...]  # The flag, and its value if that is a word of its own.
    purpose: str | None
    without: Trial | None  # Null if there was no time to try.
    change: MetricChange | None = None  # Of what is minimized, from `without` to the winner.


class Allowing(msgspec.Struct, frozen=True):
    """What the best build gains from flags that need `--allow`."""

    allow: str
    flags: tuple[str, ...]
    purpose: str
    change: MetricChange | None  # Null if it could not be measured, for this reason:
    reason: str | None = None


class Tuning(msgspec.Struct, frozen=True):
    """How a search went."""

    minimize: str
    ending: Ending
    is_proved: bool
    compiles: int  # Without those that the cache spared.
    seconds: float
    seed: int
    all_flags: tuple[str, ...] = ()  # The best trial's, with the target's own.
    gains: tuple[FlagGain, ...] = ()
    nearest: Trial | None = None  # If none keeps the budgets.
    allowing: tuple[Allowing, ...] = ()


class Trials(msgspec.Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    trials: tuple[Trial, ...]
    steps: tuple[Step, ...] = ()
    best: Trial | None = None
    front: tuple[Trial, ...] = ()
    # The size, the RAM, the latency and the compile time by which trials are shown and weighed.
    weighed_by: tuple[str, str, str, str]
    tuning: Tuning | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def misses_budgets(self) -> bool:
        """Whether there is a group in which budgets apply and no trial keeps them."""
        judged = {each.group for each in self.trials if each.has_budgets}
        if self.tuning:
            return bool(judged) and self.best is None
        kept = {each.group for each in self.trials if each.has_budgets and each.status == "ok"}
        return bool(judged - kept)


def distinct(front: Sequence[Trial], metrics: Sequence[str]) -> list[Trial]:
    """The trade-offs that matter: each is clearly better than every other in something.

    Of two that are nearly alike, the earlier stays.
    """

    def is_no_better(trial: Trial, other: Trial, key: str) -> bool:
        own, theirs = trial.metrics.get(key), other.metrics.get(key)
        slack = _NOISY_SLACK if METRICS[key].noisy else _EXACT_SLACK
        return own is None or (theirs is not None and theirs <= own * (1 + slack))

    kept: list[Trial] = []
    for trial in front:
        if not any(all(is_no_better(trial, other, key) for key in metrics) for other in kept):
            kept = [t for t in kept if not all(is_no_better(t, trial, key) for key in metrics)]
            kept.append(trial)
    return kept
