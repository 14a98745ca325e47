"""The few ELF tables that are needed, for little-endian files of 32 or 64 bits."""

import struct
from collections.abc import Iterable

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import U16, U32, U64, Source, c_string, integer, take, unpack

MAGIC = b"\x7fELF"
X86_32, ARM32, X86_64, AARCH64, AMDGPU, RISCV = 3, 40, 62, 183, 224, 243
SYMTAB, RELA, NOBITS, REL, DYNSYM = 2, 4, 8, 9, 11

_EXECUTABLE_FLAG, _LOADED_FLAG = 4, 2
_RELATIVE_RELOCATION = {X86_32: 8, X86_64: 8, AARCH64: 1027, RISCV: 3, ARM32: 23}
_MOST_SECTIONS = 4096
_SECTION_NAME_BYTES = 256  # On average.
_BIG_ENDIAN_U16 = struct.Struct(">H")


class _Class(msgspec.Struct, frozen=True):
    header: struct.Struct
    section: struct.Struct
    pointer: struct.Struct
    rel: struct.Struct
    rela: struct.Struct
    symbol: struct.Struct


_CLASSES = {
    b"\x01\x01": _Class(
        struct.Struct("<18xH12xI10xHHH"),
        struct.Struct("<IIIIIII12x"),
        U32,
        struct.Struct("<II"),
        struct.Struct("<III"),
        struct.Struct("<IIIBxH"),
    ),
    b"\x02\x01": _Class(
        struct.Struct("<18xH20xQ10xHHH"),
        struct.Struct("<IIQQQQI20x"),
        U64,
        struct.Struct("<QQ"),
        struct.Struct("<QQQ"),
        struct.Struct("<IBxHQQ"),
    ),
}


class Section(msgspec.Struct, frozen=True):
    name: str
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE_FLAG)


class Symbol(msgspec.Struct, frozen=True):
    name: str
    address: int
    size: int
    is_function: bool
    section: int
    index: int


def is_relocatable(data: Source) -> bool:
    """Whether it is an object that is still to be linked."""
    head = data[:18]
    return head[:4] == MAGIC and head[16:] == b"\x01\x00"


def _names_at(table: bytes, starts: Iterable[int]) -> list[str]:
    """The names at these offsets, up to a limit: they may overlap, and far outgrow the table."""
    names, total = [], 0
    for start in starts:
        names.append(c_string(table, start))
        total += len(names[-1])
        if total > limits.ELF_NAMES_BYTES:
            limits.check(total, limits.ELF_NAMES_BYTES, "bytes of names")
    return names


def is_big_endian(data: Source) -> bool:
    return data[5:6] == b"\x02"


def machine_of(data: Source) -> int:
    return integer(_BIG_ENDIAN_U16 if is_big_endian(data) else U16, data, 18, "the ELF header")


class Elf:
    def __init__(self, data: Source, most_sections: int = _MOST_SECTIONS) -> None:
        if data[:4] == MAGIC and is_big_endian(data):
            raise FormatError("big-endian ELF files are not taken apart")
        if data[:4] != MAGIC or (layouts := _CLASSES.get(data[4:6])) is None:
            raise FormatError("it is not a little-endian ELF file")
        self.data, self._class = data, layouts
        self.pointer_bytes = layouts.pointer.size
        self.section_header_bytes = layouts.section.size
        self.machine, start, entry_bytes, count, names_index = unpack(
            layouts.header, data, 0, "the ELF header"
        )
        if entry_bytes != layouts.section.size or not names_index < count <= most_sections:
            raise FormatError(
                f"its ELF section table is missing, damaged or past {most_sections:,} sections"
            )
        table = take(data, start, count * entry_bytes, "the ELF section table")
        rows = list(layouts.section.iter_unpack(table))
        most_bytes = most_sections * _SECTION_NAME_BYTES
        limits.check(rows[names_index][5], most_bytes, "bytes of section names")
        names = take(data, rows[names_index][4], rows[names_index][5], "the section names")
        named = zip(_names_at(names, (row[0] for row in rows)), rows, strict=True)
        self.sections = [Section(name, *row[1:]) for name, row in named]
        self.stored = [section for section in self.sections if section.kind != NOBITS]
        if sum(section.size for section in self.stored) > len(data):
            raise FormatError("its ELF sections overlap")
        self.loaded = [section for section in self.stored if section.flags & _LOADED_FLAG]
        self._code = [section for section in self.loaded if section.is_code]

    def content(self, section: Section) -> bytes:
        return take(self.data, section.start, section.size, f"section {section.name}")

    def _rows(self, section: Section, layout: struct.Struct) -> list[tuple[int, ...]]:
        if section.size % layout.size:
            raise FormatError(f"section {section.name} ends in the middle of an entry")
        return list(layout.iter_unpack(self.content(section)))

    def symbols(self, kind: int) -> list[Symbol]:
        """The defined symbols in the table of that kind."""
        table = next((section for section in self.sections if section.kind == kind), None)
        if table is None:
            return []
        if table.link >= len(self.sections):
            raise FormatError(f"section {table.name} has no string table")
        limits.check(table.size // self._class.symbol.size, 8 * limits.KERNELS, "symbols")
        names = self.content(self.sections[table.link])
        rows = self._rows(table, self._class.symbol)
        if self.pointer_bytes == 4:
            rows = [(name, info, home, value, size) for name, value, size, info, home in rows]
        defined = [(index, *row) for index, row in enumerate(rows) if row[2]]
        named = zip(_names_at(names, (row[1] for row in defined)), defined, strict=True)
        return [
            Symbol(name, value, size, info & 15 == 2, home, index)
            for name, (index, _, info, home, value, size) in named
        ]

    def relocated_symbols(self, section: Section) -> list[int]:
        """The index of the symbol that each of a section's relocations refers to."""
        rows = self._rows(section, self._class.rel if section.kind == REL else self._class.rela)
        return [row[1] >> (8 if self.pointer_bytes == 4 else 32) for row in rows]

    def pointers(self) -> dict[int, int]:
        """The address that each relative relocation stores, by the address that it patches."""
        relative = _RELATIVE_RELOCATION.get(self.machine)
        pointers: dict[int, int] = {}
        for section in self.loaded:
            if section.kind == RELA:
                rows = self._rows(section, self._class.rela)
                pointers.update({at: addend for at, info, addend in rows if info == relative})
            elif section.kind == REL:
                rows = self._rows(section, self._class.rel)
                pointers.update({at: self._pointer_at(at) for at, info in rows if info == relative})
        return pointers

    @property
    def relocation_bytes(self) -> int:
        uses_rel = any(section.kind == REL for section in self.loaded)
        return (self._class.rel if uses_rel else self._class.rela).size

    def _pointer_at(self, address: int) -> int:
        return integer(self._class.pointer, self.data, self.offset(address), "a pointer")

    def u32_at(self, address: int) -> int:
        return integer(U32, self.data, self.offset(address), "a number")

    def offset(self, address: int) -> int:
        for section in self.loaded:
            if 0 <= address - section.address < section.size:
                return section.start + address - section.address
        raise FormatError(f"address {address:#x} lies in no section")

    def code_section(self, address: int) -> Section | None:
        for section in self._code:
            if 0 <= address - section.address < section.size:
                return section
        return None

    def code_offset(self, address: int, size: int) -> int:
        section = self.code_section(address)
        if section is None or address + size > section.address + section.size:
            raise FormatError(f"the function at {address:#x} lies outside the code")
        return section.start + address - section.address

    @property
    def code_bytes(self) -> int:
        return sum(section.size for section in self._code)
