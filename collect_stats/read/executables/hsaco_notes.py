"""What an HSACO's notes say that each of its kernels needs of the GPU."""

import struct
from collections.abc import Iterator
from typing import Annotated

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.parts import Resources
from collect_stats.read.binary.elf import Elf
from collect_stats.read.binary.window import align_up, take, unpack

_NOTE_SECTION = 7
_NOTE_HEADER = struct.Struct("<III")
_OWNER, _METADATA = b"AMDGPU\0", 32

_Amount = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _Kernel(msgspec.Struct, rename=lambda name: f".{name}"):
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
    kernels: list[_Kernel] = msgspec.field(name="amdhsa.kernels")


def resources_by_kernel(image: Elf) -> dict[str, Resources]:
    """`shared_bytes` is only the part that is fixed in the code."""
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


def _metadata(image: Elf) -> Iterator[bytes]:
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
