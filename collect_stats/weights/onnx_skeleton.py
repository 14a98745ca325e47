"""Takes the large tensors' data out of a serialised ONNX model, so that parsing it is cheap.

The onnx package can only parse a whole file, and holds it three times over meanwhile.
"""

from collections.abc import Iterator

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Window

# A tensor gets this key among its `external_data`, with the start and length of its data.
PLACE_KEY = "collect-stats:place"
# For each message, the fields through which it may hold a tensor.
_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph"},
    "tensor": {},
}
_RAW_DATA, _EXTERNAL_DATA = 9, 13
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_LEAST_BYTES, _LONGEST_HEAD, _MOST_DEPTH = 1 << 14, 20, 100
# A message with more is parsed as it is, which protobuf does much faster.
_MOST_FIELDS = 500_000
DAMAGED = "is not an ONNX model, or is damaged or cut short"


def skeleton_of(file: Window) -> bytes:
    return _message(file, 0, len(file), "model", 0)


def _message(file: Window, start: int, end: int, kind: str, depth: int) -> bytes:
    pieces, copied = [], start
    for count, (number, head, body, stop) in enumerate(_sized_fields(file, start, end)):
        if count > _MOST_FIELDS or depth > _MOST_DEPTH:
            break
        if stop - body < _LEAST_BYTES:
            continue
        if kind == "tensor" and number == _RAW_DATA:
            entry = _field(1, PLACE_KEY.encode()) + _field(2, b"%d %d" % (body, stop - body))
            pieces += [file[copied:head], _field(_EXTERNAL_DATA, entry)]
            copied = stop
        elif inner := _FIELDS[kind].get(number):
            pieces += [
                file[copied:head],
                _field(number, _message(file, body, stop, inner, depth + 1)),
            ]
            copied = stop
    return b"".join([*pieces, file[copied:end]])


def _sized_fields(file: Window, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, its start, the start of any content that has a length, and its end."""
    while position < end:
        head = file[position : min(position + _LONGEST_HEAD, end)]
        tag, used = _varint(head, 0)
        size = 0
        if tag & 7 in _FIXED_BYTES:
            used += _FIXED_BYTES[tag & 7]
        elif tag & 7 == _SIZED:
            size, used = _varint(head, used)
        elif tag & 7 == _VARINT:
            _, used = _varint(head, used)
        else:
            raise FormatError(DAMAGED)
        if (stop := position + used + size) > end:
            raise FormatError(DAMAGED)
        yield tag >> 3, position, position + used, stop
        position = stop


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A number, and the position after it."""
    value = 0
    for index, byte in enumerate(data[start:]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    raise FormatError(DAMAGED)


def _field(number: int, content: bytes) -> bytes:
    head = bytearray()
    for value in (number << 3 | _SIZED, len(content)):
        while value >= 0x80:
            head.append(value & 0x7F | 0x80)
            value >>= 7
        head.append(value)
    return bytes(head) + content
