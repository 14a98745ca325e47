"""Finds the modules that a build has copied, which would pass for compiles of their own."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence, Set

import msgspec

from collect_stats.collect.inputs import Input
from collect_stats.errors import FileError
from collect_stats.read.find import status_of

# Copying takes a smaller share of a compile's time than this, and noise never does.
_SHARE_OF_A_COMPILE = 0.1
_SAMPLES = 16
_SAMPLE_BYTES = 4096


class Duplicate(msgspec.Struct, frozen=True):
    file: Input
    original: Input
    is_certain: bool  # Otherwise only the bytes tell, and two compiles may give the same.

    def __str__(self) -> str:
        name, original = self.file.info.name, self.original.info.name
        if self.is_certain:
            return f"{name}: is left out, as a copy of {original}"
        return f"{name}: has the bytes of {original}; totals count both"


def find_duplicates(files: Sequence[Input], installed: Set[str]) -> list[Duplicate]:
    """The files that are copies of others.

    `installed` are the real paths that CMake installed, where a copy may be an older one.
    """
    copies = {copy.file.path: copy for copy in _with_the_bytes_of_another(files)}
    by_name = {os.path.basename(each.path): each for each in files if each.rule}
    for each in files if installed else ():
        original = by_name.get(os.path.basename(each.path))
        if original and not each.rule and os.path.realpath(each.path) in installed:
            copies[each.path] = Duplicate(each, original, is_certain=True)
    return list(copies.values())


def _with_the_bytes_of_another(files: Sequence[Input]) -> Iterator[Duplicate]:
    for sized in _grouped(files, os.path.getsize):
        if _may_hold_a_copy(sized):
            from collect_stats.digests import file_digest

            # Samples tell most apart, so only true copies are read whole.
            for alike in _grouped(sized, _hash_of_samples):
                for same in _grouped(alike, file_digest):
                    yield from _copies_among(same)


def _grouped(files: Sequence[Input], key_of: Callable[[str], object]) -> list[list[Input]]:
    """The groups of several files whose paths give one key. An empty file is in none."""
    groups: dict[object, list[Input]] = {}
    for each in files:
        with contextlib.suppress(OSError, ValueError, FileError):  # Its reader reports that.
            groups.setdefault(key_of(each.path), []).append(each)
    return [group for key, group in groups.items() if key and len(group) > 1]


def _may_hold_a_copy(files: list[Input]) -> bool:
    """Whether any of these was not plainly compiled. The others need not be read."""
    times = [each.logged_ms or 0 for each in files]
    return (
        min(times) <= max(times) * _SHARE_OF_A_COMPILE
        or len({_command(each) for each in files}) < len(files)
        or any(each.rule and each.rule.made_from for each in files)
    )


def _copies_among(same: list[Input]) -> Iterator[Duplicate]:
    paths = {os.path.realpath(each.path) for each in same}
    derived = {each.path for each in same if each.rule and paths.intersection(each.rule.made_from)}

    def likelihood_of_being_first(file: Input) -> tuple[object, ...]:
        status = status_of(file.path)
        age = -status.st_mtime_ns if status else 0
        is_written = file.path not in derived and not os.path.islink(file.path)
        return is_written, bool(file.rule), file.logged_ms or 0, bool(file.stats_path), age

    original, *others = sorted(same, key=likelihood_of_being_first, reverse=True)
    first_of_command = {_command(original): original}
    for each in others:
        sibling = first_of_command.setdefault(_command(each), each)
        if _command(each) is not None and sibling is not each:
            yield Duplicate(each, sibling, is_certain=True)
        elif each.path in derived or _is_too_quick(each, original):
            yield Duplicate(each, original, is_certain=True)
        elif each.logged_ms is None and not each.rule and not each.stats_path:
            yield Duplicate(each, original, is_certain=bool(original.rule))


def _command(file: Input) -> object:
    """What is equal for the outputs of one command. None where the log has no timed one."""
    return file.line.command if file.line and file.logged_ms is not None else None


def _is_too_quick(file: Input, original: Input) -> bool:
    return (
        file.logged_ms is not None
        and file.logged_ms < (original.logged_ms or 0) * _SHARE_OF_A_COMPILE
    )


def _hash_of_samples(path: str) -> int:
    size, samples = os.path.getsize(path), []
    with open(path, "rb", buffering=0) as file:
        for position in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(position)
            samples.append(file.read(_SAMPLE_BYTES))
    return hash(b"".join(samples))
