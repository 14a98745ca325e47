"""Tells the builds in a ninja log apart. Nothing in it marks where one begins.

Ninja appends a command when it ends, so the last build is a stretch at the log's end in which end
times never fall and no output repeats. That stretch may also hold a short build before it, and
after a rewrite of the log it means nothing. The mtimes settle both, where they can.
"""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.model.log import BuildLog, Commands, LogRows, decoded
from collect_stats.model.quantities import plural
from collect_stats.ninja.dating import (
    FIRST_TO_DATE_STARTS,
    JITTER_MS,
    Dated,
    Newest,
    dated,
    is_cmakes,
    newest_build,
    waited_for,
)
from collect_stats.ninja.lines import mtime_ms

# Within one build, mtime less the logged time agrees to about a second, even on a shaky clock.
_TOLERANCE_MS = 1000
# Ninja's clock starts before it reads the manifest and looks at the files.
_LONGEST_START_UP_MS = 30_000
# A rewrite in hash order does not leave so many commands sorted by chance.
_SORTED_BY_DESIGN = 8
# What CMake's `ninja clean` logs. It is a build of its own, and up to v5 has no mtime to show that.
_CLEANING = (b"clean", b"CMakeFiles/clean.additional")
_REWRITE = "as it does to compact it, for -t restat and when CMake regenerates"


class _Choice(NamedTuple):
    first_rows: Sequence[int]
    caveat: str | None = None


def doubt_about(log: BuildLog) -> str | None:
    """Why the whole log's commands are not on one clock, if so."""
    if log.commands.rows.joined_at is not None:
        return "it has a second header, so logs were joined"
    if doubt := _first_sign_of_several(log.commands.rows):
        return doubt
    try:
        is_one = len(last_build(log)[0].commands) == len(log.commands)
    except FormatError:
        return None
    return None if is_one else "the outputs' mtimes point to builds that began at different times"


def _first_sign_of_several(rows: LogRows) -> str | None:
    seen: set[bytes] = set()
    last_end, regenerated, latest_beginning = 0, False, None
    for start, end, mtime, path in zip(
        rows.starts, rows.ends, rows.mtimes, rows.paths, strict=True
    ):
        if path in seen:
            return "an output is logged twice, so the log holds several builds"
        if end < last_end:
            return "end times fall, so the log holds several builds or was rewritten"
        if regenerated and not path.endswith(b"build.ninja"):
            return "build.ninja was regenerated, which restarts ninja's clock"
        if found := mtime_ms(mtime):
            if latest_beginning is None:
                latest_beginning = sum(found) - start
            elif found[0] - end > latest_beginning + _TOLERANCE_MS:
                return "the outputs' mtimes point to builds that began at different times"
        seen.add(path)
        last_end, regenerated = end, regenerated or path == b"build.ninja"
    return None


def last_build(log: BuildLog) -> tuple[BuildLog, list[str]]:
    """The commands of the last build, with a caveat for each guess, or a `FormatError`."""
    commands, rows, caveats = log.commands, log.commands.rows, []
    regenerations = {
        rows.command_of(row) for row, path in enumerate(rows.paths) if _is_manifest(path)
    }
    stop = len(rows.paths)
    while stop and rows.command_of(stop - 1) in regenerations:
        stop -= 1
    if not stop:
        return BuildLog(log.version, commands, only_last_build=True), []
    if stop < len(rows.paths):
        caveats.append("it ends with a regeneration of build.ninja, which is not taken for a build")
    floor = 0
    if rows.joined_at and rows.joined_at < stop:
        floor = rows.joined_at
        caveats.append("logs were joined; this is the last build of the one at the end")
    if not rows.ends[stop - 1]:
        raise _untold("its last line has no timing")

    begin = _start_of_stretch(rows, range(floor, stop), regenerations)
    candidates = [
        row
        for row in commands.first_rows
        if floor <= row < stop and not (regenerations and rows.command_of(row) in regenerations)
    ]
    stretch = candidates[bisect.bisect_left(candidates, begin) :]
    # A rewrite leaves one line for each output, so all lines from a repeated one on came later.
    if stretch and len(set(rows.paths[floor:stop])) < stop - floor:
        earlier = dated(commands, begin - 1) if begin > floor else None
        newest = newest_build(commands, log.version, stretch, earlier)
        choice = _in_stretch(log, stretch, newest, earlier)
    else:
        choice = _perhaps_rewritten(log, candidates, stretch)
    own = BuildLog(log.version, commands.at(choice.first_rows), only_last_build=True)
    return own, [*caveats, choice.caveat] if choice.caveat else caveats


def last_has_timeline(log: BuildLog) -> bool:
    try:
        commands = last_build(log)[0].commands
    except FormatError:
        return False
    return bool(commands) and commands.summed_ms() is not None


def _untold(cause: str) -> FormatError:
    return FormatError(
        f"its last build cannot be told apart: {cause}. "
        "Without --last-build, each output's latest time is listed"
    )


def _is_manifest(path: bytes) -> bool:
    return (
        path.endswith((b".ninja", b"build.ninja.stamp"))
        and path.startswith((b"build.ninja", b"build-"))
        and b"/" not in path
    )


def _start_of_stretch(
    rows: LogRows, within: range, regenerations: set[tuple[int, int, int]]
) -> int:
    later: dict[bytes, int] = {}
    for row in reversed(within):
        if later and rows.ends[row] > rows.ends[row + 1]:
            return row + 1
        if regenerations and rows.command_of(row) in regenerations:
            return row + 1
        if (again := later.get(rows.paths[row])) is not None:
            # The earlier command's other outputs go with it, unless both runs took the same time.
            begin, command = row + 1, rows.command_of(row)
            while rows.command_of(begin) == command != rows.command_of(again):
                begin += 1
            return begin
        later[rows.paths[row]] = row
    return within.start


def _perhaps_rewritten(log: BuildLog, candidates: list[int], stretch: list[int]) -> _Choice:
    commands, rows = log.commands, log.commands.rows
    newest = newest_build(commands, log.version, candidates)
    undated = sum(
        not dated(commands, row) and rows.paths[row] not in _CLEANING for row in candidates
    )
    is_short = len(stretch) < min(_SORTED_BY_DESIGN, len(candidates))
    if newest.rows:
        first = min(newest.rows)
        older = [row for row in candidates if row not in newest.rows and dated(commands, row)]
        is_mixed = bool(older) and older[-1] > first
        is_scattered = not newest.rows.issubset(stretch) or any(
            commands.next_output[row] > row + 1 for row in newest.rows
        )
        # Up to v5, an older mtime among the newest may just be an untouched output's.
        is_shuffled = is_mixed and (
            log.version >= FIRST_TO_DATE_STARTS
            or (len(stretch) < _SORTED_BY_DESIGN and _is_of_earlier_build(commands, older, None))
        )
        if is_scattered or is_shuffled:
            return _by_mtimes(commands, newest, undated)
        may_be_shuffled = (is_mixed and len(stretch) < _SORTED_BY_DESIGN) or (
            is_short and undated > 0
        )
    else:
        falls = sum(rows.ends[a] > rows.ends[b] for a, b in itertools.pairwise(candidates))
        if not stretch or (is_short and falls > 1):
            raise _untold("it has no mtimes, and ninja may have rewritten it")
        may_be_shuffled = is_short
    choice = _in_stretch(log, stretch, newest, None)
    if may_be_shuffled and not choice.caveat:
        caveat = (
            "mtimes do not confirm this split, which is wrong if ninja has since rewritten the log"
        )
        return _Choice(choice.first_rows, caveat)
    return choice


def _by_mtimes(commands: Commands, newest: Newest, undated: int) -> _Choice:
    rewritten = f"ninja has rewritten the log, {_REWRITE}"
    if undated:
        raise _untold(f"{rewritten}, and the mtime is missing for {plural(undated, 'command')}")
    if newest.unsure is not None:
        raise _untold(f"{rewritten}, and {_name(commands, newest.unsure)} fits two builds")
    rows, busy_until = commands.rows, None
    for start, end in sorted((rows.starts[row], rows.ends[row]) for row in newest.rows):
        if start > (_LONGEST_START_UP_MS if busy_until is None else busy_until + _TOLERANCE_MS):
            raise _untold(f"{rewritten}, and its newest commands do not make up a whole build")
        busy_until = max(busy_until or 0, end)
    return _Choice(
        sorted(newest.rows),
        "ninja has rewritten the log, so the last build was picked by mtimes alone; "
        "a command that left its output untouched may be missing",
    )


def _in_stretch(
    log: BuildLog, stretch: list[int], newest: Newest, earlier: Dated | None
) -> _Choice:
    """Drops the earlier builds that `stretch` may begin with. `earlier` is the line before it."""
    commands, rows = log.commands, log.commands.rows
    ends = [rows.ends[row] for row in stretch]

    def waited(index: int) -> bool:
        start = rows.starts[stretch[index]]
        before = bisect.bisect_right(ends, start, hi=index)
        return before > 0 and waited_for(start, ends[before - 1])

    if not newest.rows:
        if all(map(waited, range(1, len(stretch)))):
            return _Choice(stretch)
        return _Choice(stretch, "without mtimes, a short build just before may be included")

    def has_no_true_mtime(row: int) -> bool:
        if not (own := dated(commands, row)):
            return True
        # Dated before the line above it: a custom command that changed nothing, by ninja 1.11.
        is_backdated = earlier is not None and own.mtime <= earlier.mtime
        is_in_one_piece = commands.next_output[row] == row + 1
        is_old_ninjas = log.version < FIRST_TO_DATE_STARTS
        return is_old_ninjas and is_backdated and is_in_one_piece and is_cmakes(commands, row)

    first = surely_first = stretch.index(min(newest.rows))
    # A build's first line waited for nothing.
    while first and (waited(first) or has_no_true_mtime(stretch[first - 1])):
        if rows.paths[stretch[first - 1]] in _CLEANING:
            break
        first -= 1
    chosen, name = stretch[first:], _name(commands, stretch[first])
    if newest.unsure is not None:
        side = "counted in" if newest.unsure in chosen else "left out"
        unsure = _name(commands, newest.unsure)
        return _Choice(chosen, f"{unsure} fits this build and the one before; it is {side}")
    if any(
        dated(commands, stretch[index - 1]) or not waited(index)
        for index in range(first + 1, surely_first + 1)
    ):
        return _Choice(chosen, f"{name} is counted in, though its mtime does not confirm that")
    if log.version >= FIRST_TO_DATE_STARTS:
        if not newest.rows.issuperset(stretch[surely_first:]):
            return _Choice(chosen, "its mtimes disagree, so the split is not confirmed")
    elif first and not _is_of_earlier_build(commands, stretch[:first], earlier):
        return _Choice(
            chosen,
            f"{_name(commands, stretch[first - 1])} is left out for its older mtime, "
            "which a command of this build would also have if it left its output untouched",
        )
    if first and rows.starts[chosen[0]] > _LONGEST_START_UP_MS:
        return _Choice(chosen, f"the clock may have jumped: commands before {name} are left out")
    return _Choice(chosen)


def _is_of_earlier_build(commands: Commands, before: list[int], earlier: Dated | None) -> bool:
    """Whether the last of these shares a beginning with another, as a stale mtime would not."""
    last = dated(commands, before[-1])
    if last is None or commands.rows.paths[last.row] in _CLEANING:
        return True
    others = [earlier, *(dated(commands, row) for row in before[:-1])]
    return any(
        commands.rows.mtimes[each.row] != commands.rows.mtimes[last.row]
        and each.earliest <= last.latest + JITTER_MS
        and last.earliest <= each.latest + JITTER_MS
        for each in filter(None, others)
    )


def _name(commands: Commands, row: int) -> str:
    return decoded(commands.rows.paths[row])
