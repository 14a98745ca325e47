"""The relocatable ELF object of a static library. Only its allocated sections get linked."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.parts import Kernel, Part, sum_of
from collect_stats.model.report import ModuleFacts
from collect_stats.read.artifact_kind import Artifact, ArtifactKind, PlainArtifact
from collect_stats.read.binary import elf
from collect_stats.read.binary.window import Source
from collect_stats.read.executables.cpu_elf import KERNEL_NAME, machine_name
from collect_stats.read.executables.layout import QUERY_FUNCTION, executable_part, part_of
from collect_stats.read.executables.stack_frames import frame_bytes

CONTAINER = "static library"
QUERY_SUFFIX = "_library_query"
_EXPORT_TABLE = re.compile(r"\.rela?\..*_library_query_v0_funcs")


class StaticObject(msgspec.Struct, frozen=True):
    names: tuple[str, ...]  # Of its libraries. Only a linker puts several in one object.
    target: str
    kernels: tuple[Kernel, ...]
    sections: tuple[tuple[str, int], ...]  # By their name in the tree, without the kernels.
    checksum: int  # Of what is allocated.

    @property
    def allocated_bytes(self) -> int:
        code = sum(each.owned_bytes for each in self.kernels)
        return code + sum(size for _, size in self.sections)


def is_static_object(data: Source) -> bool:
    """Whether it is a static library's object, with symbols that can be read."""
    try:
        return elf.is_relocatable(data) and bool(_library_names(_open(data).symbols(elf.SYMTAB)))
    except FormatError:
        return False


def read_object(data: Source) -> StaticObject | None:
    """Takes an object apart, or gives None for a sound one that holds no library."""
    image = _open(data)
    symbols = image.symbols(elf.SYMTAB)
    names = _library_names(symbols)
    if not names or not elf.is_relocatable(data):
        return None
    target = machine_name(data)
    kernels = _kernels(image, symbols, target)
    sections = Counter({parts.SHARED_CODE: image.code_bytes})
    sections[parts.SHARED_CODE] -= sum(kernel.owned_bytes for kernel in kernels)
    if sections[parts.SHARED_CODE] < 0:
        raise FormatError("its kernels are larger than its code")
    checksum = 0
    for section in image.loaded:
        checksum = zlib.crc32(image.content(section), checksum)
        if not section.is_code:
            sections[part_of(section.name) or parts.REST] += section.size
    return StaticObject(names, target, tuple(kernels), tuple(sections.items()), checksum)


def allocated_contents(data: Source) -> Iterator[bytes]:
    image = _open(data)
    return map(image.content, image.loaded)


def as_part(name: str, objects: Sequence[StaticObject]) -> Part:
    """The tree of all that the objects allocate, as one executable."""
    kernels = (kernel for each in objects for kernel in each.kernels)
    sections = sum((Counter(dict(each.sections)) for each in objects), Counter[str]())
    size = sum(each.allocated_bytes for each in objects)
    return executable_part(name, size, objects[0].target, kernels, sections)


def _open(data: Source) -> elf.Elf:
    return elf.Elf(data, most_sections=limits.OBJECT_SECTIONS)


def _library_names(symbols: Sequence[elf.Symbol]) -> tuple[str, ...]:
    return tuple(
        symbol.name.removesuffix(QUERY_SUFFIX)
        for symbol in symbols
        if symbol.is_function
        and symbol.name.endswith(QUERY_SUFFIX)
        and symbol.name != QUERY_FUNCTION
    )


def _kernels(image: elf.Elf, symbols: Sequence[elf.Symbol], target: str) -> list[Kernel]:
    functions = [symbol for symbol in symbols if symbol.is_function and symbol.size]
    exported = _exports(image, symbols, functions)
    if not exported:
        exported = [each for each in functions if KERNEL_NAME.search(each.name)]
        exported = [each for each in exported if not each.name.endswith(QUERY_SUFFIX)]
    limits.check(len(exported), limits.KERNELS, "kernels")
    kernels = []
    owners: dict[tuple[int, int], str] = {}
    for symbol in exported:
        if symbol.section >= len(image.sections) or not image.sections[symbol.section].is_code:
            raise FormatError(f"the kernel {symbol.name} lies outside the code")
        place = (symbol.section, symbol.address)
        is_thumb = image.machine == elf.ARM32 and bool(symbol.address & 1)
        start = image.sections[symbol.section].start + symbol.address - is_thumb
        stack = frame_bytes(image, start, symbol.size, is_thumb=is_thumb)
        kernels.append(
            Kernel(symbol.name, target, symbol.size, True, owners.get(place), stack_bytes=stack)
        )
        owners.setdefault(place, symbol.name)
    return kernels


def _exports(
    image: elf.Elf, symbols: Sequence[elf.Symbol], functions: Sequence[elf.Symbol]
) -> list[elf.Symbol]:
    """What the export table refers to: a function, or the section that holds just that one."""
    by_index = {symbol.index: symbol for symbol in symbols}
    by_section: dict[int, list[elf.Symbol]] = {}
    for function in functions:
        by_section.setdefault(function.section, []).append(function)
    exported = {}
    for table in image.sections:
        if table.kind in (elf.REL, elf.RELA) and _EXPORT_TABLE.fullmatch(table.name):
            for index in image.relocated_symbols(table):
                if (symbol := by_index.get(index)) is None:
                    return []
                meant = [symbol] if symbol.is_function else by_section.get(symbol.section, [])
                if len(meant) != 1:
                    return []
                exported[meant[0].index] = meant[0]
    return list(exported.values())


def _read(data: Source, name: str, path: str) -> list[Artifact]:
    """An object by itself. What it allocates is dispatch, and ships; the linker drops the rest."""
    found = read_object(data)
    if found is None:
        raise FormatError("no longer holds a static library; is it still being written?")
    target, code = found.target, as_part(os.path.basename(path), [found])
    dispatch = sum_of(parts.DISPATCH, [sum_of(target, [code], "target", target)], "component")
    facts = ModuleFacts(
        path, CONTAINER, None, {target: code.bytes}, found.kernels, shipped_bytes=code.bytes
    )
    return [PlainArtifact.of(name, len(data), dispatch, facts)]


KIND = ArtifactKind("a static library's object", (), is_static_object, _read)
