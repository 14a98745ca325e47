"""The tensors of a model's source, whatever its format."""

import functools
import re

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.model.weights import UNTYPED
from collect_stats.read.binary.window import open_window
from collect_stats.read.parameters import formats
from collect_stats.read.parameters.tensors import require_length
from collect_stats.read.unrecognised import describe
from collect_stats.weights import mlir_tensors
from collect_stats.weights.source_tensor import SourceTensor, reopening_window

_NOUN = "a source of weights (ONNX, safetensors, GGUF, IRPA or MLIR text)"
_MLIR_TEXT = re.compile(rb"\b(?:module|func\.func|util\.(?:func|global)|dense<)|^#\w+ = ", re.M)
# A model starts with its IR version, a small number in the first field.
_ONNX_START = re.compile(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")
_HEAD_BYTES = 1 << 16
_TYPES = {"bool": "i1", **{f"u{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)}}


def read_source(path: str) -> list[SourceTensor]:
    with open_window(path) as data:
        head = data[:_HEAD_BYTES]
        if formats.format_of(data) or path.endswith(formats.SUFFIXES):
            read = _of_parameter_files
        elif head.startswith(b"ML\xefR"):
            raise FormatError(
                "is MLIR bytecode; turn it into text with `iree-opt FILE -o NEW.mlir`"
            )
        elif _ONNX_START.match(head) or path.lower().endswith(".onnx"):
            from collect_stats.weights import onnx_tensors

            read = onnx_tensors.read_tensors
        elif b"\0" not in head and (_MLIR_TEXT.search(head) or path.lower().endswith(".mlir")):
            read = mlir_tensors.read_tensors
        else:
            raise FormatError(describe(data, _NOUN) if head else "is empty")
    tensors = read(path)
    with naming(path):
        limits.check_names([name for each in tensors for name in (each.name, each.node or "")])
    return tensors


def _of_parameter_files(path: str) -> list[SourceTensor]:
    """The tensors of a parameter file's shards. IRPA's are just bytes, without type or shape."""
    window_of = functools.cache(reopening_window)
    tensors = []
    for shard in formats.shards_of(path):
        for each in formats.read_header(shard).tensors:
            if each.splat is None:
                with naming(each.file):
                    require_length(len(window_of(each.file)), each.offset + each.length)
                spelt = (each.element_type or UNTYPED).lower()
                shape = (each.length,) if each.shape is None else each.shape
                data = window_of(each.file).within(each.offset, each.length)
                tensors.append(SourceTensor(each.key, _TYPES.get(spelt, spelt), shape, data))
    return tensors
