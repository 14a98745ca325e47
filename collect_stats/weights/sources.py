"""The tensors of a model's source, whatever its format."""

import functools
import re
from collections.abc import Callable

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.model.weights import UNTYPED
from collect_stats.read.binary.window import Source, open_window
from collect_stats.read.parameters import formats
from collect_stats.read.parameters.tensors import require_length
from collect_stats.read.unrecognised import describe
from collect_stats.weights import mlir_bytecode, mlir_tensors, pytorch_tensors, tflite_tensors
from collect_stats.weights.source_tensor import SourceTensor, WeightSource, reopening_window

_NOUN = "a source of weights (ONNX, PyTorch, TFLite, safetensors, GGUF, IRPA or MLIR)"
_MLIR_TEXT = re.compile(rb"\b(?:module|func\.func|util\.(?:func|global)|dense<)|^#\w+ = ", re.M)
# A model starts with its IR version, a small number in the first field.
_ONNX_START = re.compile(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")
_HEAD_BYTES = 1 << 16
_TYPES = {"bool": "i1", **{f"u{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)}}


def read_source(path: str) -> WeightSource:
    with open_window(path) as data:
        read = _reader_for(data, path)
    source = read(path)
    with naming(path):
        limits.check_names([name for each in source.tensors for name in (each.name, each.node)])
    return source


def _reader_for(data: Source, path: str) -> Callable[[str], WeightSource]:
    head = data[:_HEAD_BYTES]
    if _is_pytorch(data):
        return pytorch_tensors.read_tensors
    if formats.format_of(data) or path.endswith(formats.SUFFIXES):
        return _of_shards
    if head.startswith(mlir_bytecode.MAGIC):
        return mlir_bytecode.read_tensors
    if head[4:8] == tflite_tensors.MAGIC:
        return tflite_tensors.read_tensors
    if _ONNX_START.match(head) or path.lower().endswith(".onnx"):
        from collect_stats.weights import onnx_tensors

        return onnx_tensors.read_tensors
    if b"\0" not in head and (_MLIR_TEXT.search(head) or path.lower().endswith(".mlir")):
        return mlir_tensors.read_tensors
    raise FormatError(describe(data, _NOUN) if head else "is empty")


def _is_pytorch(data: Source) -> bool:
    return bool(pytorch_tensors.OLD_START.match(data[:32])) or pytorch_tensors.is_pytorch_zip(data)


def _of_shards(path: str) -> WeightSource:
    """The tensors of a file's shards. An index lists PyTorch's in the same way as safetensors."""
    tensors = []
    for shard in formats.shards_of(path):
        with open_window(shard) as data:
            is_pytorch = _is_pytorch(data)
        tensors += pytorch_tensors.read_tensors(shard).tensors if is_pytorch else _of_keys(shard)
    return WeightSource(tensors)


def _of_keys(path: str) -> list[SourceTensor]:
    """The tensors of a parameter file. IRPA's are just bytes, without type or shape."""
    window_of = functools.cache(reopening_window)
    tensors = []
    for each in formats.read_header(path).tensors:
        if each.splat is None:
            with naming(each.file):
                require_length(len(window_of(each.file)), each.offset + each.length)
            spelt = (each.element_type or UNTYPED).lower()
            shape = (each.length,) if each.shape is None else each.shape
            data = window_of(each.file).within(each.offset, each.length)
            tensors.append(SourceTensor(each.key, _TYPES.get(spelt, spelt), shape, data))
    return tensors
