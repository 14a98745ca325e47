"""What every executable format provides, and the helpers that several of them share."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable
from collect_stats.model.parts import Kernel, Part, Resources
from collect_stats.read.binary.elf import Elf
from collect_stats.read.binary.window import Source

HEAD_BYTES = 16
QUERY_FUNCTION = "iree_hal_executable_library_query"

_Item = TypeVar("_Item")

_PARTS_BY_PREFIX = (
    ((".debug", ".zdebug"), parts.DEBUG_INFORMATION),
    ((".eh_frame", ".ARM.exidx", ".ARM.extab", ".sframe"), parts.UNWIND_TABLES),
    ((".rodata", ".srodata", ".data.rel.ro"), parts.READ_ONLY_DATA),
    (
        (".rel", ".symtab", ".strtab", ".dynsym", ".dynstr", ".hash", ".gnu.hash"),
        parts.RELOCATIONS_AND_SYMBOLS,
    ),
)


class Code(NamedTuple):
    """A kernel's range in its executable. Two kernels may have the very same range."""

    name: str
    start: int
    size: int
    exact: bool = True


class Layout(msgspec.Struct, frozen=True):
    """An executable taken apart. `sections` has the bytes outside kernels, by name in the tree."""

    kernels: list[Code]
    sections: dict[str, int]
    strippable: Strippable = Strippable()
    variant: str | None = None  # The processor, where the executable itself names it.
    name: str | None = None  # What it calls itself, which is the same in all its variants.
    resources: dict[int, Resources] = {}  # By the start of a kernel's code.
    why_no_resources: str | None = None
    stack_bytes: dict[int, int | None] = {}  # By the start of a kernel's code.


class Format(msgspec.Struct, frozen=True):
    # Magic numbers by offset. One of them must be there before `target` is asked.
    marks: tuple[tuple[int, bytes], ...]
    # The target, or None if this is no such executable after all.
    target: Callable[[Source], str | None]
    take_apart: Callable[[bytes], Layout] | None = None
    # A kernel's code without what differs only because of its name or position.
    anonymise: Callable[[str, bytes], bytes] = lambda name, code: code


def kernel_bytes(kernels: Sequence[Code]) -> int:
    return sum({kernel.start: kernel.size for kernel in kernels}.values())


def executable_part(
    name: str, size: int, target: str, kernels: Iterable[Kernel], sections: Mapping[str, int]
) -> Part:
    """An executable's tree: its kernels, its other sections, and what they leave."""
    leaves = [Part(k.name, k.owned_bytes, (), "kernel", k.target, k.exact) for k in kernels]
    code = parts.sum_of(parts.KERNELS, leaves, "section", target)
    code = msgspec.structs.replace(code, exact=all(leaf.exact for leaf in leaves))
    rest = (Part(s, sections.get(s, 0), (), "section", target) for s in parts.EXECUTABLE_SECTIONS)
    return parts.with_rest(name, size, (code, *rest), "executable", target)


def pick(items: Sequence[_Item], ordinal: int, what: str) -> _Item:
    if ordinal >= len(items):
        raise FormatError(f"it refers to {what} {ordinal} of {len(items)}")
    return items[ordinal]


def section_bytes(image: Elf, kernels: Sequence[Code]) -> dict[str, int]:
    """The file's bytes by their name in the tree, less those of `kernels`."""
    totals = {parts.SHARED_CODE: image.code_bytes - kernel_bytes(kernels)}
    for section in image.stored:
        if not section.is_code and (part := part_of(section.name)):
            totals[part] = totals.get(part, 0) + section.size
    return totals


@functools.lru_cache(maxsize=256)
def part_of(section_name: str) -> str | None:
    found = (part for prefixes, part in _PARTS_BY_PREFIX if section_name.startswith(prefixes))
    return next(found, None)
