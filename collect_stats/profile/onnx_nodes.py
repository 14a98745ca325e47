"""Puts ONNX nodes and their layers in place of the lines of imported MLIR, which no user has."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.grouping import grouped
from collect_stats.model.ir_facts import IrFacts, Origin
from collect_stats.profile.layer_names import is_in_pytorch, owner_of, scope_of
from collect_stats.weights.onnx import load_model

if TYPE_CHECKING:
    import onnx

_SCOPES, _STACK_TRACE = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.stack_trace"
_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9}),')


def node_finder(model: StrPath) -> tuple[Callable[[Origin | None], Origin | None], str | None]:
    """What gives an origin as the user knows it, and why that names no nodes, if so."""
    if Path(model).suffix.lower() != ".onnx":
        return lambda origin: origin, None
    try:
        nodes, note = _nodes_by_operator(model), None
    except FileError as error:
        nodes, note = {}, f"No ONNX nodes: {error}."

    def as_node(origin: Origin | None) -> Origin | None:
        if not origin or not origin.rank or not origin.operation:
            return None
        rank, count = origin.rank
        alike = nodes.get(origin.operation.removeprefix("onnx."), [])
        # Converting an old operator set adds nodes, and then ranks say nothing.
        return replace(alike[rank] if len(alike) == count else Origin(), operation=origin.operation)

    return as_node, note


def with_onnx_nodes(facts: IrFacts, model: StrPath) -> IrFacts:
    as_node, note = node_finder(model)
    if note:
        facts = replace(facts, notes=(*facts.notes, note))
    kernels = [replace(each, origins=tuple(map(as_node, each.origins))) for each in facts.kernels]
    pools = []
    for pool in facts.pools:
        own = [replace(each, origin=as_node(each.origin)) for each in pool.constants]
        pools.append(replace(pool, constants=tuple(own)))
    return replace(facts, kernels=tuple(kernels), pools=tuple(pools))


def _nodes_by_operator(model: StrPath) -> dict[str, list[Origin]]:
    """The main graph's nodes, in order."""
    graph = load_model(model).graph
    constants = [("Constant", Origin(node=_text(each.name))) for each in graph.initializer]
    return grouped([*constants, *((node.op_type, _origin_of(node)) for node in graph.node)])


def _origin_of(node: "onnx.NodeProto") -> Origin:
    name = _text(node.name or next(iter(node.output), ""))
    metadata = {each.key: _text(each.value) for each in node.metadata_props}
    # The layers from the model inwards, and then the operation: ['', 'layer3', 'layer3.0', 'add']
    *layers, operation = re.findall(r"'([^']*)'", metadata.get(_SCOPES, "")) or [""]
    layer = layers[-1] if layers else scope_of(name)
    # A convolution into which a batch norm was folded is given the scopes of the batch norm.
    if not layer or "batch_norm" in operation:
        layer = next(filter(None, (owner_of(_text(each)) for each in node.input)), layer)
    frames = _FRAME.findall(metadata.get(_STACK_TRACE, ""))
    path, line = next((each for each in frames[::-1] if not is_in_pytorch(each[0])), (None, None))
    return Origin(path, int(line) if line else None, node=name, layer=layer or None)


def _text(string: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return as_text(os.fsdecode(string))
