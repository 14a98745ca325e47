"""Which part of the size tree each section of an ELF file belongs to."""

import functools
from collections.abc import Sequence

from collect_stats.model import parts
from collect_stats.read.binary.elf import Elf
from collect_stats.read.executables.layout import Code, kernel_bytes

_PARTS_BY_PREFIX = (
    ((".debug", ".zdebug"), parts.DEBUG_INFORMATION),
    ((".eh_frame", ".ARM.exidx", ".ARM.extab", ".sframe"), parts.UNWIND_TABLES),
    ((".rodata", ".srodata", ".data.rel.ro"), parts.READ_ONLY_DATA),
    (
        (".rel", ".symtab", ".strtab", ".dynsym", ".dynstr", ".hash", ".gnu.hash"),
        parts.RELOCATIONS_AND_SYMBOLS,
    ),
)


def section_bytes(image: Elf, kernels: Sequence[Code]) -> dict[str, int]:
    """The file's bytes by their name in the tree, less those of `kernels`."""
    totals = {parts.SHARED_CODE: image.code_bytes - kernel_bytes(kernels)}
    for section in image.data_sections:
        if part := part_of(section.name):
            totals[part] = totals.get(part, 0) + section.size
    return totals


@functools.lru_cache(maxsize=256)
def part_of(section_name: str) -> str | None:
    found = (part for prefixes, part in _PARTS_BY_PREFIX if section_name.startswith(prefixes))
    return next(found, None)
