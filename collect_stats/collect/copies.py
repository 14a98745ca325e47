"""Finds the modules that a build has copied, which would pass for compiles of their own."""

import os
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from collect_stats.read.find import status_of

# Copying takes a smaller share of a compile's time than this, and noise never does.
_SHARE_OF_A_COMPILE = 0.1
_SAMPLES = 16
_SAMPLE_BYTES = 4096


class Built(NamedTuple):
    name: str
    path: str
    time_ms: int | None
    command: object  # Equal for the outputs of one command, and None where the log has none.
    made_from: Sequence[str]  # The real paths of the modules among its command's inputs.
    has_statistics: bool
    has_rule: bool


class Copy(NamedTuple):
    file: Built
    original: Built
    is_certain: bool  # Otherwise only the bytes tell, and two compiles may give the same.


def find_copies(files: Sequence[Built], installed: Set[str]) -> list[Copy]:
    """`installed` are the real paths that CMake installed, where a copy may be an older one."""
    copies = {copy.file.path: copy for copy in _with_the_bytes_of_another(files)}
    by_name = {os.path.basename(each.path): each for each in files if each.has_rule}
    for each in files if installed else ():
        original = by_name.get(os.path.basename(each.path))
        if original and not each.has_rule and os.path.realpath(each.path) in installed:
            copies[each.path] = Copy(each, original, is_certain=True)
    return list(copies.values())


def _with_the_bytes_of_another(files: Sequence[Built]) -> Iterator[Copy]:
    by_size: dict[int, list[Built]] = {}
    for each in files:
        if (status := status_of(each.path)) and status.st_size:
            by_size.setdefault(status.st_size, []).append(each)
    for size, alike in by_size.items():
        if len(alike) > 1 and _may_hold_a_copy(alike):
            for same in _with_equal_bytes(alike, size):
                yield from _copies_among(same)


def _may_hold_a_copy(files: list[Built]) -> bool:
    """Spares reading files that were each plainly compiled."""
    times = [each.time_ms or 0 for each in files]
    return (
        min(times) <= max(times) * _SHARE_OF_A_COMPILE
        or len({each.command for each in files}) < len(files)
        or any(each.made_from for each in files)
    )


def _copies_among(same: list[Built]) -> Iterator[Copy]:
    paths = {os.path.realpath(each.path) for each in same}
    derived = {each.path for each in same if not paths.isdisjoint(each.made_from)}

    def likelihood_of_being_first(file: Built) -> tuple[object, ...]:
        status = status_of(file.path)
        age = -status.st_mtime_ns if status else 0
        is_written = file.path not in derived and not os.path.islink(file.path)
        return is_written, file.has_rule, file.time_ms or 0, file.has_statistics, age

    original, *others = sorted(same, key=likelihood_of_being_first, reverse=True)
    first_of_command = {original.command: original}
    for each in others:
        sibling = first_of_command.setdefault(each.command, each)
        if each.command is not None and sibling is not each:
            yield Copy(each, sibling, is_certain=True)
        elif each.path in derived or _is_too_quick(each, original):
            yield Copy(each, original, is_certain=True)
        elif each.time_ms is None and not each.has_rule and not each.has_statistics:
            yield Copy(each, original, is_certain=original.has_rule)


def _is_too_quick(file: Built, original: Built) -> bool:
    return file.time_ms is not None and file.time_ms < (original.time_ms or 0) * _SHARE_OF_A_COMPILE


def _with_equal_bytes(files: list[Built], size: int) -> Iterator[list[Built]]:
    """Samples tell most files apart, so that only true copies are read whole."""
    import filecmp

    groups: dict[int, list[list[Built]]] = {}
    for each in files:
        try:
            candidates = groups.setdefault(_hash_of_samples(each.path, size), [])
            equal = (g for g in candidates if filecmp.cmp(g[0].path, each.path, shallow=False))
            group = next(equal, None)
        except OSError:  # That is reported where the module is read.
            continue
        if group is None:
            candidates.append([each])
        else:
            group.append(each)
    return (group for candidates in groups.values() for group in candidates if len(group) > 1)


def _hash_of_samples(path: str, size: int) -> int:
    samples = []
    with open(path, "rb", buffering=0) as file:
        for position in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(position)
            samples.append(file.read(_SAMPLE_BYTES))
    return hash(b"".join(samples))
