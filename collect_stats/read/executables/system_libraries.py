"""Windows DLLs and macOS dylibs: recognised by their export, and sized whole.

IREE links these with the system's own tools, so they are untested on real files.
"""

import struct

from collect_stats import limits
from collect_stats.read.binary.window import U32, Source, integer, take, unpack
from collect_stats.read.executables.layout import QUERY_FUNCTION, Format

_EXPORT = f"{QUERY_FUNCTION}\0".encode()
_MOST_NAME_BYTES = 64 * limits.MIB

_PE_HEADER = struct.Struct("<4sHH12xH2xH")
_PE_SECTION = struct.Struct("<8xIIII16x")
_PE_TARGETS = {0x8664: "x86_64", 0x14C: "x86_32", 0xAA64: "aarch64", 0x1C4: "arm32"}
_PE_64_BIT = 0x20B
_PAIR = struct.Struct("<II")

_MACH_O_HEADER = struct.Struct("<4xI8xI12x")
_MACH_O_TARGETS = {0x01000007: "x86_64", 0x0100000C: "aarch64"}
_LC_SYMTAB = 2


def _holds_export(data: Source, start: int, size: int) -> bool:
    return size <= _MOST_NAME_BYTES and _EXPORT in take(data, start, size, "the exported names")


def _dll_target(data: Source) -> str | None:
    header = integer(U32, data, 0x3C, "the PE header's offset")
    magic, machine, count, optional_bytes, kind = unpack(_PE_HEADER, data, header, "the PE header")
    if magic != b"PE\0\0":
        return None
    optional = header + 24
    exports, size = unpack(_PAIR, data, optional + (112 if kind == _PE_64_BIT else 96), "exports")
    table = take(data, optional + optional_bytes, count * _PE_SECTION.size, "the section table")
    for _, address, stored, start in _PE_SECTION.iter_unpack(table):
        if address <= exports < address + stored:
            found = _holds_export(data, start + exports - address, size)
            return _PE_TARGETS.get(machine, f"pe_machine_{machine}") if found else None
    return None


def _dylib_target(data: Source) -> str | None:
    cpu, count = unpack(_MACH_O_HEADER, data, 0, "the Mach-O header")
    position = _MACH_O_HEADER.size
    for _ in range(min(count, 256)):
        command, size = unpack(_PAIR, data, position, "a load command")
        if command == _LC_SYMTAB:
            found = _holds_export(data, *unpack(_PAIR, data, position + 16, "the symbol table"))
            return _MACH_O_TARGETS.get(cpu, f"mach_o_cpu_{cpu}") if found else None
        position += size
    return None


DLL = Format(((0, b"MZ"),), _dll_target)
DYLIB = Format(((0, b"\xcf\xfa\xed\xfe"),), _dylib_target)
