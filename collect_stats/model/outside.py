"""What a module needs that is not in its file: parameters, and a static library."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from collect_stats.model.parts import Count, Part
from collect_stats.model.quantities import plural

Status = Literal["found", "missing", "too small", "unloadable", "unchecked", "unused"]
FAILING_STATUSES = ("missing", "too small", "unloadable")
# How every warning starts that a check against other files would outdate.
CANNOT_LOAD = "cannot load"
_MOST_NAMED = 3


class Parameter(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A key that the module loads, or with the status `unused`, one that only a file has."""

    key: str
    bytes: Count
    status: Status
    scope: str | None = None
    file: str | None = None  # The one that holds it.
    stored_bytes: Count | None = None  # How long it is there.
    needed_bytes: Count | None = None  # Where the last slice ends, if the slices leave gaps.
    reason: str | None = None  # Why it is `unloadable`.


class ParameterFile(msgspec.Struct, frozen=True, gc=False):
    """A file of parameters. `unused_bytes` is the data in it that this module never loads."""

    path: str
    file_bytes: Count
    unused_bytes: Count


class Library(msgspec.Struct, frozen=True, gc=False):
    """A static library. `path` and `tree` are null if its object was not found."""

    name: str
    path: str | None = None
    tree: Part | None = None  # An executable, of its allocated sections.


def covered_bytes(ranges: Iterable[tuple[int, int]]) -> int:
    """The bytes that lie in any of the ranges, each a start and a length."""
    total = end = 0
    for start, length in sorted(ranges):
        total += max(start + length - max(start, end), 0)
        end = max(end, start + length)
    return total


def loaded_by_file(parameters: Iterable[Parameter]) -> Counter[str]:
    """How many bytes the keys take from each file."""
    loaded: Counter[str] = Counter()
    for each in parameters:
        if each.file and each.status != "unused":
            loaded[each.file] += min(each.bytes, each.stored_bytes or each.bytes)
    return loaded


def header_bytes(files: Iterable[ParameterFile], parameters: Iterable[Parameter]) -> int:
    """What the files hold besides tensors. A splat counts as if stored, so it may leave nothing."""
    loaded = loaded_by_file(parameters)
    return sum(max(each.file_bytes - each.unused_bytes - loaded[each.path], 0) for each in files)


def load_failures(parameters: Sequence[Parameter]) -> Iterator[str]:
    """A message for each cause that keeps some of the keys from loading."""
    for status in FAILING_STATUSES:
        own = [each for each in parameters if each.status == status]
        for reason in dict.fromkeys(each.reason for each in own):
            keys = [each for each in own if each.reason == reason]
            message = f"{CANNOT_LOAD} {plural(len(keys), 'parameter')} ({status}): "
            yield message + some_keys(keys) + (f"; {reason}" if reason else "")


def some_keys(parameters: Sequence[Parameter]) -> str:
    """The largest few keys, for a message."""
    names = []
    for each in sorted(parameters, key=lambda each: -each.bytes)[:_MOST_NAMED]:
        name = f"{each.scope}::{each.key}" if each.scope else each.key
        if each.status == "too small" and each.stored_bytes is not None:
            name += f" (has {each.stored_bytes:,} of {each.needed_bytes or each.bytes:,} bytes)"
        names.append(name)
    more = len(parameters) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")
