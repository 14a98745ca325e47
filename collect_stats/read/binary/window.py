"""Bounds-checked access to bytes, in memory or still in a file."""

import contextlib
import functools
import io
import os
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming, open_regular

# Reads up to a size, at an offset.
ReadAt = Callable[[int, int], bytes]

U16 = struct.Struct("<H")
U32 = struct.Struct("<I")
U64 = struct.Struct("<Q")


def past_end(what: str, start: int) -> FormatError:
    return FormatError(f"{what} at byte {start:,} runs past the end")


def seeking_reader(file: BinaryIO) -> ReadAt:
    def read(size: int, offset: int) -> bytes:
        file.seek(offset)
        return file.read(size)

    return read


def reader_of(file: io.FileIO) -> ReadAt:
    """Reads the file at offsets. A module takes some twenty reads, and pread spares each a seek."""
    if sys.platform == "win32":
        return seeking_reader(file)
    return functools.partial(os.pread, file.fileno())


class Window:
    """A range of a file. Slicing it reads that slice and no more."""

    __slots__ = ("_read", "_size", "_start")

    def __init__(self, read: ReadAt, start: int, size: int) -> None:
        self._read, self._start, self._size = read, start, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        size = stop - start if stop > start else 0
        limits.check(size, limits.PIECE_BYTES, "bytes in one piece")
        data = self._read(size, self._start + start)
        while len(data) < size:
            more = self._read(size - len(data), self._start + start + len(data))
            if not more:
                raise FormatError("is shorter than its stated size; is it still being written?")
            data += more
        return data

    def within(self, start: int, size: int) -> "Window":
        return Window(self._read, self._start + start, size)


Source = bytes | Window


def take(data: Source, start: int, size: int, what: str) -> bytes:
    if not 0 <= start <= start + size <= len(data):
        raise past_end(what, start)
    return data[start : start + size]


def narrow(data: Source, start: int, size: int) -> Source:
    """A checked range of `data`, still unread if `data` is."""
    return data[start : start + size] if isinstance(data, bytes) else data.within(start, size)


def unpack(layout: struct.Struct, data: Source, start: int, what: str) -> tuple[Any, ...]:
    end = start + layout.size
    if start < 0 or end > len(data):
        raise past_end(what, start)
    return layout.unpack(data[start:end])


def integer(layout: struct.Struct, data: Source, start: int, what: str) -> int:
    value: int = unpack(layout, data, start, what)[0]
    return value


def decode_name(raw: bytes) -> str:
    limits.check(len(raw), limits.NAME_BYTES, "bytes in a name")
    return raw.decode("utf-8", "backslashreplace")


def c_string(data: bytes, start: int) -> str:
    end = data.find(b"\0", start, start + limits.NAME_BYTES)
    if end < 0:
        raise FormatError(f"the name at byte {start:,} has no end")
    return data[start:end].decode("utf-8", "backslashreplace")


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


@contextlib.contextmanager
def open_window(path: StrPath) -> Iterator[Window]:
    """A window on the whole file. Any error inside the block is reported as the file's."""
    with naming(path), open_regular(path) as file:
        yield Window(reader_of(file), 0, os.fstat(file.fileno()).st_size)
