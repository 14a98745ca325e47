"""The constants in MLIR bytecode.

Each dialect encodes its own operations, so `iree-opt` prints those. The resources, which are most
of a large model, are left out of that text and read where they lie.
"""

import mmap
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.read.binary.window import (
    Source,
    Window,
    align_up,
    decode_name,
    reader_of,
)
from collect_stats.weights.mlir_tensors import tensors_in
from collect_stats.weights.source_tensor import WeightSource, reopening_window

MAGIC = b"ML\xefR"
_STRINGS, _RESOURCES, _RESOURCE_OFFSETS = 0, 5, 6
_IS_ALIGNED, _BLOB, _MOST_SECTIONS, _LONGEST_PRODUCER = 0x80, 0, 64, 1024
_PRINTING_FLAGS = ("--mlir-elide-resource-strings-if-larger=0", "--allow-unregistered-dialect")
_DAMAGED = "is MLIR bytecode that is damaged or cut short"


class _Reader:
    """A place in the file, from whose start alignments count."""

    def __init__(self, file: Source, position: int, end: int) -> None:
        self._file, self.position, self.end = file, position, end

    def skip(self, size: int) -> int:
        """Moves on, and gives the position that it was at."""
        start, self.position = self.position, self.position + size
        if self.position > self.end:
            raise FormatError(_DAMAGED)
        return start

    def byte(self) -> int:
        return self._file[self.skip(1) : self.position][0]

    def number(self) -> int:
        """A number, in as many more bytes as its first has zeros at the low end."""
        first = self.byte()
        more = (first & -first).bit_length() - 1 if first else 8
        rest = int.from_bytes(self._file[self.skip(more) : self.position], "little")
        return (rest << 8 | first) >> (more + 1) if first else rest

    def align(self, alignment: int) -> None:
        self.skip(align_up(self.position, max(alignment, 1)) - self.position)


def read_tensors(path: str) -> WeightSource:
    with naming(path):
        resources = dict(resources_in(reopening_window(path)))
        printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

        def read(size: int, offset: int) -> bytes:
            return reader_of(printed)(size, offset)

        weakref.finalize(read, printed.close)  # Its constants are read later.
        _print(path, printed)
        with mmap.mmap(printed.fileno(), 0, access=mmap.ACCESS_READ) as text:
            # The printer chose decimals, which cost the compiler nothing.
            return tensors_in(text, Window(read, 0, len(text)), resources)._replace(
                decimal_numbers=0
            )


def _print(path: str, output: IO[bytes]) -> None:
    folders = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    if (program := shutil.which("iree-opt", path=folders)) is None:
        raise FormatError(
            "is MLIR bytecode, which needs iree-opt: `pip install iree-base-compiler`"
        )
    argv = [program, os.path.abspath(path), *_PRINTING_FLAGS]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        said = done.stderr.decode(errors="replace").partition("error: ")[2].partition("\n")[0]
        raise FormatError(
            f"is MLIR bytecode that iree-opt cannot read: {said[:200] or 'it crashed'}"
        )


def resources_in(file: Window) -> Iterator[tuple[str, Source]]:
    sections = dict(_sections(file))
    if not {_STRINGS, _RESOURCES, _RESOURCE_OFFSETS} <= sections.keys():
        return
    names = _strings(file, *sections[_STRINGS])
    blobs = _Reader(file, *sections[_RESOURCES])
    start, end = sections[_RESOURCE_OFFSETS]
    listing = _Reader(file[start:end], 0, end - start)
    listing.number()  # How many groups are not a dialect's. They are listed in the same way.
    while listing.position < listing.end:
        listing.number()
        for _ in range(listing.number()):
            name, size, kind = listing.number(), listing.number(), listing.byte()
            blob = _Reader(file, blobs.skip(size), blobs.position)
            if name >= len(names):
                raise FormatError(_DAMAGED)
            if size and kind == _BLOB:
                alignment, length = blob.number(), blob.number()
                blob.align(alignment)
                yield decode_name(names[name]), file.within(blob.skip(length), length)


def _sections(file: Window) -> Iterator[tuple[int, tuple[int, int]]]:
    reader = _Reader(file, len(MAGIC), len(file))
    reader.number()  # The version, which a producer's name follows.
    reader.skip(file[reader.position : reader.position + _LONGEST_PRODUCER].find(0) + 1)
    for _ in range(_MOST_SECTIONS):
        kind, size = reader.byte(), reader.number()
        if kind & _IS_ALIGNED:
            reader.align(reader.number())
        yield kind & ~_IS_ALIGNED, (reader.skip(size), reader.position)
        if reader.position == reader.end:
            return
    raise FormatError(_DAMAGED)


def _strings(file: Window, start: int, end: int) -> list[bytes]:
    """The table of strings, which lists their sizes from the last to the first."""
    data = file[start:end]
    reader = _Reader(data, 0, len(data))
    limits.check(count := reader.number(), limits.KEYS * 10, "strings")
    sizes = [reader.number() for _ in range(count)]
    return [data[reader.skip(size) : reader.position][:-1] for size in reversed(sizes)]
