"""A bounds-checked reader for FlatBuffer tables. Fields are addressed by vtable slot."""

import functools
import struct

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import U16, U32, U64, decode_name, past_end

_u16, _u32, _i32 = U16.unpack_from, U32.unpack_from, struct.Struct("<i").unpack_from
_U8 = struct.Struct("B")
_MOST_SLOTS = 128


class FlatTable:
    __slots__ = ("_fields", "data", "position")

    def __init__(self, data: bytes, position: int) -> None:
        self.data, self.position = data, position
        try:
            vtable = position - _i32(data, position)[0]
            slots = _u16(data, vtable)[0] // 2 - 2
            if vtable < 0 or not 0 <= slots <= _MOST_SLOTS:
                raise FormatError(f"the FlatBuffer table at byte {position:,} has no valid layout")
            self._fields: tuple[int, ...] = _vtable(slots).unpack_from(data, vtable + 4)
        except struct.error:
            raise past_end("a FlatBuffer table", position) from None

    @classmethod
    def root(cls, data: bytes, start: int = 0) -> "FlatTable":
        return cls(data, _follow(data, start))

    @property
    def slots(self) -> int:
        return len(self._fields)

    def has(self, slot: int) -> bool:
        return slot < len(self._fields) and self._fields[slot] != 0

    def u8(self, slot: int) -> int:
        return self._scalar(slot, _U8)

    def u32(self, slot: int) -> int:
        return self._scalar(slot, U32)

    def u64(self, slot: int) -> int:
        return self._scalar(slot, U64)

    def _scalar(self, slot: int, layout: struct.Struct) -> int:
        if slot >= len(self._fields) or not self._fields[slot]:
            return 0
        try:
            value: int = layout.unpack_from(self.data, self.position + self._fields[slot])[0]
        except struct.error:
            raise past_end("a FlatBuffer field", self.position) from None
        return value

    def target(self, slot: int) -> int:
        """Where the table, vector or string in `slot` lies, or 0 if it is absent."""
        fields = self._fields
        if slot < len(fields) and fields[slot]:
            return _follow(self.data, self.position + fields[slot])
        return 0

    def table(self, slot: int) -> "FlatTable | None":
        position = self.target(slot)
        return FlatTable(self.data, position) if position else None

    def vector(self, slot: int, item_bytes: int = 1) -> tuple[int, int]:
        """The position of the first item, and the number of items."""
        fields, data = self._fields, self.data
        if slot < len(fields) and fields[slot]:
            return _vector(data, _follow(data, self.position + fields[slot]), item_bytes)
        return 0, 0

    def string(self, slot: int) -> str:
        start, size = self.vector(slot)
        return decode_name(self.data[start : start + size])

    def numbers(self, slot: int) -> tuple[int, ...]:
        start, count = self.vector(slot, 4)
        limits.check(count, limits.KERNELS, "entries in a list")
        return struct.unpack_from(f"<{count}I", self.data, start)

    def _targets(self, slot: int) -> list[int]:
        start = self.target(slot) + 4
        return [start + 4 * index + offset for index, offset in enumerate(self.numbers(slot))]

    def tables(self, slot: int) -> "list[FlatTable]":
        return [FlatTable(self.data, position) for position in self._targets(slot)]

    def string_spans(self, slot: int) -> list[tuple[int, int]]:
        return [_vector(self.data, position, 1) for position in self._targets(slot)]

    def strings(self, slot: int) -> list[str]:
        spans = self.string_spans(slot)
        return [decode_name(self.data[start : start + size]) for start, size in spans]


@functools.cache
def _vtable(slots: int) -> struct.Struct:
    return struct.Struct(f"<{slots}H")


def _follow(data: bytes, position: int) -> int:
    try:
        offset: int = _u32(data, position)[0]
    except struct.error:
        raise past_end("a FlatBuffer offset", position) from None
    return position + offset


def _vector(data: bytes, position: int, item_bytes: int) -> tuple[int, int]:
    if position + 4 <= len(data):
        count: int = _u32(data, position)[0]
        if position + 4 + count * item_bytes <= len(data):
            return position + 4, count
    raise past_end("a FlatBuffer vector", position)
