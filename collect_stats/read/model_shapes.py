"""Whether a model's text has tensors whose shape is known only at run time."""

import re
from collections import Counter
from typing import IO

from collect_stats.errors import FileError
from collect_stats.files import StrPath, naming, open_regular
from collect_stats.model.shapes import Shapes
from collect_stats.read.pieces import overlapping_pieces

_BYTECODE_MAGIC = b"ML\xefR"
_LONGEST_TYPE = 256
_MOST_MARKS = 100_000
_IN_TENSOR = re.compile(rb"(?<![\w.])tensor<(?:\d+\s*x\s*)*\Z")
_IN_TORCH_TENSOR = re.compile(rb"tensor<[\[\d, ]*\Z")


def shapes_of_model(path: StrPath) -> Shapes | None:
    """None for MLIR bytecode, and for a file that cannot be read."""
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
                    if _IN_TENSOR.search(line):
                        return "dynamic"
                    # An importer writes `?` wherever it inferred nothing; the compiler often can.
                    if _IN_TORCH_TENSOR.search(line):
                        shapes = "unsure"
    return "unsure" if max(seen.values(), default=0) > _MOST_MARKS else shapes
