"""A `.ninja_log` as commands. The file is only ever read: ninja itself may delete it."""

import os
from collections.abc import Iterator

import msgspec

from collect_stats import limits
from collect_stats.errors import Progress, Warn, no_progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import MODULE_SUFFIX, BuildLog, decoded
from collect_stats.ninja.folders import find_log
from collect_stats.ninja.lines import LogLines, mtime_ns
from collect_stats.read.text import open_text


class ModuleLine(msgspec.Struct, frozen=True):
    path: str
    duration_ms: int | None
    command: tuple[int, int, bytes]
    mtime_ns: int | None


def module_lines(lines: LogLines, suffixes: tuple[str, ...] = (MODULE_SUFFIX,)) -> list[ModuleLine]:
    """The last line for each module, in the order of those lines."""
    latest: dict[str, ModuleLine] = {}
    for start, end, mtime, raw_path, command in lines.ending_in(suffixes):
        if (path := decoded(raw_path)).endswith(suffixes):
            latest.pop(path, None)
            latest[path] = ModuleLine(
                path, end - start if end else None, (start, end, command), mtime_ns(mtime)
            )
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
        path = find_log(path)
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
