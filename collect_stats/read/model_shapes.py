"""Whether a model's text has tensors whose shape is known only at run time."""

import mmap
import os
import re

from collect_stats.errors import FileError
from collect_stats.files import StrPath, naming, open_regular
from collect_stats.model.shapes import Shapes

_BYTECODE_MAGIC = b"ML\xefR"
_LONGEST_TYPE = 256
_MOST_MARKS = 100_000
_IN_TENSOR = re.compile(rb"(?<![\w.])tensor<(?:\d+\s*x\s*)*\Z")
_IN_TORCH_TENSOR = re.compile(rb"tensor<[\[\d, ]*\Z")


def shapes_of_model(path: StrPath) -> Shapes | None:
    """None for MLIR bytecode, and for a file that cannot be read."""
    try:
        with naming(path), open_regular(path) as file:
            if not os.fstat(file.fileno()).st_size:
                return None
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                return None if text[:4] == _BYTECODE_MAGIC else _shapes_in(text)
    except FileError:
        return None


def _shapes_in(text: mmap.mmap) -> Shapes:
    shapes: Shapes = "static"
    for mark in (b"?", b"*"):
        position, seen = -1, 0
        while (position := text.find(mark, position + 1)) >= 0:
            line = text[max(position - _LONGEST_TYPE, 0) : position].rpartition(b"\n")[2]
            if b"//" not in line:
                if _IN_TENSOR.search(line):
                    return "dynamic"
                # An importer writes `?` wherever it inferred nothing; the compiler often can.
                if _IN_TORCH_TENSOR.search(line):
                    shapes = "unsure"
            if (seen := seen + 1) > _MOST_MARKS:
                return "unsure"
    return shapes
