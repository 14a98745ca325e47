"""What a module needs that is not in its file: parameters, and a static library."""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from collect_stats.model.parts import Count, Part

Status = Literal["found", "missing", "too small", "unchecked", "unused"]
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


class ParameterFile(msgspec.Struct, frozen=True, gc=False):
    """`unused_bytes` is the data in it that this module never loads."""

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


def some_keys(parameters: Sequence[Parameter]) -> str:
    """The largest few, for a message."""
    names = []
    for each in sorted(parameters, key=lambda each: -each.bytes)[:_MOST_NAMED]:
        name = f"{each.scope}::{each.key}" if each.scope else each.key
        if each.status == "too small":
            name += (
                f" (has {each.stored_bytes or 0:,} of {each.needed_bytes or each.bytes:,} bytes)"
            )
        names.append(name)
    more = len(parameters) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")
