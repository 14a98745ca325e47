"""The tensors of a TFLite model. Slots are those of its FlatBuffer schema, version 3."""

import mmap
from collections.abc import Iterator
from typing import cast

import numpy as np

from collect_stats.errors import FormatError
from collect_stats.files import naming, open_regular
from collect_stats.model.weights import is_made_up
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.binary.window import Window
from collect_stats.weights.source_tensor import (
    Elements,
    Quantisation,
    SourceTensor,
    WeightSource,
    numbered,
    reopening_window,
)

MAGIC = b"TFL3"
_SUBGRAPHS, _BUFFERS = 2, 4
_TENSORS, _OPERATORS = 0, 3
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTISATION = range(5)
_INPUTS, _OUTPUTS = 1, 2
_DATA, _OFFSET, _SIZE = range(3)
_SCALES, _ZERO_POINTS, _QUANTISED_AXIS = 2, 3, 6
_TYPES = {
    **{0: "f32", 1: "f16", 2: "i32", 3: "ui8", 4: "i64", 6: "i1", 7: "i16", 9: "i8", 10: "f64"},
    **{12: "ui64", 15: "ui32", 16: "ui16", 17: "i4", 18: "bf16"},
}
_MOST_STEPS = 4  # From a tensor through those that only dequantise it.


def read_tensors(path: str) -> WeightSource:
    file = reopening_window(path)
    with (
        naming(path),
        open_regular(path) as opened,
        # Only the pages that describe the tensors are touched.
        mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return WeightSource(tensors_in(cast(bytes, data), file), is_model=True)


def tensors_in(data: bytes, file: Window) -> list[SourceTensor]:
    """A tensor for each buffer. Those that share one go by the first name."""
    model = FlatTable.root(data)
    buffers = dict(enumerate(model.tables(_BUFFERS)))
    graphs = {graph.position: graph for graph in model.tables(_SUBGRAPHS)}.values()
    return numbered([each for graph in graphs for each in _of_graph(graph, buffers, file)])


def _of_graph(
    graph: FlatTable, buffers: dict[int, FlatTable], file: Window
) -> Iterator[SourceTensor]:
    tensors = graph.tables(_TENSORS)
    names = {index: tensor.string(_NAME) for index, tensor in enumerate(tensors)}
    results = {
        operand: result
        for operator in reversed(graph.tables(_OPERATORS))
        for result in operator.numbers(_OUTPUTS)[:1]
        for operand in operator.numbers(_INPUTS)
    }
    for index, tensor in enumerate(tensors):
        if (buffer := buffers.pop(tensor.u32(_BUFFER), None)) is None:
            continue
        start, size = buffer.vector(_DATA)
        if buffer.u64(_OFFSET) > 1:  # Past 2 GiB, the data follows the FlatBuffer.
            start, size = buffer.u64(_OFFSET), buffer.u64(_SIZE)
        if start + size > len(file):
            raise FormatError(f"the data of {names[index]} runs past the end")
        if size:
            kind, shape = tensor.u8(_TYPE), tensor.numbers(_SHAPE)
            yield SourceTensor(
                names[index],
                _TYPES.get(kind, f"type {kind}"),
                shape,
                file.within(start, size),
                _user_of(index, names, results) if is_made_up(names[index]) else None,
                _quantisation(tensor.table(_QUANTISATION), len(shape)),
            )


def _user_of(index: int, names: dict[int, str], results: dict[int, int]) -> str | None:
    """The name of the first result made from a tensor that has one. Operators have no names."""
    for _ in range(_MOST_STEPS):
        index = results.get(index, -1)
        if not is_made_up(name := names.get(index, "")):
            return name.partition(";")[0]  # Fused operations list all their names.
    return None


def _quantisation(table: FlatTable | None, rank: int) -> Quantisation | None:
    if table is None or not rank or not len(scales := _numbers(table, _SCALES, "<f4")):
        return None
    zeros = _numbers(table, _ZERO_POINTS, "<i8")
    axis = table.u32(_QUANTISED_AXIS) % rank
    return Quantisation(zeros if len(zeros) else np.zeros(1, np.int8), scales, axis)


def _numbers(table: FlatTable, slot: int, kind: str) -> Elements:
    start, count = table.vector(slot, step := np.dtype(kind).itemsize)
    return np.frombuffer(table.data[start : start + count * step], kind)
