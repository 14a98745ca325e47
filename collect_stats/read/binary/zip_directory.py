"""The members of a zip, with the offsets of their data.

`zipfile` does not do: it hides those offsets, and it takes the end record of a nested VMVX
module for the file's own when the file is cut short.
"""

import struct
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import U64, Source, decode_name, integer, take, unpack

MAGIC = b"PK\x03\x04"
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_CENTRAL_HEADER = struct.Struct("<4s6xH8xIIHHH8xI")
_END = struct.Struct("<4s6xHII2x")
_END64_LOCATOR = struct.Struct("<4s4xQ4x")
_END64 = struct.Struct("<4s28xQQQ")
_EXTRA_HEADER = struct.Struct("<HH")
_LONGEST_COMMENT = 0xFFFF
_MOST_PADDING = 256
_IN_ZIP64_FIELD = 0xFFFFFFFF
_DIRECTORY_BYTES_PER_MEMBER = 1024 + limits.NAME_BYTES


class ZipMember(NamedTuple):
    name: str
    start: int
    size: int


def read_members(data: Source) -> list[ZipMember]:
    count, start, size = _find_directory(data)
    limits.check(count, limits.SEGMENTS, "zip members")
    limits.check(size, count * _DIRECTORY_BYTES_PER_MEMBER, "bytes of zip directory")
    directory = take(data, start, size, "the zip directory")
    members, position = [], 0
    for _ in range(count):
        member, position = _read_member(data, directory, position)
        members.append(member)
    if position != size:
        raise FormatError("its zip directory is damaged; rebuild the module")
    end = 0
    for member in [
        *sorted(members, key=lambda member: member.start),
        ZipMember("directory", start, 0),
    ]:
        if member.start < end:
            raise FormatError(f"its zip members overlap at {member.name}; rebuild the module")
        end = member.start + member.size
    return members


def data_start(data: Source, header: int) -> int:
    """Where the data starts of the member whose local header is at `header`."""
    _, name_bytes, extra_bytes = unpack(_LOCAL_HEADER, data, header, "a zip header")
    return int(header + _LOCAL_HEADER.size + name_bytes + extra_bytes)


def end_after(data: Source, members_end: int) -> int:
    """Where a zip ends that other bytes follow, given where its members do."""
    position = members_end + max(data[members_end : members_end + _MOST_PADDING].find(b"PK"), 0)
    while data[position : position + 4] == b"PK\x01\x02":
        lengths = unpack(_CENTRAL_HEADER, data, position, "a zip directory entry")[4:7]
        position += _CENTRAL_HEADER.size + sum(lengths)
    if data[position : position + 4] == b"PK\x06\x06":
        position += _END64.size + _END64_LOCATOR.size
    if data[position : position + 4] != b"PK\x05\x06" or position + _END.size > len(data):
        raise FormatError("is truncated or damaged: the zip has no end record; rebuild it")
    return position + _END.size


def _find_directory(data: Source) -> tuple[int, int, int]:
    """The number of members, and the start and size of their directory."""
    end = len(data) - _END.size
    if end >= 0 and data[end : end + 4] != b"PK\x05\x06":
        tail_start = max(end - _LONGEST_COMMENT, 0)
        found = data[tail_start : end + 4].rfind(b"PK\x05\x06")
        end = tail_start + found if found >= 0 else -1
    if end >= _END64_LOCATOR.size:
        _, count, size, start = unpack(_END, data, end, "the zip end record")
        magic, end64 = unpack(_END64_LOCATOR, data, end - _END64_LOCATOR.size, "the zip end record")
        if magic == b"PK\x06\x07" and end64 + _END64.size + _END64_LOCATOR.size == end:
            end = end64
            _, count, size, start = unpack(_END64, data, end64, "the zip64 end record")
        if start + size == end:
            return count, start, size
    raise FormatError("is truncated: the zip has no end record; rebuild it or copy it again")


def _read_member(data: Source, directory: bytes, position: int) -> tuple[ZipMember, int]:
    magic, method, stored, size, name_bytes, extra_bytes, comment_bytes, header = unpack(
        _CENTRAL_HEADER, directory, position, "a zip directory entry"
    )
    if magic != b"PK\x01\x02":
        raise FormatError("its zip directory is damaged; rebuild the module")
    position += _CENTRAL_HEADER.size
    name = decode_name(take(directory, position, name_bytes, "a zip member's name"))
    if method != 0:
        raise FormatError(
            f"is a compressed zip ({name} is packed), which iree-compile never writes and IREE "
            "cannot load; give the file as it was compiled, or unpack it if it holds modules"
        )
    extra = take(directory, position + name_bytes, extra_bytes, "a zip member's extra field")
    size, stored, header = _widen(extra, [size, stored, header])
    magic, local_name_bytes, local_extra_bytes = unpack(
        _LOCAL_HEADER, data, header, f"the zip header of {name}"
    )
    if magic != MAGIC or size != stored:
        raise FormatError(f"the zip header of {name} is damaged; rebuild the module")
    start = header + _LOCAL_HEADER.size + local_name_bytes + local_extra_bytes
    return ZipMember(name, start, size), position + name_bytes + extra_bytes + comment_bytes


def _widen(extra: bytes, values: list[int]) -> list[int]:
    """Replaces the values that did not fit in 32 bits from the zip64 extra field."""
    position = 0
    while position + _EXTRA_HEADER.size <= len(extra):
        kind, size = _EXTRA_HEADER.unpack_from(extra, position)
        position += _EXTRA_HEADER.size
        if kind == 1:
            for index, value in enumerate(values):
                if value == _IN_ZIP64_FIELD:
                    values[index] = integer(U64, extra, position, "a zip64 size")
                    position += U64.size
            break
        position += size
    return values
