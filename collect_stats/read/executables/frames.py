"""Function sizes from an ELF file's call frame information."""

import struct

from collect_stats.errors import FormatError
from collect_stats.read.binary.elf import Elf, Section
from collect_stats.read.binary.window import take, unpack

_RECORD = struct.Struct("<II")
_DEBUG_FRAME_CIE = 0xFFFFFFFF
_ABSOLUTE_RANGE = {4: struct.Struct("<II"), 8: struct.Struct("<QQ")}
# DWARF's pc-relative pointer encodings of 4 and 8 bytes.
_RELATIVE_RANGE = {0x1B: struct.Struct("<iI"), 0x1C: struct.Struct("<qQ")}


def function_sizes(image: Elf) -> dict[int, int]:
    """The size of each function that has a frame entry, by its address."""
    sizes: dict[int, int] = {}
    for section in image.sections:
        if section.name in (".eh_frame", ".debug_frame"):
            sizes.update(_ranges(image, section))
    return sizes


def _ranges(image: Elf, section: Section) -> dict[int, int]:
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
