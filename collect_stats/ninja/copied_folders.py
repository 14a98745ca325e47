"""Tells a build folder that was copied away from one that is where it is built.

A copy is judged as it is. A folder that was restored from a cache into its old place is no copy.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence

from collect_stats import limits
from collect_stats.errors import FileError
from collect_stats.model.log import MODULE_SUFFIX, is_absolute
from collect_stats.ninja.edge import Edge
from collect_stats.ninja.file_state import BuiltFile
from collect_stats.ninja.folders import log_of
from collect_stats.ninja.lines import MS, TICK_NS, LogLines
from collect_stats.ninja.log import read_module_lines
from collect_stats.read.find import status_of
from collect_stats.read.text import open_text


def outputs_lie_elsewhere(folder: str, edges: Iterable[Edge]) -> bool:
    """Whether the manifest says that the folder was in another place.

    CMake names each output twice, and the absolute path gives that place.
    """
    for edge in edges:
        for path in (each for each in edge.outputs if is_absolute(os.fsdecode(each))):
            if twin := next((each for each in edge.outputs if path.endswith(b"/" + each)), None):
                return os.path.realpath(os.fsdecode(path[: -len(twin)])) != os.path.realpath(folder)
    return False


def was_written_here(folder: str, files: Sequence[BuiltFile]) -> bool:
    """Whether any of the files is as ninja left it.

    No copy can set a ctime, so one that equals the logged mtime proves it.
    """
    manifest = status_of(os.path.join(folder, "build.ninja"))
    manifest_ns = manifest.st_mtime_ns if manifest else 0
    for file in files:
        status = status_of(os.path.join(folder, file.path))
        if status and file.line and (logged_ns := file.line.mtime_ns):
            end_ns = logged_ns + (file.line.duration_ms or 0) * MS
            # A copy that follows the build at once can fall into the same tick as its end.
            may_be_copy = logged_ns < manifest_ns <= status.st_mtime_ns + TICK_NS
            end_ns += -TICK_NS if may_be_copy else TICK_NS
            if status.st_ctime_ns == status.st_mtime_ns <= end_ns:
                return True
    return False


def original_lies_beside(folder: str, files: Sequence[BuiltFile]) -> bool:
    """Whether ninja builds in a neighbouring folder whose log has the very lines of these files."""
    here = os.path.realpath(folder)
    own = {each.line.command for each in files if each.line}
    try:
        with os.scandir(os.path.dirname(here)) as listing:
            neighbours = [each.path for each in listing if os.path.realpath(each) != here]
    except OSError:
        return False
    for other in neighbours:
        with contextlib.suppress(FileError):
            if (log := log_of(other)) and not own.isdisjoint(_module_commands(log)):
                lines = read_module_lines(log, lambda _: None)
                if was_written_here(other, [BuiltFile(line.path, None, line) for line in lines]):
                    return True
    return False


def _module_commands(log: str) -> set[tuple[int, int, bytes]]:
    """The times and hashes of all the compiles in a log, also of those that were repeated since."""
    with open_text(log, limits.LOG_BYTES) as chunks:
        lines = LogLines(chunks).ending_in((MODULE_SUFFIX,))
        return {(start, end, command) for start, end, _, _, command in lines}
