"""The arguments that a model declares, read without its weights."""

import re
from collections.abc import Iterator
from typing import IO

from collect_stats import limits
from collect_stats.errors import FileError, FormatError
from collect_stats.files import StrPath, naming, open_regular
from collect_stats.read.binary.window import Source, decode_name, narrow, open_window, past_end
from collect_stats.read.text import overlapping_pieces
from collect_stats.runtime.value_types import ValueType, split_list, type_of

Arguments = list[ValueType | None]

_FUNCTION = re.compile(rb'\.func\s+(?:public\s+)?@("(?:[^"\\\n]|\\.)*+"|[\w$.\-]++)\s*\(')
_ESCAPE = re.compile(rb'\\(?:([0-9A-Fa-f]{2})|(["\\]))')

# The numbers of fields in onnx.proto.
_MODEL_GRAPH, _GRAPH_INITIALIZER, _GRAPH_INPUT, _INITIALIZER_NAME = 7, 5, 11, 8
_INPUT_NAME, _INPUT_TYPE, _TYPE_TENSOR, _TENSOR_ELEMENT, _TENSOR_SHAPE = 1, 2, 1, 1, 2
_SHAPE_DIMENSION, _DIMENSION_SIZE, _DIMENSION_NAME = 1, 1, 2
_ONNX_ELEMENTS = {
    **{1: "f32", 2: "ui8", 3: "i8", 4: "ui16", 5: "i16", 6: "i32", 7: "i64", 9: "i1", 10: "f16"},
    **{11: "f64", 12: "ui32", 13: "ui64", 14: "complex<f32>", 15: "complex<f64>", 16: "bf16"},
    **{17: "f8E4M3FN", 18: "f8E4M3FNUZ", 19: "f8E5M2", 20: "f8E5M2FNUZ", 21: "ui4", 22: "i4"},
}
_NUMBER, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # Protobuf's wire types.
_LONGEST_NUMBER = 10


def mlir_arguments(path: StrPath, function: str) -> Arguments | None:
    """A function's arguments in MLIR text. None unless exactly one function has that name."""
    try:
        with naming(path), open_regular(path) as file:
            starts = set(_argument_lists(file, function.encode(errors="replace")))
            if len(starts) != 1:
                return None
            file.seek(starts.pop())
            listed = split_list(file.read(limits.MIB).decode(errors="replace"))
    except FileError:
        return None
    return [type_of(each) for each in listed[0]] if listed else None


def _argument_lists(file: IO[bytes], name: bytes) -> Iterator[int]:
    for text, new in overlapping_pieces(file, limits.NAME_BYTES):
        for match in _FUNCTION.finditer(text):
            if match.end() > new and _unquoted(match[1]) == name:
                before = text[max(match.start() - limits.NAME_BYTES, 0) : match.start()]
                if b"//" not in before.replace(b"\r", b"\n").rpartition(b"\n")[2]:
                    yield file.tell() - len(text) + match.end()


def _unquoted(symbol: bytes) -> bytes:
    if not symbol.startswith(b'"'):
        return symbol
    return _ESCAPE.sub(lambda each: each[2] or bytes([int(each[1], 16)]), symbol[1:-1])


def onnx_arguments(path: StrPath) -> Arguments | None:
    """The inputs of an ONNX model that have no initializer. None if it cannot be read."""
    try:
        with open_window(path) as data:
            return graph_inputs(data)
    except FileError:
        return None


def graph_inputs(model: Source) -> Arguments:
    """Walks the protobuf itself, since the onnx package would load every weight."""
    inputs, initialized = [], set()
    for number, value in _fields(_message(model, _MODEL_GRAPH) or b""):
        if number == _GRAPH_INITIALIZER and not isinstance(value, int):
            initialized.add(_text(value, _INITIALIZER_NAME))
        elif number == _GRAPH_INPUT and not isinstance(value, int):
            inputs.append((_text(value, _INPUT_NAME), value))
    return [_input_type(name, value) for name, value in inputs if name not in initialized]


def _input_type(name: str | None, value: Source) -> ValueType | None:
    tensor = _message(_message(value, _INPUT_TYPE) or b"", _TYPE_TENSOR) or b""
    element = _ONNX_ELEMENTS.get(_integer(tensor, _TENSOR_ELEMENT) or 0)
    shape = _message(tensor, _TENSOR_SHAPE)
    if element is None or shape is None:
        return None
    dimensions = [
        each
        for number, each in _fields(shape)
        if number == _SHAPE_DIMENSION and not isinstance(each, int)
    ]
    sizes = (_integer(each, _DIMENSION_SIZE) for each in dimensions)
    return ValueType(
        tuple(None if size is None or size >> 63 else size for size in sizes),  # -1 is dynamic.
        element,
        name,
        tuple(_text(each, _DIMENSION_NAME) for each in dimensions),
    )


def _message(data: Source, field: int) -> Source | None:
    return next((v for n, v in _fields(data) if n == field and not isinstance(v, int)), None)


def _integer(data: Source, field: int) -> int | None:
    return next((v for n, v in _fields(data) if n == field and isinstance(v, int)), None)


def _text(data: Source, field: int) -> str | None:
    value = _message(data, field)
    return decode_name(value[: limits.NAME_BYTES + 1]) if value else None


def _fields(data: Source) -> Iterator[tuple[int, int | Source]]:
    position = 0
    while position < len(data):
        key, position = _varint(data, position)
        number, kind = divmod(key, 8)
        if not number or kind not in (_NUMBER, _BYTES, *_FIXED_SIZES):
            raise FormatError("is not an ONNX model")
        if kind in _FIXED_SIZES:
            position += _FIXED_SIZES[kind]
            continue
        value, position = _varint(data, position)
        if kind == _NUMBER:
            yield number, value
        elif position + value > len(data):
            raise past_end("a field", position)
        else:
            yield number, narrow(data, position, value)
            position += value


def _varint(data: Source, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + _LONGEST_NUMBER]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise past_end("a number", start)
