"""The type of an argument, and how MLIR spells a list of them."""

import re
from typing import NamedTuple

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\r\n]*|->|[(<\[{}\]>),]|[^"/\-(<\[{}\]>),]+|.', re.S)
_ELEMENT = r"(?:[su]?i\d{1,2}|b?f\d{1,2}(?:E\dM\d[A-Z]*)?|complex<f\d\d>)"
_TENSOR = re.compile(rf"tensor<((?:(?:\d{{1,18}}|\?)x)*)({_ELEMENT})>")
_TORCH_TENSOR = re.compile(rf"!torch\.v?tensor<\[((?:(?:\d{{1,18}}+|\?),?)*)\],({_ELEMENT})>")
_ON_THE_COMMAND_LINE = {"complex<f32>": "cf64", "complex<f64>": "cf128"}


class ValueType(NamedTuple):
    """An argument's type. As text it is what `--input` takes, with `?` for a dynamic dimension."""

    shape: tuple[int | None, ...] | None  # None for a plain scalar; a None dimension is dynamic.
    element: str
    name: str | None = None  # An ONNX model's.
    dimension_names: tuple[str | None, ...] = ()  # ONNX's symbolic ones, such as batch_size.
    is_storage: bool = False  # Room for a result or for scratch memory, whose content is not read.

    def __str__(self) -> str:
        dimensions = ["?" if size is None else str(size) for size in self.shape or ()]
        text = "x".join([*dimensions, _ON_THE_COMMAND_LINE.get(self.element, self.element)])
        return f"&{text}" if self.is_storage else text


def split_list(text: str) -> tuple[list[str], str] | None:
    """The items up to the bracket that closes a list, and the text after it. None if none does."""
    items: list[list[str]] = [[]]
    depth = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("(", "<", "[", "{"):
            depth += 1
        elif token in (")", ">", "]", "}"):
            depth -= 1
        if depth < 0:
            joined = ["".join(item).strip() for item in items]
            return ([] if joined == [""] else joined), text[match.end() :]
        if token == "," and not depth:
            items.append([])
        elif not token.startswith("//"):
            items[-1].append(token)
    return None


def type_of(argument: str) -> ValueType | None:
    """The type in `%name: type {attributes}`, if it is a scalar, or a tensor of known rank."""
    text = "".join(argument.partition(":")[2].split())
    if tensor := _TENSOR.match(text) or _TORCH_TENSOR.match(text):
        sizes = re.findall(r"\d+|\?", tensor[1])
        return ValueType(tuple(None if size == "?" else int(size) for size in sizes), tensor[2])
    scalar = re.match(_ELEMENT, text)
    return ValueType(None, scalar[0]) if scalar else None
