"""The tensors of an ONNX model: its initializers and constants, in the file or beside it."""

import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.read.binary.window import Source, Window
from collect_stats.weights.onnx import load_model
from collect_stats.weights.source_tensor import Quantisation, SourceTensor, reopening_window

_TYPES = {
    **{"FLOAT": "f32", "FLOAT16": "f16", "BFLOAT16": "bf16", "DOUBLE": "f64", "BOOL": "i1"},
    **{f"INT{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"UINT{bits}": f"ui{bits}" for bits in (4, 8, 16, 32, 64)},
}
# What exporters call a tensor that had no name in the model.
_NAMELESS = re.compile(r"onnx::.*|/.*_output_\d+.*|(?i:_?(?:val|const|constant|initializer)?_*\d+)")
# Nodes that only prepare a weight for the one that uses it.
_PREPARING = frozenset({"DequantizeLinear", "Cast", "Identity", "Transpose", "Reshape"})
_MOST_PREPARING_NODES = 8
# For each operator, the places among its inputs of a tensor, its scale and its zero point.
_QUANTISED_INPUTS: dict[str, list[tuple[int, int | None, int]]] = {
    "DequantizeLinear": [(0, 1, 2)],
    "MatMulInteger": [(0, None, 2), (1, None, 3)],
    "ConvInteger": [(1, None, 3)],
    "QLinearMatMul": [(0, 1, 2), (3, 4, 5)],
    "QLinearConv": [(3, 4, 5)],
}


def read_tensors(path: str) -> list[SourceTensor]:
    model = load_model(path)
    window_of = functools.cache(reopening_window)
    with naming(path):
        nodes = list(_nodes(model))
        protos = dict(_named_tensors(model, nodes))
        data = {name: _data(each, path, window_of) for name, each in protos.items()}
        users: dict[str, onnx.NodeProto] = {}
        for node in reversed(nodes):
            users.update(dict.fromkeys(node.input, node))
        quantisations = dict(_quantisations(nodes, protos, data))
        return [
            SourceTensor(
                _text(name),
                _type_of(proto),
                tuple(proto.dims),
                data[name],
                _user_of(name, users) if _NAMELESS.fullmatch(_text(name)) else None,
                quantisations.get(name),
            )
            for name, proto in protos.items()
        ]


def _text(name: str | bytes) -> str:
    """A name as text. Protobuf gives bytes for a string that is not UTF-8."""
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from attribute.graphs
        if attribute.HasField("g"):
            yield attribute.g


def _nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    lists = [model.graph.node, *(function.node for function in model.functions)]
    while lists:
        for node in lists.pop(0):
            yield node
            lists += [graph.node for graph in _subgraphs(node)]


def _named_tensors(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto]
) -> Iterator[tuple[str, onnx.TensorProto]]:
    for graph in (model.graph, *(graph for node in nodes for graph in _subgraphs(node))):
        yield from ((each.name, each) for each in graph.initializer)
    for node in nodes:
        if node.op_type == "Constant" and node.output:
            yield from ((node.output[0], each.t) for each in node.attribute if each.HasField("t"))


def _type_of(tensor: onnx.TensorProto) -> str:
    if tensor.data_type not in onnx.TensorProto.DataType.values():
        return f"type {tensor.data_type}"
    name: str = onnx.TensorProto.DataType.Name(tensor.data_type)
    return _TYPES.get(name, name.lower())


def _data(tensor: onnx.TensorProto, path: str, window_of: Callable[[str], Window]) -> Source:
    if min(tensor.dims, default=0) < 0:
        raise FormatError(f"the tensor {_text(tensor.name)} has a negative dimension")
    if tensor.data_location == tensor.EXTERNAL:
        return _external_data(tensor, path, window_of)
    if tensor.HasField("raw_data") or tensor.data_type == tensor.STRING:
        return bytes(tensor.raw_data)
    try:
        return bytes(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)).raw_data)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise FormatError(f"the tensor {_text(tensor.name)} is damaged: {error}") from error


def _external_data(
    tensor: onnx.TensorProto, path: str, window_of: Callable[[str], Window]
) -> Source:
    facts = {entry.key: entry.value for entry in tensor.external_data}
    name, location = _text(tensor.name), os.fsdecode(facts.get("location", "")).replace("\\", "/")
    if not location or "\0" in location or os.path.isabs(location) or ".." in location.split("/"):
        raise FormatError(f"the data of {name} is not in a file of the model's folder")
    file = window_of(os.path.join(os.path.dirname(path), location))
    try:
        start = int(facts.get("offset") or 0)
        length = int(facts.get("length") or len(file) - start)
    except ValueError as error:
        raise FormatError(f"the offset or length of {name} is not a number") from error
    if not 0 <= start <= start + length <= len(file):
        raise FormatError(f"the data of {name} runs past the end of {location}")
    return file.within(start, length)


def _user_of(name: str, users: Mapping[str, onnx.NodeProto]) -> str | None:
    if (node := users.get(name)) is None:
        return None
    for _ in range(_MOST_PREPARING_NODES):
        if node.op_type in _PREPARING and node.output and node.output[0] in users:
            node = users[node.output[0]]
    return _text(node.name) or " ".join(map(_text, [node.op_type, *node.output[:1]]))


def _quantisations(
    nodes: Sequence[onnx.NodeProto],
    protos: Mapping[str, onnx.TensorProto],
    data: Mapping[str, Source],
) -> Iterator[tuple[str, Quantisation]]:
    def numbers(name: str) -> NDArray[Any] | None:
        if name not in protos or _type_of(protos[name]) not in _TYPES.values():
            return None
        shape = tuple(protos[name].dims)
        kind = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(protos[name].data_type))
        if not len(data[name]) or len(data[name]) != math.prod(shape) * kind.itemsize:
            return None
        return np.frombuffer(data[name][:], kind).reshape(shape)

    for node in nodes:
        for places in _QUANTISED_INPUTS.get(node.op_type, ()):
            inputs = dict[int | None, str](enumerate(node.input))
            name, scale_name, zero_name = (inputs.get(place, "") for place in places)
            if name in protos and (rank := len(protos[name].dims)):
                zero = numbers(zero_name)
                axis, block = _axis_and_block(node, is_first_operand=places[0] == 0)
                zero = np.zeros(1, np.int8) if zero is None else zero
                yield name, Quantisation(zero, numbers(scale_name), axis % rank, block)


def _axis_and_block(node: onnx.NodeProto, *, is_first_operand: bool) -> tuple[int, int]:
    if "Conv" in node.op_type:
        return 0, 0
    if "MatMul" in node.op_type:
        return -2 if is_first_operand else -1, 0
    attributes = {each.name: each.i for each in node.attribute}
    return attributes.get("axis", 1), max(attributes.get("block_size", 0), 0)
