"""Metrics over commits."""

from collections.abc import Iterator

import msgspec

from collect_stats.model.commit import Commit
from collect_stats.model.diff import KernelPair
from collect_stats.model.metrics import Samples
from collect_stats.model.parts import Kernel
from collect_stats.model.quantities import Amount
from collect_stats.model.weights import Weight, WeightChange

POINT_COLUMNS = ("commit", "commit_time", "branch", "name", "metric", "value", "samples")
# In a CSV, what stands in the column `metric` of a failure's row.
FAILURE = "failure"
# A noisy level must hold for this many commits; anything shorter cannot be told from a spike.
SHORTEST_LEVEL = 3
# In a noisy series with fewer commits, only a step far outside the noise can be found.
ENOUGH_TO_JUDGE = 2 * SHORTEST_LEVEL


class Series(msgspec.Struct, frozen=True):
    """One metric of one module. `positions` are those of its commits in the history."""

    name: str
    metric: str
    positions: list[int]
    values: list[Amount]
    repeats: dict[int, Samples]  # By position, where there is more than one sample.
    bounds: list[int] = []  # The positions at which the value is only a lower bound.

    def points(self) -> Iterator[tuple[int, Amount, Samples]]:
        for position, value in zip(self.positions, self.values, strict=True):
            yield position, value, self.repeats.get(position, (value,))


class CompilerChange(msgspec.Struct, frozen=True):
    """At `commit`, some module had another compiler than when it was last measured."""

    commit: str
    before: str
    after: str


class ConditionChange(msgspec.Struct, frozen=True):
    """At `commit`, some module's calls had another host, runtime or the like than the last time."""

    commit: str
    condition: str
    before: str
    after: str


class Failure(msgspec.Struct):
    """The `commits` at which a module failed, or a file had a problem, until it was mended.

    It has neither `name` nor `path` where a commit's report holds nothing at all.
    """

    name: str | None
    path: str | None
    message: str  # At its first commit.
    commits: list[str]
    fixed_commit: str | None = None

    @property
    def subject(self) -> str:
        return self.name or self.path or "[report]"

    @property
    def first_commit(self) -> str:
        return self.commits[0]

    @property
    def last_commit(self) -> str:
        return self.commits[-1]


class History(msgspec.Struct, frozen=True):
    branch: str
    commits: tuple[Commit, ...]
    series: tuple[Series, ...]
    ties: tuple[tuple[str, str], ...] = ()  # Neighbouring commits whose order is not known.
    failures: tuple[Failure, ...] = ()  # In the order in which they began.
    compiler_changes: tuple[CompilerChange, ...] = ()
    other_branches: tuple[str, ...] = ()  # Those passed over, if the user chose none.
    condition_changes: tuple[ConditionChange, ...] = ()

    @property
    def doubt_of_calls(self) -> str:
        """Says that its calls were not all timed alike, if so."""
        if not (changes := self.condition_changes):
            return ""
        names, last = ", ".join({each.condition: None for each in changes}), changes[-1]
        return (
            f"differ in {names}, so a change in their times or memory may not be real; last at "
            f"{last.commit[:12]}, from {last.before} to {last.after}"
        )

    def rows(self) -> Iterator[tuple[str | Amount | None, ...]]:
        """A row of `POINT_COLUMNS` for each point."""
        for series in self.series:
            for position, value, samples in series.points():
                commit, name = self.commits[position], series.name
                yield commit.id, commit.time, self.branch, name, series.metric, value, len(samples)


class Detail(msgspec.Struct, frozen=True):
    """What explains a module's change from one commit to another."""

    kernels: tuple[Kernel, ...] | None = None
    weights: tuple[Weight, ...] | None = None


class Change(msgspec.Struct, frozen=True, gc=False):
    """A step at `commit`. For a noisy metric, `before` and `after` are the levels around it.

    It is not `confirmed` while too few commits have followed to tell it from a spike.
    """

    name: str
    metric: str
    commit: str
    before: Amount
    after: Amount
    percent: float | None
    previous_commit: str
    kernels: tuple[KernelPair, ...] | None = None
    weights: tuple[WeightChange, ...] | None = None
    confirmed: bool = True


class Creep(msgspec.Struct, frozen=True):
    """The total change of a series over the range."""

    name: str
    metric: str
    first_commit: str
    last_commit: str
    before: Amount
    after: Amount
    percent: float | None
    steps: int


class ShortSeries(msgspec.Struct, frozen=True):
    """A noisy series with too few commits to say that it did not change."""

    name: str
    metric: str
    commits: int


class Changes(msgspec.Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    branch: str
    changes: tuple[Change, ...]
    creep: tuple[Creep, ...]
    compiler_changes: tuple[CompilerChange, ...] = ()
    too_short: tuple[ShortSeries, ...] = ()

    def first_changes(self, top: int | None) -> tuple[Change, ...]:
        """The `top` unconfirmed and the `top` confirmed ones, so that neither hides the other."""
        unconfirmed = [each for each in self.changes if not each.confirmed]
        confirmed = [each for each in self.changes if each.confirmed]
        return (*unconfirmed[:top], *confirmed[:top])
