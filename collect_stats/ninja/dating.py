"""Which commands of a ninja log belong to the newest build, going by their mtimes alone.

An mtime falls between its command's start and end, so it bounds the moment at which that run of
ninja began. Up to log v5 it is the output's, which is usually written last. From v6 it is the
command's start, except under a `restat` rule; the log does not say which rule a command had.
"""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from collect_stats.model.log import Commands, is_absolute
from collect_stats.ninja.lines import mtime_ms

FIRST_TO_DATE_STARTS = 6
# Two ticks of the clock that dates files. Ninja also starts a waiting command within this time.
JITTER_MS = 20
# How long a command may go on after writing its output: this, or a tenth of its duration.
_WINDING_UP_MS = 50


class Dated(NamedTuple):
    """A command, with the earliest and the latest Unix time at which its build can have begun."""

    mtime: int
    row: int
    start: int
    end: int
    earliest: int
    latest: int


class Newest(NamedTuple):
    rows: set[int]
    unsure: int | None  # A row that may have been put on the wrong side.


class _Fit(enum.Enum):
    INSIDE = enum.auto()
    LIKELY_INSIDE = enum.auto()
    LIKELY_OUTSIDE = enum.auto()
    OUTSIDE = enum.auto()


def dated(commands: Commands, row: int) -> Dated | None:
    rows = commands.rows
    if (found := mtime_ms(rows.mtimes[row])) is None:
        return None
    (mtime, rounding), start, end = found, rows.starts[row], rows.ends[row]
    return Dated(mtime, row, start, end, mtime - end, mtime + rounding - start)


def newest_build(
    commands: Commands, version: int, rows: Iterable[int], earlier: Dated | None = None
) -> Newest:
    """The dated `rows` that are of the newest build. `earlier` is known to be of an older one."""
    newest_first = sorted(filter(None, (dated(commands, row) for row in rows)), reverse=True)
    if not newest_first:
        return Newest(set(), None)
    build = _GrowingBuild(commands, version, newest_first[0])
    likely_inside = likely_outside = None
    for each in newest_first[1:]:
        fit = build.fit(each, earlier)
        if fit is _Fit.LIKELY_INSIDE:
            likely_inside = each.row
        elif fit is _Fit.LIKELY_OUTSIDE:
            likely_outside = each.row
        elif fit is _Fit.INSIDE and build.has_end_like(each):
            likely_inside = None  # A third command agrees, which is no longer chance.
        if fit in (_Fit.INSIDE, _Fit.LIKELY_INSIDE):
            build.add(each)
    return Newest(build.rows, likely_inside if likely_outside is None else likely_outside)


class _GrowingBuild:
    """A build that grows from its newest command backwards, and narrows down when it began."""

    def __init__(self, commands: Commands, version: int, newest: Dated) -> None:
        self._commands = commands
        self._may_date_starts = version >= FIRST_TO_DATE_STARTS
        self._newest, self.rows = newest, {newest.row}
        self._earliest, self._latest = newest.earliest, newest.latest
        self._first_start = newest.start
        self._winding_up = max(_WINDING_UP_MS, (newest.end - newest.start) // 10)
        self._dates_outputs = not self._may_date_starts or is_cmakes(commands, newest.row)
        self._dates_starts = False

    def add(self, each: Dated) -> None:
        newest = self._newest
        if abs(each.latest - newest.latest) > JITTER_MS:
            self._dates_outputs = True
        elif self._may_date_starts and abs(each.earliest - newest.earliest) > self._winding_up:
            self._dates_starts = True
        self.rows.add(each.row)
        self._earliest = max(self._earliest, each.earliest)
        self._latest = min(self._latest, each.latest)
        self._first_start = min(self._first_start, each.start)

    def has_end_like(self, each: Dated) -> bool:
        return abs(each.earliest - self._earliest) <= self._winding_up

    def fit(self, each: Dated, earlier: Dated | None) -> _Fit:
        if each.mtime > self._latest + JITTER_MS:
            return _Fit.INSIDE  # An earlier build was over by then.
        if each.latest < min(self._earliest, self._latest) - JITTER_MS:
            return _Fit.OUTSIDE
        if each.latest >= self._latest - JITTER_MS or waited_for(self._first_start, each.end):
            return _Fit.INSIDE
        if earlier and began_together(each, earlier):
            return _Fit.OUTSIDE
        if self._dates_starts and not self._dates_outputs:
            return _Fit.OUTSIDE
        # It is inside if the others are dated by their ends, and outside if by their starts.
        agrees = self.has_end_like(each)
        if not self._may_date_starts or is_cmakes(self._commands, each.row):
            if not agrees and each.mtime <= self._earliest + JITTER_MS:
                return _Fit.OUTSIDE  # Its output was there when this build began.
        elif abs(each.latest - self._earliest) <= self._winding_up:
            agrees = True
        if self._dates_outputs:
            return _Fit.INSIDE if agrees else _Fit.LIKELY_INSIDE
        # On a busy machine, ninja takes the mtime of a start well after it has noted the time.
        was_running = each.latest + each.end > self._latest + JITTER_MS
        return _Fit.LIKELY_INSIDE if agrees or was_running else _Fit.LIKELY_OUTSIDE


def began_together(one: Dated, other: Dated) -> bool:
    """Whether both are dated by their starts, or both by their ends, in the same build."""
    apart = min(abs(one.earliest - other.earliest), abs(one.latest - other.latest))
    return apart <= JITTER_MS


def is_cmakes(commands: Commands, row: int) -> bool:
    """Whether it is a custom command of CMake's: those have `restat` and an absolute twin."""
    return set(map(is_absolute, commands.outputs_at(row))) == {True, False}


def waited_for(start: int, end: int) -> bool:
    """Whether a command began just as another ended, and not with the first ones of a build."""
    return start > JITTER_MS and 0 <= start - end <= JITTER_MS
