"""What a build system says of a module: whether it, or its statistics, are out of date."""

import os

import msgspec

from collect_stats.ninja.lines import MS, TICK_NS
from collect_stats.ninja.log import ModuleLine

# Archives round an mtime by up to two seconds.
_ROUNDING_NS = 3000 * MS
# With these, the command line does not show all the flags.
_HIDDEN_FLAGS = (b"--flagfile", b" @", b' "@')


class BuiltFile(msgspec.Struct, frozen=True):
    """A file to hold against a build. Its paths start from the build's folder."""

    path: str
    stats_path: str | None = None
    line: ModuleLine | None = None


class FileState(msgspec.Struct, frozen=True):
    """What the rule that makes a file says of it."""

    is_removed: bool = False  # The build made it once, and has no rule for it any more.
    outdated_by: str | None = None
    doubt: str | None = None  # Why it cannot be told whether the file is current.
    saw_sources: bool = False  # It was held against its sources, and not only against the log.
    model_path: str | None = None
    imported_from: str | None = None
    made_from: tuple[str, ...] = ()  # The real paths of the modules among its inputs.
    command: bytes | None = None  # Where it is known.
    has_outdated_stats: bool | None = None  # Known if another rule writes the statistics.


class Audit(msgspec.Struct, frozen=True):
    """What one build says of the files that it was asked about."""

    states: dict[str, FileState]  # By path, for the files that the build knows.
    missing: list[str]  # The modules that it should have made, and that are not there.


def are_stats_left_over(
    stats: str, module: str, line: ModuleLine | None, state: FileState | None
) -> bool:
    """Whether a statistics file is from an earlier compile of its module.

    The compiler writes it part of the way through, so it is always a little older than the module.
    """
    if state and state.has_outdated_stats is not None:
        return state.has_outdated_stats
    # Times come first, since what is called iree-compile may be a script that adds flags.
    is_fresh = _written_by_logged_command(stats, module, line)
    if is_fresh is not None:
        return not is_fresh
    return state is not None and _cannot_write(state.command or b"", stats)


def _written_by_logged_command(stats: str, module: str, line: ModuleLine | None) -> bool | None:
    """Whether the logged compile wrote `stats`. None where times cannot tell, as after a copy."""
    if line is None or line.mtime_ns is None or line.duration_ms is None:
        return None
    try:
        stats_ns, module_ns = os.stat(stats).st_mtime_ns, os.stat(module).st_mtime_ns
    except OSError:
        return None
    # The logged time is the command's start or its end, depending on the rule and on ninja.
    span_ns = line.duration_ms * MS + TICK_NS
    is_rounded = module_ns % (1000 * MS) == 0
    if abs(module_ns - line.mtime_ns) <= span_ns and not is_rounded:
        if module_ns - stats_ns > span_ns:
            return False
        is_well_inside = 0 <= module_ns - stats_ns < span_ns - 2 * TICK_NS
        return True if is_well_inside and module_ns == line.mtime_ns else None
    is_either_as_logged = any(
        abs(each - line.mtime_ns) <= span_ns + (_ROUNDING_NS if is_rounded else 0)
        for each in (stats_ns, module_ns)
    )
    if is_either_as_logged and module_ns - stats_ns > span_ns + _ROUNDING_NS:
        return False
    return None


def _cannot_write(command: bytes, stats: str) -> bool:
    """Whether `command` is plainly a compile that does not write the file."""
    if b"iree-compile" not in command or any(mark in command for mark in _HIDDEN_FLAGS):
        return False
    if b"-dump-statistics-format" not in command:
        return True
    return os.fsencode(os.path.basename(stats)) not in command
