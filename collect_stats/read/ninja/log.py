"""A `.ninja_log` as commands. The file is only ever read: ninja itself may delete it."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import Progress, Warn, no_progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import (
    MODULE_SUFFIX,
    BuildLog,
    LoggedCommand,
    is_absolute,
    module_target,
)
from collect_stats.read.ninja.clock import ClockWatch, mtime_ns
from collect_stats.read.ninja.folders import find_log
from collect_stats.read.ninja.lines import LogLines
from collect_stats.read.text import open_text


class ModuleLine(NamedTuple):
    path: str
    duration_ms: int | None
    command: tuple[int, int, bytes]
    mtime_ns: int | None


def _decode(path: bytes) -> str:
    return path.decode("utf-8", "backslashreplace")


def module_lines(lines: LogLines, suffixes: tuple[str, ...] = (MODULE_SUFFIX,)) -> list[ModuleLine]:
    """The last line for each module, in the order of those lines."""
    latest: dict[str, ModuleLine] = {}
    for start, end, mtime, raw_path, command in lines.ending_in(suffixes):
        if (path := _decode(raw_path)).endswith(suffixes):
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
    lines, watch = LogLines(chunks), ClockWatch()
    # Ninja appends on each rebuild, so the last line for an output is the current one.
    latest: dict[bytes, tuple[int, int, bytes]] = {}
    replaced: dict[tuple[int, int, bytes], list[bytes]] = {}
    for line in lines.every_line():
        start, end, _, path, command = line
        before = latest.pop(path, None)
        if before:
            replaced.setdefault(before, []).append(path)
        if watch.doubt is None:
            watch.see(line, repeats_output=before is not None)
        latest[path] = (start, end, command)

    outputs_by_command: dict[tuple[int, int, bytes], list[str]] = {}
    for path, key in latest.items():
        if not (key in replaced and _is_stale_twin(path, key, replaced[key], latest)):
            outputs_by_command.setdefault(key, []).append(_decode(path))
    has_timing = any(end for _, end, _ in outputs_by_command)
    commands = tuple(
        _command(outputs, start, end, has_timing)
        for (start, end, _), outputs in outputs_by_command.items()
    )
    warnings = lines.warnings()
    if commands and not has_timing:
        warnings.append("holds no timing: every start and end is 0, as samurai writes them")
    doubt = "it has a second header, so logs were joined" if lines.has_second_header else None
    return BuildLog(lines.version, commands, doubt or watch.doubt), warnings


def _is_stale_twin(
    path: bytes, key: object, replaced: list[bytes], latest: dict[bytes, tuple[int, int, bytes]]
) -> bool:
    """CMake's absolute spelling of an output that was built again after the folder moved."""
    return is_absolute(_decode(path)) and any(
        path.endswith(b"/" + twin) and latest[twin] != key for twin in replaced
    )


def _command(outputs: list[str], start: int, end: int, has_timing: bool) -> LoggedCommand:
    target = next(filter(None, map(module_target, outputs)), None)
    # No module compiles within ninja's first millisecond: samurai added that line.
    if not end and (not has_timing or any(output.endswith(MODULE_SUFFIX) for output in outputs)):
        return LoggedCommand(tuple(outputs), target, None, None, None)
    return LoggedCommand(tuple(outputs), target, start, end, end - start)
