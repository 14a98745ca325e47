"""What a module needs that is not in its file: parameters, and a static library."""

from typing import Literal

import msgspec

from collect_stats.model.parts import Count, Part

Status = Literal["found", "missing", "too small", "unchecked", "unused"]


class Parameter(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A key that the module loads, or with the status `unused`, one that only a file has."""

    key: str
    bytes: Count
    status: Status
    scope: str | None = None
    file: str | None = None  # The one that holds it.
    stored_bytes: Count | None = None  # How long it is there.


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
