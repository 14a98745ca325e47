"""Finds modules in ELF files and C arrays by their own headers, so that no symbol is needed."""

import contextlib
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary import elf, zip_directory
from collect_stats.read.binary.window import Source, narrow, unpack
from collect_stats.read.embedded.c_source import Array, arrays_and_strings
from collect_stats.read.executables import vmvx
from collect_stats.read.vmfb.container import end_of_segments, starts_with_vm_member

_BLOCK_BYTES = 1 << 20
_IDENTIFIER = b"IREE"
# The FlatBuffer's size, and where its root table is. The identifier follows.
_PREFIX = struct.Struct("<II")
_TO_VTABLE = struct.Struct("<i")
_MOST_PADDING = 4096
_MOST_ZIP_HEADER_BYTES = 256

# A compiler may repeat an array's value in these, which are not loaded.
_COMPILERS_OWN = (".debug", ".llvmbc", ".llvm.lto", ".gnu.lto", ".gnu.debuglto")


class EmbeddedModule(NamedTuple):
    name: str
    # It can be read only until the next place is asked for.
    module: Source | FormatError


def numbered(places: Iterable[EmbeddedModule]) -> Iterator[EmbeddedModule]:
    """Numbers repeated names. A number outlasts a rebuild, which an address would not."""
    uses: Counter[str] = Counter()
    for place in places:
        name = place.name
        while uses[name]:
            uses[place.name] += 1
            name = f"{place.name}#{uses[place.name]}"
        uses[name] += 1
        yield EmbeddedModule(name, place.module)


def _module_spans(data: Source) -> Iterator[tuple[int, int | FormatError]]:
    """The start and the size, or the error, of each module that lies inside no other."""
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
            yield start, error
            continue
        end = start + size
        # Kernels without their module: that one is damaged, or was compiled from C.
        if not _is_vmvx_executable(narrow(data, start, size)):
            yield start, size


def module_size(data: Source) -> int:
    """The size of the module that `data` starts with."""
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


def places_in_elf(data: Source) -> Iterator[EmbeddedModule]:
    """The modules in an ELF file's bytes, where data that is copied to RAM stands only once."""
    spans = list(_module_spans(data))
    sections, symbols = _tables(data) if spans else ([], {})
    for start, size in spans:
        section = next((s.name for s in sections if 0 <= start - s.start < s.size), "module")
        if not section.startswith(_COMPILERS_OWN):
            module = size if isinstance(size, FormatError) else narrow(data, start, size)
            yield EmbeddedModule(symbols.get(start, section), module)
    if _is_cut_short(data):
        raise FormatError("is truncated: its ELF section table is cut off; copy it again")


def _is_cut_short(data: Source) -> bool:
    head = data[:64]
    start, rest = (head[32:36], head[46:50]) if head[4:5] == b"\1" else (head[40:48], head[58:62])
    table, entry_bytes, count = (
        int.from_bytes(field, "big" if elf.is_big_endian(head) else "little")
        for field in (start, rest[:2], rest[2:])
    )
    return len(rest) < 4 or table + entry_bytes * count > len(data)


def _tables(data: Source) -> tuple[list[elf.Section], dict[int, str]]:
    """Stored sections, and symbols by their place in the file. They only give names."""
    sections, names = [], {}
    with contextlib.suppress(FormatError):
        image = elf.Elf(data)
        sections = image.stored
        symbols = image.symbols(elf.SYMTAB) or image.symbols(elf.DYNSYM)
        # The last one stands: an array's own name, rather than a linker's mark at the same place.
        for symbol in sorted(symbols, key=lambda s: (s.size, s.name.endswith("_start"), s.name)):
            is_mark = not symbol.name or symbol.name.startswith(("$", "."))
            if not is_mark and symbol.section < len(image.sections):
                home = image.sections[symbol.section]
                origin = 0 if elf.is_relocatable(data) else home.address
                if home.kind != elf.NOBITS and 0 <= symbol.address - origin < home.size:
                    names[home.start + symbol.address - origin] = symbol.name
    return sections, names


def places_in_c(source: Source) -> Iterator[EmbeddedModule]:
    for array in arrays_and_strings(source):
        if isinstance(array, Array) and _starts_as_module(array.data):
            try:
                if not array.is_whole:
                    size = len(array.data)
                    raise FormatError(f"its array breaks off after {size:,} bytes; write it again")
                # iree-c-embed-data adds a NUL.
                yield EmbeddedModule(array.name, array.data.within(0, module_size(array.data)))
            except FormatError as error:
                yield EmbeddedModule(array.name, error)


def _starts_as_module(data: Source) -> bool:
    try:
        head = data[:64]
    except FormatError:
        return False  # An array of wider numbers.
    return starts_with_vm_member(head) or head[8:12] == b"IREE"
