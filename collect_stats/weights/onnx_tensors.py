"""The tensors of an ONNX model: its initializers and constants, in the file or beside it."""

import functools
import math
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.model.weights import is_made_up
from collect_stats.read.binary.window import Source, Window
from collect_stats.weights.onnx import load_model
from collect_stats.weights.onnx_skeleton import PLACE_KEY
from collect_stats.weights.source_tensor import (
    PACKED_BITS,
    Quantisation,
    SourceTensor,
    WeightSource,
    floats_of,
    numbered,
    numpy_type,
    reopening_window,
    unpacked,
)

_TYPES = {
    **{"FLOAT": "f32", "FLOAT16": "f16", "BFLOAT16": "bf16", "DOUBLE": "f64", "BOOL": "i1"},
    **{f"INT{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"UINT{bits}": f"ui{bits}" for bits in (4, 8, 16, 32, 64)},
}
_SCOPES = "pkg.torch.onnx.name_scopes"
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


# A value's graph, by its number, and its name there. Sibling subgraphs may use the same names.
_Value = tuple[int, str]


class _Use(NamedTuple):
    """A node, with the values that its names stand for."""

    node: onnx.NodeProto
    inputs: list[_Value]
    outputs: list[_Value]


def read_tensors(path: str) -> WeightSource:
    model = load_model(path)
    window_of = functools.cache(reopening_window)
    with naming(path):
        protos, uses = _contents(model)
        users = {value: use for use in reversed(uses) for value in use.inputs}
        tensors = {
            value: SourceTensor(
                name := _text(value[1]),
                _type_of(proto),
                tuple(proto.dims),
                _data(proto, path, window_of),
                _user_of(value, users) if is_made_up(name) else None,
            )
            for value, proto in protos.items()
        }
        tensors.update([pair for use in uses for pair in _quantised(use, tensors)])
        return WeightSource(numbered(tensors.values()), is_model=True)


def _text(name: str | bytes) -> str:
    """A name as text. Protobuf gives bytes for a string that is not UTF-8."""
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from attribute.graphs
        if attribute.HasField("g"):
            yield attribute.g


def _contents(model: onnx.ModelProto) -> tuple[dict[_Value, onnx.TensorProto], list[_Use]]:
    """The tensors and the nodes of every graph and function."""
    tensors: dict[_Value, onnx.TensorProto] = {}
    uses = []
    graphs: list[tuple[Any, ChainMap[str, int]]]
    graphs = [(each, ChainMap()) for each in (model.graph, *model.functions)]
    for number, (graph, around) in enumerate(graphs):  # It grows meanwhile.
        own = {each.name: each for each in getattr(graph, "initializer", ())}
        constants = (node for node in graph.node if node.op_type == "Constant" and node.output)
        own |= {
            n.output[0]: each.t for n in constants for each in n.attribute if each.HasField("t")
        }
        tensors |= {(number, name): tensor for name, tensor in own.items()}
        names = [*own, *(name for node in graph.node for name in node.output)]
        scope = around.new_child(dict.fromkeys(names, number))
        for node in graph.node:
            inputs = [(scope.get(name, number), name) for name in node.input]
            uses.append(_Use(node, inputs, [(number, name) for name in node.output]))
            graphs += [(each, scope) for each in _subgraphs(node)]
    return tensors, uses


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
    for entry in tensor.external_data:
        if entry.key == PLACE_KEY and (
            place := re.fullmatch(r"(\d{1,10}) (\d{1,10})", _text(entry.value))
        ):
            return window_of(path).within(int(place[1]), int(place[2]))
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


def _user_of(value: _Value, users: Mapping[_Value, _Use]) -> str | None:
    if (use := users.get(value)) is None:
        return None
    for _ in range(_MOST_PREPARING_NODES):
        if use.node.op_type in _PREPARING and use.outputs and use.outputs[0] in users:
            use = users[use.outputs[0]]
    node = use.node
    # PyTorch lists the layers from the model inwards, and then the operation.
    scopes = "".join(_text(each.value) for each in node.metadata_props if each.key == _SCOPES)
    if layer := "".join(re.findall(r"'([^']*)'", scopes)[-2:-1]):
        return f"{layer}/{_text(node.op_type)}"
    return _text(node.name) or " ".join(map(_text, [node.op_type, *node.output[:1]]))


def _numbers(tensor: SourceTensor | None) -> NDArray[Any] | None:
    """The values of a scale or a zero point."""
    if tensor is None or tensor.type not in _TYPES.values() or not len(tensor.data):
        return None
    count, kind = math.prod(tensor.shape), numpy_type(tensor.type)
    values = np.frombuffer(tensor.data[:], kind, len(tensor.data) // kind.itemsize)
    if tensor.type in PACKED_BITS:
        values = unpacked(values, tensor.type)[:count]
    elif tensor.type == "bf16":
        values = floats_of(tensor, 0, count)
    return values.reshape(tensor.shape) if len(values) == count else None


def _quantised(
    use: _Use, tensors: Mapping[_Value, SourceTensor]
) -> Iterator[tuple[_Value, SourceTensor]]:
    """The tensors whose quantisation a node tells, with that."""
    inputs: dict[int | None, SourceTensor | None] = dict(enumerate(map(tensors.get, use.inputs)))
    if use.node.op_type == "MatMulNBits" and (packed := inputs.get(1)):
        yield (
            use.inputs[1],
            _in_blocks(use.node, packed, _numbers(inputs.get(2)), _numbers(inputs.get(3))),
        )
    for place, scale_place, zero_place in _QUANTISED_INPUTS.get(use.node.op_type, ()):
        if (tensor := inputs.get(place)) and (rank := len(tensor.shape)):
            zero, scale = _numbers(inputs.get(zero_place)), _numbers(inputs.get(scale_place))
            axis, block = _axis_and_block(use.node, is_first_operand=place == 0)
            zero = np.zeros(1, np.int8) if zero is None else zero
            quantisation = Quantisation(zero, scale, axis % rank, block)
            yield use.inputs[place], tensor._replace(quantisation=quantisation)


def _in_blocks(
    node: onnx.NodeProto,
    packed: SourceTensor,
    scale: NDArray[Any] | None,
    zero: NDArray[Any] | None,
) -> SourceTensor:
    """The matrix that the bytes of a MatMulNBits pack, with a scale for each block of a row."""
    attributes = {each.name: each.i for each in node.attribute}
    bits, rows, block = (attributes.get(name, 0) for name in ("bits", "N", "block_size"))
    bits = bits or 4
    if scale is None or bits not in (2, 4, 8) or min(rows, block) < 1 or scale.size % rows:
        return packed
    scale = scale.reshape(rows, -1)
    if zero is None:
        zero = np.array([1 << bits - 1], np.uint8)
    elif zero.size % rows:
        return packed
    elif (zero := zero.reshape(rows, -1)).dtype == np.uint8 and bits < 8:
        zero = unpacked(zero, f"ui{bits}")[:, : scale.shape[1]]
    shape = (rows, scale.shape[1] * block)
    if math.prod(shape) * bits != 8 * len(packed.data):
        return packed
    quantisation = Quantisation(zero, scale, 1, block)
    return packed._replace(type=f"ui{bits}", shape=shape, quantisation=quantisation)


def _axis_and_block(node: onnx.NodeProto, *, is_first_operand: bool) -> tuple[int, int]:
    if "Conv" in node.op_type:
        return 0, 0
    if "MatMul" in node.op_type:
        return -2 if is_first_operand else -1, 0
    attributes = {each.name: each.i for each in node.attribute}
    return attributes.get("axis", 1), max(attributes.get("block_size", 0), 0)
