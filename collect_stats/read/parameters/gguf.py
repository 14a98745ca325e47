"""GGUF, versions 1 to 3, in either byte order: metadata, a list of tensors, and the data."""

import math
from typing import Literal

from msgspec.structs import replace

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source, align_up, decode_name
from collect_stats.read.parameters.tensors import Tensor, refused, require_length

# By number: the name, the elements in a block, and its bytes.
_TYPES = {
    0: ("F32", 1, 4),
    1: ("F16", 1, 2),
    2: ("Q4_0", 32, 18),
    3: ("Q4_1", 32, 20),
    6: ("Q5_0", 32, 22),
    7: ("Q5_1", 32, 24),
    8: ("Q8_0", 32, 34),
    9: ("Q8_1", 32, 40),
    10: ("Q2_K", 256, 84),
    11: ("Q3_K", 256, 110),
    12: ("Q4_K", 256, 144),
    13: ("Q5_K", 256, 176),
    14: ("Q6_K", 256, 210),
    15: ("Q8_K", 256, 292),
    16: ("IQ2_XXS", 256, 66),
    17: ("IQ2_XS", 256, 74),
    18: ("IQ3_XXS", 256, 98),
    19: ("IQ1_S", 256, 50),
    20: ("IQ4_NL", 32, 18),
    21: ("IQ3_S", 256, 110),
    22: ("IQ2_S", 256, 82),
    23: ("IQ4_XS", 256, 136),
    24: ("I8", 1, 1),
    25: ("I16", 1, 2),
    26: ("I32", 1, 4),
    27: ("I64", 1, 8),
    28: ("F64", 1, 8),
    29: ("IQ1_M", 256, 56),
    30: ("BF16", 1, 2),
    34: ("TQ1_0", 256, 54),
    35: ("TQ2_0", 256, 66),
    39: ("MXFP4", 32, 17),
    40: ("NVFP4", 64, 36),
    41: ("Q1_0", 128, 18),
    42: ("Q2_0", 64, 18),
}
# IREE has ggml's table of 2023. It ends with I8, I16 and I32, whose numbers went to other types.
_LAST_TYPE_IN_IREE = 18
_ELEMENT_BYTES_IN_IREE = {"IQ2_XXS": 1, "IQ2_XS": 2, "IQ3_XXS": 4}
_SCALAR_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_UINT32, _STRING, _ARRAY = 4, 8, 9
_USUAL_ALIGNMENT = 32
_CHUNK_BYTES = 1 << 16


class _GgufCursor:
    """Reads the header's values, a chunk at a time, since it states no length of its own."""

    def __init__(self, data: Source) -> None:
        self._data, self._chunk, self._chunk_start = data, b"", 0
        self._values = 0
        self.refusals: list[str] = []  # What IREE's parser would stop at.
        self.position = len(b"GGUF")
        raw = self._take(4)
        self.byte_order: Literal["little", "big"] = "big" if raw[:2] == b"\0\0" else "little"
        version = int.from_bytes(raw, self.byte_order)
        if version not in (1, 2, 3):
            raise FormatError(f"is a GGUF file of version {version}; only 1 to 3 are known")
        self._count_bytes = 4 if version == 1 else 8
        if self.byte_order == "big":
            self.refusals.append("is big-endian, and IREE reads only little-endian GGUF")
        if version == 1:
            self.refusals.append("is GGUF of version 1, and IREE reads only 2 and 3")

    def _skip(self, size: int) -> None:
        self.position += size
        require_length(len(self._data), self.position)
        limits.check(self.position, limits.PARAMETER_HEADER_BYTES, "bytes of header")

    def _take(self, size: int) -> bytes:
        start = self.position
        self._skip(size)
        if self.position > self._chunk_start + len(self._chunk):
            self._chunk, self._chunk_start = self._data[start : self.position + _CHUNK_BYTES], start
        return self._chunk[start - self._chunk_start : self.position - self._chunk_start]

    def number(self, size: int) -> int:
        return int.from_bytes(self._take(size), self.byte_order)

    def count(self) -> int:
        return self.number(self._count_bytes)

    def name(self) -> str:
        return decode_name(self._take(self.count()))

    def skip_values(self, kind: int, count: int = 1, depth: int = 0) -> None:
        if kind in _SCALAR_BYTES:
            self._skip(count * _SCALAR_BYTES[kind])
            return
        if kind not in (_STRING, _ARRAY):
            raise FormatError(f"its metadata has a value of the unknown type {kind}")
        self._values += count
        limits.check(self._values, limits.GGUF_VALUES, "strings and arrays of metadata")
        limits.check(depth, limits.TREE_DEPTH, "levels of arrays")
        if kind == _ARRAY and depth and not self.refusals:
            self.refusals.append("has nested arrays in its metadata, which IREE does not read")
        for _ in range(count):
            if kind == _STRING:
                self._skip(self.count())
            else:
                self.skip_values(self.number(4), self.count(), depth + 1)


def read_tensors(data: Source, path: str) -> list[Tensor]:
    cursor = _GgufCursor(data)
    tensor_count, pair_count = cursor.count(), cursor.count()
    limits.check(max(tensor_count, pair_count), limits.KEYS, "keys")
    alignment = _USUAL_ALIGNMENT
    for _ in range(pair_count):
        key, kind = cursor.name(), cursor.number(4)
        if key != "general.alignment":
            cursor.skip_values(kind)
        elif kind != _UINT32 or not (alignment := cursor.number(4)):
            raise FormatError("its general.alignment is not a positive 32-bit number")
    tensors = [_tensor(cursor, path) for _ in range(tensor_count)]
    base = align_up(cursor.position, alignment)
    tensors = [replace(each, offset=base + each.offset) for each in tensors]
    require_length(len(data), max((each.offset + each.length for each in tensors), default=0))
    cursor.refusals += [
        f"has a tensor of the type {each.element_type} ({each.key}), which IREE takes for "
        "integers that run past the end of the file"
        for each in tensors
        if (size := _ELEMENT_BYTES_IN_IREE.get(each.element_type or ""))
        and each.offset + size * math.prod(each.shape or ()) > len(data)
    ]
    return refused(tensors, cursor.refusals)


def _tensor(cursor: _GgufCursor, path: str) -> Tensor:
    """Reads one tensor's entry. Its offset still counts from the start of the data."""
    key, rank = cursor.name(), cursor.number(4)
    limits.check(rank, limits.GGUF_DIMENSIONS, "dimensions")
    shape = tuple(reversed([cursor.count() for _ in range(rank)]))
    kind, offset = cursor.number(4), cursor.number(8)
    if kind not in _TYPES:
        raise FormatError(f"its tensor {key} is of the type {kind}, whose size is not known here")
    element_type, block_elements, block_bytes = _TYPES[kind]
    if kind > _LAST_TYPE_IN_IREE:
        cursor.refusals.append(
            f"has a tensor of the type {element_type} ({key}), which IREE does not read in GGUF"
        )
    blocks, rest = divmod(math.prod(shape), block_elements)
    if rest:
        raise FormatError(f"its tensor {key} is no whole number of {element_type} blocks")
    length = blocks * block_bytes
    return Tensor(key, path, offset, length, element_type, shape, None, cursor.byte_order)
