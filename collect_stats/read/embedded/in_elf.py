"""Modules in an object file, a shared library or linked firmware."""

import contextlib
from collections.abc import Iterator

from collect_stats.errors import FormatError
from collect_stats.read.binary import elf
from collect_stats.read.binary.window import Source, narrow
from collect_stats.read.embedded.place import Place
from collect_stats.read.embedded.scan import module_spans

# A compiler may repeat an array's value in these, which are not loaded.
_COMPILERS_OWN = (".debug", ".llvmbc", ".llvm.lto", ".gnu.lto", ".gnu.debuglto")
_RELOCATABLE = b"\1\0"


def places(data: Source) -> Iterator[Place]:
    """It goes by the file's bytes, where data that is copied from flash to RAM stands once."""
    spans = list(module_spans(data))
    sections, symbols = _tables(data) if spans else ([], {})
    for start, size in spans:
        section = next((s.name for s in sections if 0 <= start - s.start < s.size), "module")
        if not section.startswith(_COMPILERS_OWN):
            module = size if isinstance(size, FormatError) else narrow(data, start, size)
            yield Place(symbols.get(start, section), module)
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
        sections = [each for each in image.sections if each.kind != elf.NOBITS]
        symbols = image.symbols(elf.SYMTAB) or image.symbols(elf.DYNSYM)
        # The last one stands: an array's own name, rather than a linker's mark at the same place.
        for symbol in sorted(symbols, key=lambda s: (s.size, s.name.endswith("_start"), s.name)):
            is_mark = not symbol.name or symbol.name.startswith(("$", "."))
            if not is_mark and symbol.section < len(image.sections):
                home = image.sections[symbol.section]
                origin = 0 if data[16:18] == _RELOCATABLE else home.address
                if home.kind != elf.NOBITS and 0 <= symbol.address - origin < home.size:
                    names[home.start + symbol.address - origin] = symbol.name
    return sections, names
