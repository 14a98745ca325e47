"""Whether the sizes of a program's tensors are known before it runs, by its model or module."""

import re
from collections import Counter
from typing import IO, Literal

from collect_stats.errors import FileError
from collect_stats.files import StrPath, naming, open_regular
from collect_stats.read.text import overlapping_pieces

_BYTECODE_MAGIC = b"ML\xefR"
_LONGEST_TYPE = 256
_MOST_MARKS = 100_000
_IN_TENSOR = rb"(?<![\w.])tensor<(?:\d+\s*x\s*)*\Z"
_IN_TORCH_TENSOR = rb"tensor<[\[\d, ]*\Z"

# `unsure` is a sign of dynamic shapes that falls short of proof. No sign either way is None.
Shapes = Literal["static", "dynamic", "unsure"]


def combined(*findings: Shapes | None) -> Shapes | None:
    weightiest_first: tuple[Shapes, ...] = ("dynamic", "unsure", "static")
    return next((shapes for shapes in weightiest_first if shapes in findings), None)


def shapes_of_model(path: StrPath) -> Shapes | None:
    """What a model's text says of its shapes. None for bytecode, and for an unreadable file."""
    try:
        with naming(path), open_regular(path) as file:
            if file.read(len(_BYTECODE_MAGIC)) in (b"", _BYTECODE_MAGIC):
                return None
            file.seek(0)
            return _shapes_in(file)
    except FileError:
        return None


def _shapes_in(file: IO[bytes]) -> Shapes:
    shapes: Shapes = "static"
    seen = Counter[bytes]()
    for text, start in overlapping_pieces(file, _LONGEST_TYPE):
        for mark in (b"?", b"*"):
            position = start - 1
            while seen[mark] <= _MOST_MARKS and (position := text.find(mark, position + 1)) >= 0:
                seen[mark] += 1
                before = text[max(position - _LONGEST_TYPE, 0) : position]
                line = before.replace(b"\r", b"\n").rpartition(b"\n")[2]
                if b"//" not in line:
                    if re.search(_IN_TENSOR, line):
                        return "dynamic"
                    # An importer writes `?` wherever it inferred nothing; the compiler often can.
                    if re.search(_IN_TORCH_TENSOR, line):
                        shapes = "unsure"
    return "unsure" if max(seen.values(), default=0) > _MOST_MARKS else shapes


def _flatbuffer_string(text: bytes) -> bytes:
    return len(text).to_bytes(4, "little") + text + b"\0"


# Only a function that takes a tensor of dynamic shape asks for a dimension.
_ASKS_FOR_A_DIMENSION = _flatbuffer_string(b"hal.buffer_view.dim")
# A number that was computed on the device may be a size.
_READS_FROM_THE_DEVICE = _flatbuffer_string(b"hal.buffer.load")
# The value of `iree.abi.declaration`, which modules imported through torch do not have.
_DECLARATION = rb"sync func @[^\0]*"
_DYNAMIC_TENSOR = rb"tensor<(?:\d+x)*[?*]"
_SCALAR_INPUT = rb"%[^:%]*: (?!tensor<|!hal\.fence)"


def shapes_of_module(flatbuffer: bytes) -> Shapes | None:
    declarations = re.findall(_DECLARATION, flatbuffer)
    has_dynamic_tensor = any(re.search(_DYNAMIC_TENSOR, each) for each in declarations)
    if has_dynamic_tensor or _ASKS_FOR_A_DIMENSION in flatbuffer:
        return "dynamic"
    inputs = (declaration.partition(b") -> ")[0] for declaration in declarations)
    has_scalar_input = any(re.search(_SCALAR_INPUT, each) for each in inputs)
    if has_scalar_input or _READS_FROM_THE_DEVICE in flatbuffer:
        return None
    return "static" if declarations else None
