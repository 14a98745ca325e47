"""What the compiler may turn a tensor's elements into."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from collect_stats.model.weights import UNTYPED
from collect_stats.weights.source_tensor import SourceTensor, nearest_bf16, numpy_type

Elements = NDArray[Any]


class Conversion(NamedTuple):
    type: str
    # From a run of the tensor's elements, and the position of the first of them.
    apply: Callable[[Elements, int], Elements]


def ways_to_store(tensor: SourceTensor) -> Iterator[tuple[SourceTensor, Conversion]]:
    """The likeliest first. A tensor without a type is tried as each that the compiler converts."""
    yield tensor, Conversion(tensor.type, lambda elements, _: elements)
    for typed in _with_each_type(tensor) if tensor.type == UNTYPED else [tensor]:
        for conversion in _conversions_of(typed):
            yield typed, conversion


def _with_each_type(tensor: SourceTensor) -> Iterator[SourceTensor]:
    for element_type in ("f32", "f16", "bf16", "i8", "i64"):
        count, rest = divmod(len(tensor.data), numpy_type(element_type).itemsize)
        if not rest:
            yield tensor._replace(type=element_type, shape=(count,), is_shape_known=False)


def _conversions_of(tensor: SourceTensor) -> Iterator[Conversion]:
    if tensor.type in ("f32", "f64"):
        narrower = "f16" if tensor.type == "f32" else "f32"
        # IREE's own demotion rounds toward zero. A cast in the model rounds to nearest.
        yield Conversion(narrower, functools.partial(_toward_zero, narrower))
        yield _cast(narrower)
    if tensor.type == "f32":
        yield Conversion("bf16", lambda elements, _: (elements.view("<u4") >> 16).astype("<u2"))
        yield Conversion("bf16", lambda elements, _: nearest_bf16(elements))
    elif tensor.type == "f16":
        yield _cast("f32")
    elif tensor.type == "bf16":
        yield Conversion("f32", lambda elements, _: elements.astype("<u4") << 16)
    elif tensor.type in ("i64", "ui64"):
        yield _cast("i32")
    elif tensor.type in ("i8", "ui8", "i16", "ui16", "i32"):
        yield from _of_integers(tensor)


def _of_integers(tensor: SourceTensor) -> Iterator[Conversion]:
    if tensor.type != "i32":
        yield _cast("i32")
    is_whole = len(tensor.data) == math.prod(tensor.shape) * numpy_type(tensor.type).itemsize
    if is_whole and (quantisation := tensor.quantisation) is not None:
        if quantisation.scale is not None:
            float_type = "f16" if quantisation.scale.dtype == np.float16 else "f32"
            yield Conversion(float_type, functools.partial(_dequantised, tensor, float_type))
        if quantisation.zero.any():
            yield Conversion("i32", functools.partial(_less_zero, tensor))
    if tensor.type == "i8":  # MLIR's integers have no sign, and GGUF has only signed ones.
        yield Conversion("i32", lambda elements, _: elements.view("u1").astype("<i4"))
    yield _cast("f32")


def _cast(element_type: str) -> Conversion:
    return Conversion(element_type, lambda elements, _: elements.astype(numpy_type(element_type)))


def _toward_zero(element_type: str, elements: Elements, _: int) -> Elements:
    nearest = elements.astype(numpy_type(element_type))
    bits = nearest.view(f"<u{nearest.itemsize}")
    bits -= np.abs(nearest.astype(elements.dtype)) > np.abs(elements)
    return nearest


def _less_zero(tensor: SourceTensor, elements: Elements, first: int) -> Elements:
    assert tensor.quantisation
    zero = _for_each_element(tensor, tensor.quantisation.zero, first, len(elements))
    return np.asarray(elements.astype("<i4") - zero.astype("<i4"))


def _dequantised(
    tensor: SourceTensor, element_type: str, elements: Elements, first: int
) -> Elements:
    assert tensor.quantisation
    assert tensor.quantisation.scale is not None
    kind = numpy_type(element_type)
    scale = _for_each_element(tensor, tensor.quantisation.scale, first, len(elements))
    return np.asarray(_less_zero(tensor, elements, first).astype(kind) * scale.astype(kind))


def _for_each_element(tensor: SourceTensor, numbers: Elements, first: int, count: int) -> Elements:
    assert tensor.quantisation
    if numbers.size == 1:
        return numbers.reshape(1)
    axis, block = tensor.quantisation.axis, tensor.quantisation.block
    indices = list(np.unravel_index(np.arange(first, first + count), tensor.shape))
    if not block or numbers.ndim != len(tensor.shape):
        return np.asarray(numbers.ravel().take(indices[axis], mode="clip"))
    indices[axis] = indices[axis] // block
    return np.asarray(numbers.take(np.ravel_multi_index(indices, numbers.shape, mode="clip")))
