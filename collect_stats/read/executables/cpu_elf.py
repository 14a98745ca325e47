"""CPU executables in ELF form, embedded or system. Their export table lists the kernels."""

import bisect
import re
import struct

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.advice import Strippable
from collect_stats.model.parts import unnamed_kernel
from collect_stats.read.binary import elf
from collect_stats.read.binary.window import Source, c_string, take, unpack
from collect_stats.read.executables.layout import (
    QUERY_FUNCTION,
    Code,
    Format,
    Layout,
    section_bytes,
)
from collect_stats.read.executables.stack_frames import frame_bytes

KERNEL_NAME = re.compile(r"_dispatch_\d+(_|$)|^_encoding_\d+")
_TARGETS = {elf.X86_64: "x86_64", elf.X86_32: "x86_32", elf.AARCH64: "aarch64", elf.ARM32: "arm32"}
# The dynamic symbols' names lie this close to the front, unless a library has very many.
_FRONT_BYTES = 4096
# What alignment, in the file and of the file in its module, can swallow of a saving.
_PADDING_BYTES = 128

_RECORD = struct.Struct("<II")
_DEBUG_FRAME_CIE = 0xFFFFFFFF
_ABSOLUTE_RANGE = {4: struct.Struct("<II"), 8: struct.Struct("<QQ")}
# DWARF's pc-relative pointer encodings of 4 and 8 bytes.
_RELATIVE_RANGE = {0x1B: struct.Struct("<iI"), 0x1C: struct.Struct("<qQ")}


def _function_sizes(image: elf.Elf, section: elf.Section) -> dict[int, int]:
    """The size of each function that has an entry in a section of frames, by its address."""
    data, position = image.content(section), 0
    sizes: dict[int, int] = {}
    encodings: dict[int, struct.Struct | None] = {}
    while position + _RECORD.size <= len(data):
        length, parent = _RECORD.unpack_from(data, position)
        if not length:
            break
        body = position + _RECORD.size
        if section.name == ".debug_frame":
            if parent != _DEBUG_FRAME_CIE:
                start, size = unpack(_ABSOLUTE_RANGE[image.pointer_bytes], data, body, "a frame")
                sizes[start] = size
        elif parent == 0:
            encodings[position] = _encoding(take(data, body, length - 4, "a frame header"))
        elif layout := encodings.get(position + 4 - parent):
            distance, size = unpack(layout, data, body, "a frame")
            sizes[section.address + body + distance] = size
        position += 4 + length
    return sizes


def _encoding(header: bytes) -> struct.Struct | None:
    """How the frames under this header store their range, or None if in an unknown way."""
    if header[1:4] != b"zR\0":
        return None
    # Four variable-length numbers come first, and each ends at a byte below 128.
    ends = [index for index in range(4, min(len(header) - 1, 32)) if header[index] < 0x80]
    if len(ends) < 4:
        raise FormatError("a frame header is cut short")
    return _RELATIVE_RANGE.get(header[ends[3] + 1])


# Where the library struct keeps its tables, in pointers from its start.
_COUNT_SLOT, _FUNCTIONS_SLOT = 3, 4
# By version: the slot of the names, and for each table that exists only with debug symbols, its
# slot and the pointers in each export's row.
_SLOTS_BY_VERSION = {
    3: (6, {6: 1, 7: 1, 8: 2}),
    4: (6, {6: 1, 7: 1, 8: 2, 9: 3}),
    5: (6, {6: 1, 7: 1, 8: 2, 9: 3}),
    6: (8, {9: 1, 11: 2, 12: 3}),
}


class _ExportTable(msgspec.Struct, frozen=True):
    exports: list[int]
    names: dict[int, str]  # By export ordinal.
    debug_table_bytes: int
    name: str | None = None


def target(data: Source) -> str | None:
    if elf.machine_of(data) == elf.AMDGPU or not _has_query_function(data):
        return None
    return machine_name(data)


def machine_name(data: Source) -> str:
    machine = elf.machine_of(data)
    if machine == elf.RISCV:
        name = "riscv64" if data[4:5] == b"\x02" else "riscv32"
    else:
        name = _TARGETS.get(machine, f"elf_machine_{machine}")
    return f"{name}_be" if elf.is_big_endian(data) else name


def _has_query_function(data: Source) -> bool:
    """Whether it exports IREE's entry point. A look at the front is quick, and survives damage."""
    if f"\0{QUERY_FUNCTION}\0".encode() in data[:_FRONT_BYTES]:
        return True
    return any(symbol.name == QUERY_FUNCTION for symbol in elf.Elf(data).symbols(elf.DYNSYM))


def take_apart(data: bytes) -> Layout:
    image = elf.Elf(data)
    # Bit 0 of an Arm function's address selects Thumb mode.
    mask = ~1 if image.machine == elf.ARM32 else ~0
    symbols = {
        symbol.address & mask: symbol
        for symbol in image.symbols(elf.SYMTAB) or image.symbols(elf.DYNSYM)
        if symbol.is_function
    }
    library = _find_library(image, data) or _library_from_symbols(symbols)
    addresses = [address & mask for address in library.exports]
    frames = (each for each in image.sections if each.name in (".eh_frame", ".debug_frame"))
    sizes = {at & mask: size for s in frames for at, size in _function_sizes(image, s).items()}
    sizes.update({address: symbol.size for address, symbol in symbols.items() if symbol.size})
    starts = sorted({*addresses, *sizes})

    kernels, frames_by_start = [], {}
    for ordinal, address in enumerate(addresses):
        size = sizes.get(address) or _upper_bound(image, starts, address)
        name = library.names.get(ordinal)
        if not name:
            name = symbols[address].name if address in symbols else unnamed_kernel(ordinal)
        start, is_thumb = image.code_offset(address, size), library.exports[ordinal] != address
        kernels.append(Code(name, start, size, bool(sizes.get(address))))
        frames_by_start[start] = frame_bytes(image, start, size, is_thumb=is_thumb)
    strippable = Strippable(debug_symbol_bytes=_debug_symbol_bytes(image, library))
    sections = section_bytes(image, kernels)
    return Layout(kernels, sections, strippable, name=library.name, stack_bytes=frames_by_start)


def _upper_bound(image: elf.Elf, starts: list[int], address: int) -> int:
    section = image.code_section(address)
    if section is None:
        raise FormatError(f"the export at {address:#x} lies outside the code")
    following = bisect.bisect_right(starts, address)
    return min([section.address + section.size, *starts[following : following + 1]]) - address


def _find_library(image: elf.Elf, data: bytes) -> _ExportTable | None:
    """Reads the one struct that points to a header and, four pointers on, to a list of code."""
    pointers, step = image.pointers(), image.pointer_bytes
    for address, header in pointers.items():
        functions = pointers.get(address + _FUNCTIONS_SLOT * step)
        if functions not in pointers or header + step not in pointers or header in pointers:
            continue
        if not image.code_section(pointers[functions] & ~1):
            continue
        version = image.u32_at(header)
        if version not in _SLOTS_BY_VERSION:
            raise FormatError(f"its library has version {version}, and only 3 to 6 are known")
        names_slot, debug_tables = _SLOTS_BY_VERSION[version]
        count = image.u32_at(address + _COUNT_SLOT * step)
        limits.check(count, limits.KERNELS, "kernels")
        if not count or any(functions + i * step not in pointers for i in range(count)):
            raise FormatError(f"its export table does not hold the {count:,} kernels it counts")
        names = {}
        if (table := pointers.get(address + names_slot * step)) is not None:
            for ordinal in range(count):
                if (name := pointers.get(table + ordinal * step)) is not None:
                    names[ordinal] = c_string(data, image.offset(name))
        debug_bytes = 0
        for slot, row in debug_tables.items():
            if (table := pointers.get(address + slot * step)) is not None:
                cells = range(table, table + count * row * step, step)
                relocations = 1 + sum(cell in pointers for cell in cells)
                debug_bytes += len(cells) * step + relocations * image.relocation_bytes
        if names_slot in debug_tables:
            debug_bytes += sum(len(name) + 1 for name in names.values())
        exports = [pointers[functions + i * step] for i in range(count)]
        own_name = c_string(data, image.offset(pointers[header + step]))
        return _ExportTable(exports, names, debug_bytes, own_name)
    return None


def _library_from_symbols(symbols: dict[int, elf.Symbol]) -> _ExportTable:
    """The exports by their names, for a library whose relocations are packed, as on Android."""
    exports = sorted(each.address for each in symbols.values() if KERNEL_NAME.search(each.name))
    if not exports:
        raise FormatError("its export table was not found")
    return _ExportTable(exports, {}, 0)


def _debug_symbol_bytes(image: elf.Elf, library: _ExportTable) -> int:
    dropped = [section for section in image.sections if section.name.startswith(".debug")]
    if not dropped:
        return 0
    tables = 0
    # A system linker aligns loaded sections to pages, so bytes saved there may not leave the file.
    if not any(section.name == ".gnu.hash" for section in image.sections):
        tables = library.debug_table_bytes
        if image.machine != elf.AARCH64:  # Some releases keep the frames there.
            dropped += [section for section in image.sections if section.name == ".eh_frame"]
    sections = sum(s.size + image.section_header_bytes + len(s.name) + 1 for s in dropped)
    return max(tables + sections - _PADDING_BYTES, 0)


FORMAT = Format(((0, elf.MAGIC),), target, take_apart)
