"""Whether a statistics file is left over from an earlier compile of its module.

The compiler writes it part of the way through, so it is always a little older than the module.
"""

import os

from collect_stats.collect.audit import FileState
from collect_stats.collect.recorded import has_recorded_statistics
from collect_stats.ninja.clock import MS, TICK_NS
from collect_stats.ninja.log import ModuleLine

# Archives round an mtime by up to two seconds.
_ROUNDING_NS = 3000 * MS
# With these, the command line does not show all the flags.
_HIDDEN_FLAGS = (b"--flagfile", b" @", b' "@')


def are_left_over(
    stats: str, module: str, line: ModuleLine | None, state: FileState | None
) -> bool:
    """False where the module's record has statistics, since the file is then never read."""
    return _are_older(stats, module, line, state) and not has_recorded_statistics(module)


def _are_older(stats: str, module: str, line: ModuleLine | None, state: FileState | None) -> bool:
    if state and state.has_outdated_stats is not None:
        return state.has_outdated_stats
    # Times come first, since what is called iree-compile may be a script that adds flags.
    is_fresh = _written_by_logged_command(stats, module, line)
    if is_fresh is not None:
        return not is_fresh
    return state is not None and _cannot_write(state.command or b"", stats)


def _written_by_logged_command(stats: str, module: str, line: ModuleLine | None) -> bool | None:
    """None where the times cannot tell, as after a copy."""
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
