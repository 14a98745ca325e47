"""The JSON of `history show` and `history changes`, and the history that it gives back."""

import graphlib
import itertools

import msgspec

from collect_stats.model.commit import Commit
from collect_stats.model.history import (
    Change,
    Changes,
    CompilerChange,
    ConditionChange,
    Creep,
    Failure,
    History,
    Series,
    ShortSeries,
)
from collect_stats.model.metrics import Samples
from collect_stats.model.quantities import Amount


class Point(msgspec.Struct, frozen=True, gc=False):
    commit: str
    commit_time: str | None
    value: Amount
    samples: Samples


class SavedSeries(msgspec.Struct, frozen=True):
    """A series of `show`. `bounds` are the positions of the values that are lower bounds."""

    name: str
    metric: str
    points: list[Point]
    bounds: list[int] = []

    def as_series(self, position_of: dict[str, int]) -> Series:
        at = {position_of[point.commit]: point for point in self.points}
        repeats = {position: point.samples for position, point in at.items()}
        values = [point.value for point in at.values()]
        return Series(self.name, self.metric, list(at), values, repeats, self.bounds)


class Line(msgspec.Struct, frozen=True):
    """A series of `changes`: each position at which its value changes. A gap's value is null."""

    name: str
    metric: str
    positions: tuple[int, ...]
    values: tuple[Amount | None, ...]
    bounds: list[int]

    def as_series(self, commit_count: int) -> Series:
        every = range(commit_count)
        runs = zip(itertools.pairwise(self.positions), self.values, strict=False)
        at = {
            p: value for (start, end), value in runs if value is not None for p in every[start:end]
        }
        return Series(self.name, self.metric, list(at), list(at.values()), {}, self.bounds)


class SavedHistory(msgspec.Struct, frozen=True, kw_only=True):
    """What either command writes. Early releases wrote none of the keys from `commits` on."""

    branch: str
    series: tuple[SavedSeries, ...] | None = None
    changes: tuple[Change, ...] | None = None
    creep: tuple[Creep, ...] = ()
    failures: tuple[Failure, ...] = ()
    compiler_changes: tuple[CompilerChange, ...] = ()
    commits: tuple[Commit, ...] = ()
    other_branches: tuple[str, ...] = ()
    condition_changes: tuple[ConditionChange, ...] = ()
    lines: tuple[Line, ...] = ()
    series_left_out: int = 0
    changes_left_out: int = 0
    creep_left_out: int = 0
    unconfirmed_left_out: int = 0  # Among the `changes_left_out`.
    too_short: tuple[ShortSeries, ...] = ()

    def history(self) -> History:
        commits = self.commits or self._commits_of_points()
        position_of = {commit.id: position for position, commit in enumerate(commits)}
        series = [each.as_series(position_of) for each in self.series or ()]
        return History(
            self.branch,
            commits,
            (*series, *(each.as_series(len(commits)) for each in self.lines)),
            failures=self.failures,
            compiler_changes=self.compiler_changes,
            other_branches=self.other_branches,
            condition_changes=self.condition_changes,
        )

    def found(self) -> Changes | None:
        if self.changes is None:
            return None
        return Changes(
            branch=self.branch, changes=self.changes, creep=self.creep, too_short=self.too_short
        )

    def _commits_of_points(self) -> tuple[Commit, ...]:
        order: graphlib.TopologicalSorter[tuple[str, str | None]] = graphlib.TopologicalSorter()
        for series in self.series or ():
            commits = [(point.commit, point.commit_time) for point in series.points]
            order.add(commits[0])
            for earlier, later in itertools.pairwise(commits):
                order.add(later, earlier)
        return tuple(Commit(*each) for each in order.static_order())
