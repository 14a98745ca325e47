"""Finds modules among other bytes by their own headers, so that no symbol is needed."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import Source, narrow, unpack
from collect_stats.read.executables import vmvx
from collect_stats.read.vmfb.container import end_of_segments, starts_with_vm_member

_BLOCK_BYTES = 1 << 20
_IDENTIFIER = b"IREE"
# The FlatBuffer's size, and where its root table is. The identifier follows.
_PREFIX = struct.Struct("<II")
_TO_VTABLE = struct.Struct("<i")
_MOST_PADDING = 4096
_MOST_ZIP_HEADER_BYTES = 256


class Span(NamedTuple):
    start: int
    size: int | FormatError


def module_spans(data: Source) -> Iterator[Span]:
    """The outermost ones. What lies inside a module is part of it."""
    end = 0
    for mark in _marks(data):
        flatbuffer = mark - _PREFIX.size
        if flatbuffer < end:
            continue
        start = _zip_start(data, flatbuffer)
        if start is None and not _is_flatbuffer(data, flatbuffer):
            continue
        if start is None:
            start = flatbuffer
        try:
            size = module_size(narrow(data, start, len(data) - start))
        except FormatError as error:
            yield Span(start, error)
            continue
        end = start + size
        # Kernels without their module: that one is damaged, or was compiled from C.
        if not _is_vmvx_executable(narrow(data, start, size)):
            yield Span(start, size)


def module_size(data: Source) -> int:
    """Of the module that `data` starts with."""
    if data[:4] != zip_directory.MAGIC:
        return end_of_segments(data, 0)
    return zip_directory.end_after(data, end_of_segments(data, zip_directory.data_start(data, 0)))


def _marks(data: Source) -> Iterator[int]:
    for start in range(0, len(data), _BLOCK_BYTES):
        block = data[start : start + _BLOCK_BYTES + len(_IDENTIFIER) - 1]
        found = -1
        while (found := block.find(_IDENTIFIER, found + 1)) >= 0:
            yield start + found


def _zip_start(data: Source, flatbuffer: int) -> int | None:
    first = max(flatbuffer - _MOST_ZIP_HEADER_BYTES, 0)
    before = data[first:flatbuffer]
    found = before.rfind(zip_directory.MAGIC)
    if found < 0 or not starts_with_vm_member(before[found:]):
        return None
    start = first + found
    return start if zip_directory.data_start(data, start) == flatbuffer else None


def _is_flatbuffer(data: Source, start: int) -> bool:
    """Tells a module's first bytes from the word in a string or an instruction of the runtime."""
    size, root = unpack(_PREFIX, data, start, "a size prefix")
    table = start + 4 + root
    if not 8 <= root < min(size, _MOST_PADDING) or size > limits.PIECE_BYTES or root % 4:
        return False
    if table + _TO_VTABLE.size > len(data) or any(data[start + 12 : table]):
        return False
    return bool(0 < abs(unpack(_TO_VTABLE, data, table, "a root table")[0]) < size)


def _is_vmvx_executable(module: Source) -> bool:
    try:
        return vmvx.target(module) is not None
    except FormatError:
        return False
