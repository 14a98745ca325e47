"""The members of a static archive, in GNU's form or BSD's."""

import struct
from collections.abc import Iterator

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source, decode_name, narrow, take, unpack

MAGIC = b"!<arch>\n"
_HEADER = struct.Struct("16s32x10s2s")


def members(data: Source) -> Iterator[tuple[str, Source]]:
    position, long_names, count = len(MAGIC), b"", 0
    while position < len(data):
        count += 1
        limits.check(count, limits.SEGMENTS, "archive members")
        name, digits, end_mark = unpack(_HEADER, data, position, "an archive member's header")
        if end_mark != b"`\n" or not digits.strip().isdigit():
            raise FormatError(f"its member at byte {position:,} is damaged; rebuild the archive")
        name, start, size = name.rstrip(), position + _HEADER.size, int(digits)
        if start + size > len(data):
            raise FormatError("is truncated: its last member is cut off; copy it again")
        position = start + size + size % 2
        if name == b"//":
            long_names = data[start : start + size]
            continue
        if name.startswith(b"/") and name[1:].isdigit():
            first = int(name[1:])
            name = long_names[first : first + limits.NAME_BYTES].partition(b"\n")[0]
        elif name.startswith(b"#1/") and name[3:].isdigit():
            length = min(int(name[3:]), size)
            name = take(data, start, length, "a member's name").rstrip(b"\0")
            start, size = start + length, size - length
        yield decode_name(name.removesuffix(b"/")), narrow(data, start, size)
