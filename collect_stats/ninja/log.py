"""A `.ninja_log` as commands. The file is only ever read: ninja itself may delete it."""

import os
import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import Progress, Warn, no_progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import MODULE_SUFFIX, BuildLog, decoded, is_absolute, module_target
from collect_stats.ninja.folders import log_of, missing_log
from collect_stats.ninja.lines import LogLine, LogLines, mtime_ns
from collect_stats.read.text import open_text


class ModuleLine(msgspec.Struct, frozen=True):
    path: str
    duration_ms: int | None
    command: tuple[int, int, bytes]
    mtime_ns: int | None

    @classmethod
    def of(cls, line: LogLine) -> "ModuleLine":
        start, end, mtime, path, command = line
        # samurai's lines all end at 0 ms.
        duration_ms = end - start if end else None
        return cls(decoded(path), duration_ms, (start, end, command), mtime_ns(mtime))


def module_lines(lines: LogLines, suffixes: tuple[str, ...] = (MODULE_SUFFIX,)) -> list[ModuleLine]:
    """The last line for each module, in the order of those lines."""
    latest: dict[str, ModuleLine] = {}
    for line in map(ModuleLine.of, lines.ending_in(suffixes)):
        if line.path.endswith(suffixes):
            latest.pop(line.path, None)
            latest[line.path] = line
    return list(latest.values())


def read_module_lines(
    path: StrPath, warn: Warn, suffixes: tuple[str, ...] = (MODULE_SUFFIX,)
) -> list[ModuleLine]:
    with open_text(path, limits.LOG_BYTES) as chunks:
        lines = LogLines(chunks)
        found = module_lines(lines, suffixes)
    for warning in lines.warnings():
        warn(f"{as_text(path)}: {warning}")
    return found


def read_log(path: StrPath, warn: Warn, progress: Progress = no_progress) -> BuildLog:
    if path != "-" and os.path.isdir(path):
        if (found := log_of(path)) is None:
            raise missing_log(path)
        path = found
    with open_text(path, limits.LOG_BYTES, progress) as chunks:
        log, warnings = parse_log(chunks)
    for warning in warnings:
        warn(f"{as_text(path)}: {warning}")
    return log


def parse_log(chunks: Iterator[bytes]) -> tuple[BuildLog, list[str]]:
    from collect_stats.ninja.commands import current_commands, rows_of

    lines = LogLines(chunks)
    commands = current_commands(rows_of(lines))
    warnings = lines.warnings()
    if commands and not any(map(commands.rows.ends.__getitem__, commands.first_rows)):
        warnings.append("holds no timing: every start and end is 0, as samurai writes them")
    return BuildLog(lines.version, commands), warnings


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


class ModuleTimes:
    """Matches a log's lines with `modules`, by paths from a `build_dir` that may have moved."""

    def __init__(
        self, lines: Iterable[ModuleLine], build_dir: str, modules: Collection[str]
    ) -> None:
        lines = [replace(line, path=_normal(line.path)) for line in lines]
        here = _normal(build_dir)
        roots = sorted({here, *_former_roots(lines, here, modules)}, key=len, reverse=True)
        self.by_path: dict[str, ModuleLine] = {}
        self.by_target: dict[str, ModuleLine] = {}
        twinned = {line.command for line in lines if not is_absolute(line.path)}
        for line in lines:
            path = line.path
            if target := module_target(path):
                self.by_target[target] = line
            if not is_absolute(path):
                self.by_path[path] = line
            elif root := next((root for root in roots if path.startswith(root + "/")), None):
                self.by_path[path[len(root) + 1 :]] = line
            elif line.command not in twinned and path.startswith("/") and here.startswith("/"):
                self.by_path[posixpath.relpath(path, here)] = line


def _former_roots(lines: list[ModuleLine], here: str, modules: Collection[str]) -> set[str]:
    """Where the build folder lay when the log's absolute paths were written."""
    relative: dict[object, list[str]] = {}
    for line in lines:
        if not is_absolute(line.path):
            relative.setdefault(line.command, []).append(line.path)
    absolute = [line for line in lines if is_absolute(line.path)]
    # CMake logs each output under both spellings, which gives the folder away.
    roots = {
        line.path[: -len(twin) - 1]
        for line in absolute
        for twin in relative.get(line.command, ())
        if line.path.endswith("/" + twin)
    }
    if roots or any(line.path.startswith(here + "/") for line in absolute):
        return roots
    # Otherwise take the one folder that explains the most files that have no line of their own.
    unexplained = set(modules).difference(*relative.values())
    votes = Counter(
        path[:index]
        for path in (line.path for line in absolute)
        for index, character in enumerate(path)
        if character == "/" and path[index + 1 :] in unexplained
    )
    ranked = votes.most_common(2)
    is_clear = len(ranked) == 1 or (len(ranked) == 2 and ranked[0][1] > ranked[1][1])
    return {ranked[0][0]} if is_clear else set()
