"""ROCm executables: HSACO files (AMDGPU ELF), bare or in a FlatBuffer."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION, Resources
from collect_stats.read.binary import elf
from collect_stats.read.binary.window import Source, align_up, take, unpack
from collect_stats.read.executables import gpu
from collect_stats.read.executables.layout import Code, Format, Layout, section_bytes

_recognise_wrapped = gpu.recogniser("rocm")
# The end of `amdhsa.target` in an HSACO's notes, as in amdgcn-amd-amdhsa--gfx90a:xnack-.
_PROCESSOR = re.compile(rb"-amd-amdhsa-\w{0,16}-(gfx[\w:+-]{1,64})")

_NOTE_SECTION = 7
_NOTE_HEADER = struct.Struct("<III")
_OWNER, _METADATA = b"AMDGPU\0", 32

_Amount = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _NotedKernel(msgspec.Struct, rename=lambda name: f".{name}"):
    name: str
    vgpr_count: _Amount | None = None
    vgpr_spill_count: _Amount | None = None
    sgpr_spill_count: _Amount | None = None
    group_segment_fixed_size: _Amount | None = None

    @property
    def spills(self) -> int | None:
        if self.vgpr_spill_count is None or self.sgpr_spill_count is None:
            return None
        return self.vgpr_spill_count + self.sgpr_spill_count


class _Metadata(msgspec.Struct):
    kernels: list[_NotedKernel] = msgspec.field(name="amdhsa.kernels")


def resources_by_kernel(image: elf.Elf) -> dict[str, Resources]:
    """What an HSACO's notes say that kernels need. `shared_bytes` is only the fixed part."""
    found = {}
    for packed in _metadata(image):
        try:
            kernels = msgspec.msgpack.decode(packed, type=_Metadata).kernels
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise FormatError(f"its notes are damaged: {error}") from None
        for each in kernels:
            shared = each.group_segment_fixed_size
            found[each.name] = Resources(each.vgpr_count, each.spills, shared)
    return found


def _metadata(image: elf.Elf) -> Iterator[bytes]:
    sections = [section for section in image.sections if section.kind == _NOTE_SECTION]
    limits.check(sum(each.size for each in sections), limits.HSACO_NOTE_BYTES, "bytes of notes")
    for section in sections:
        notes, position = image.content(section), 0
        while position < len(notes):
            owner_bytes, size, kind = unpack(_NOTE_HEADER, notes, position, "a note")
            position += _NOTE_HEADER.size
            start = position + align_up(owner_bytes, 4)
            if kind == _METADATA and notes[position : position + owner_bytes] == _OWNER:
                yield take(notes, start, size, "a note")
            position = start + align_up(size, 4)


def target(data: Source) -> str | None:
    if data[:4] != elf.MAGIC:
        return _recognise_wrapped(data)
    return "rocm" if elf.machine_of(data) == elf.AMDGPU and elf.Elf(data).sections else None


def _images(data: bytes) -> tuple[list[tuple[int, int]], int, dict[str, int]]:
    """Where the HSACO files lie, and the bytes of debug information around them.

    Some containers also say how much shared memory the runtime asks for at each kernel's launch.
    """
    if data.startswith(elf.MAGIC):
        return [(0, len(data))], 0, {}
    identifier, root = gpu.unwrap(data)
    if identifier == b"ROCM":
        # The image was in slot 2 until the sizes of shared memory took that.
        if not root.has(3):
            return [root.vector(2)], 0, {}
        return [root.vector(3)], 0, dict(zip(root.strings(0), root.numbers(2), strict=False))
    # AMD1 gained a first field, the ISA's name, together with the header.
    first = 1 if identifier == b"AMD1" and gpu.has_header(data) else 0
    exports = root.tables(first)
    debug = gpu.debug_bytes(exports, 4 if identifier == b"AMD1" else 6, root.tables(first + 2))
    at_launch = {each.string(1): each.u32(3) for each in exports if identifier == b"HIP1"}
    return [module.vector(0) for module in root.tables(first + 1)], debug, at_launch


def _resources(image: elf.Elf, at_launch: dict[str, int]) -> dict[str, Resources]:
    """Kernels' resources, with shared memory from launch (older releases) or code (newer ones).

    Without the amount at launch, a fixed 0 thus says nothing, unless another kernel has some.
    """
    noted = resources_by_kernel(image)
    is_fixed = any(each.shared_bytes for each in noted.values())
    resources = {}
    for name, each in noted.items():
        shared = None
        if each.shared_bytes is not None and (is_fixed or name in at_launch):
            shared = each.shared_bytes + at_launch.get(name, 0)
        resources[name] = replace(each, shared_bytes=shared)
    return resources


def take_apart(data: bytes) -> Layout:
    images, debug, at_launch = _images(data)
    kernels: list[Code] = []
    sections = Counter({DEBUG_INFORMATION: debug})
    resources: dict[int, Resources] = {}
    why_no_resources = None
    for start, size in gpu.distinct_spans(data, images):
        image = elf.Elf(data[start : start + size])
        symbols = image.symbols(elf.DYNSYM)
        names = {symbol.name for symbol in symbols}
        found = [
            Code(symbol.name, start + image.code_offset(symbol.address, symbol.size), symbol.size)
            for symbol in symbols
            if symbol.is_function and f"{symbol.name}.kd" in names
        ]
        kernels += sorted(found, key=lambda kernel: kernel.start)
        sections.update(section_bytes(image, found))
        try:
            by_name = _resources(image, at_launch)
            resources |= {each.start: by_name[each.name] for each in found if each.name in by_name}
        except FormatError as error:
            why_no_resources = str(error)
    if not kernels:
        raise FormatError("it has no kernel symbols")
    processor = _PROCESSOR.search(data)
    return Layout(
        kernels,
        dict(sections),
        variant=processor[1].decode() if processor else None,
        resources=resources,
        why_no_resources=why_no_resources,
    )


FORMAT = Format(((0, elf.MAGIC), *gpu.marks(b"ROCM", b"HIP1", b"AMD1")), target, take_apart)
