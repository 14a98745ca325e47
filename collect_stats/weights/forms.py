"""The element types that the compiler may store a tensor in, and what one pass over it tells."""

import functools
import math
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from collect_stats.model.weights import UNTYPED
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES, MODULUS, byte_sum
from collect_stats.weights.source_tensor import (
    PACKED_BITS,
    Elements,
    Indices,
    SourceTensor,
    nearest_bf16,
    numpy_type,
    unpacked,
)

# With fewer bytes other than zero, a match would be as likely chance as not.
_LEAST_TELLING_BYTES = 16
_SAMPLES = 256
_VARIED_FROM = 32
_SAMPLE_PLACES = np.random.default_rng(0).random(_SAMPLES)


class Conversion(NamedTuple):
    type: str
    # From a run of the tensor's elements, and the position of the first of them.
    apply: Callable[[Elements, int], Elements]
    spread: int = 1  # How many elements it unpacks from each byte.


class Form(NamedTuple):
    tensor: SourceTensor
    conversion: Conversion
    shape: tuple[int, ...]  # Without its dimensions of 1.
    size: int
    byte_sum: int
    checksum: int  # Of its bytes in order.
    leading_zeros: int
    # The byte sums of the block that it would start with, however it is transposed or tiled.
    first_block_sums: frozenset[int]
    sample_indices: Indices
    sample_values: Elements
    # No other tensor has its elements by chance, as a mask or a table of indices may.
    is_distinctive: bool

    @property
    def type(self) -> str:
        return self.conversion.type

    @property
    def element_bytes(self) -> int:
        return numpy_type(self.conversion.type).itemsize


def size_of(tensor: SourceTensor, conversion: Conversion) -> int:
    count = len(tensor.data) // numpy_type(tensor.type).itemsize
    return count * conversion.spread * numpy_type(conversion.type).itemsize


def _runs_of(tensor: SourceTensor, conversion: Conversion) -> Iterator[tuple[int, Elements]]:
    """The bits of the converted elements in pieces, each with the position of its first."""
    kind, step = numpy_type(tensor.type), CHUNK_BYTES // conversion.spread
    for start in range(0, len(tensor.data), step):
        chunk = tensor.data[start : start + step]
        first = start // kind.itemsize * conversion.spread
        with np.errstate(all="ignore"):
            run = conversion.apply(np.frombuffer(chunk, kind, len(chunk) // kind.itemsize), first)
        yield first, run.view(f"<u{run.itemsize}")


def form_of(
    tensor: SourceTensor, conversion: Conversion, advance: Callable[[int], None]
) -> Form | None:
    """Sums up a converted tensor, or gives None if it is too tiny or uniform to be recognised."""
    size, element_bytes = size_of(tensor, conversion), numpy_type(conversion.type).itemsize
    if size < _LEAST_TELLING_BYTES:
        return None
    count = size // element_bytes
    shape = tuple(each for each in tensor.shape if each != 1)
    if math.prod(shape) != count:
        shape = (count,)
    starts = _first_blocks(shape, BLOCK_BYTES // element_bytes)
    samples = (_SAMPLE_PLACES * count).astype(np.int64)
    kept = np.unique(np.concatenate([*starts, samples]))
    values = np.zeros(len(kept), f"<u{element_bytes}")

    total = checksum = leading_zeros = telling_bytes = 0
    is_uniform = True
    for first, run in _runs_of(tensor, conversion):
        data = run.tobytes()
        total, checksum = total + byte_sum(data), zlib.crc32(data, checksum)
        low, high = np.searchsorted(kept, [first, first + len(run)])
        values[low:high] = run[kept[low:high] - first]
        is_uniform = is_uniform and bool((run == values[0]).all())
        if not telling_bytes:
            leading_zeros += len(data) - len(data.lstrip(b"\0"))
        if telling_bytes < _LEAST_TELLING_BYTES:
            telling_bytes += int(np.count_nonzero(run.view(np.uint8)))
        advance(len(run) * numpy_type(tensor.type).itemsize // conversion.spread)
    if is_uniform or telling_bytes < _LEAST_TELLING_BYTES:
        return None

    def at(indices: Indices) -> Elements:
        return values[np.searchsorted(kept, indices)]

    may_be_indices = tensor.type.startswith(("i", "ui")) and numpy_type(tensor.type).itemsize > 1
    return Form(
        tensor,
        conversion,
        shape,
        size,
        total % MODULUS,
        checksum,
        leading_zeros,
        frozenset(byte_sum(at(start).tobytes()) for start in starts) - {0},
        samples,
        at(samples),
        not may_be_indices and len(np.unique(values)) >= min(_VARIED_FROM, count * 3 // 4),
    )


def _first_blocks(shape: tuple[int, ...], per_block: int) -> list[Indices]:
    """The first elements in order, those along each axis, and each corner of the last two axes."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    blocks = [np.arange(min(per_block, math.prod(shape)))]
    blocks += [np.arange(min(per_block, n)) * step for n, step in zip(shape, strides, strict=True)]
    if len(shape) > 1:
        for rows in (1 << power for power in range(1, per_block.bit_length() - 1)):
            down, across = min(rows, shape[-2]), min(per_block // rows, shape[-1])
            blocks.append(np.add.outer(np.arange(down) * shape[-1], np.arange(across)).ravel())
    return blocks


def ways_to_store(tensor: SourceTensor) -> Iterator[tuple[SourceTensor, Conversion]]:
    """A tensor's conversions, the likeliest first. An untyped one is tried as each type."""
    yield tensor, _unchanged(tensor)
    for typed in _with_each_type(tensor) if tensor.type == UNTYPED else [tensor]:
        if typed is not tensor and typed.type != "bf16":  # Only the width matters, as for f16.
            yield typed, _unchanged(typed)
        for conversion in _conversions_of(typed):
            yield typed, conversion


def _unchanged(tensor: SourceTensor) -> Conversion:
    return Conversion(tensor.type, lambda elements, _: elements)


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
    elif tensor.type in PACKED_BITS:
        yield from _of_packed(tensor)


def _of_packed(tensor: SourceTensor) -> Iterator[Conversion]:
    """Unpacked to bytes, and then in each way in which bytes are stored."""
    spread = 8 // PACKED_BITS[tensor.type]
    if len(tensor.data) * spread != math.prod(tensor.shape):
        return

    def after_unpacking(conversion: Conversion, elements: Elements, first: int) -> Elements:
        return conversion.apply(unpacked(elements, tensor.type), first)

    byte_type = "ui8" if tensor.type.startswith("u") else "i8"
    for each in (*_of_quantised(tensor), _cast(byte_type), _cast("i32"), _cast("f32")):
        yield Conversion(each.type, functools.partial(after_unpacking, each), spread)


def _of_quantised(tensor: SourceTensor) -> Iterator[Conversion]:
    if (quantisation := tensor.quantisation) is not None:
        if quantisation.scale is not None:
            float_type = "f16" if quantisation.scale.dtype == np.float16 else "f32"
            yield Conversion(float_type, functools.partial(_dequantised, tensor, float_type))
        if quantisation.zero.any():
            yield Conversion("i32", functools.partial(_less_zero, tensor))


def _of_integers(tensor: SourceTensor) -> Iterator[Conversion]:
    if tensor.type != "i32":
        yield _cast("i32")
    if len(tensor.data) == math.prod(tensor.shape) * numpy_type(tensor.type).itemsize:
        yield from _of_quantised(tensor)
    if tensor.type == "ui8":  # Some releases make it signed, and move the zero point with it.
        yield Conversion("i8", lambda elements, _: elements ^ 0x80)
        yield Conversion("i32", lambda elements, _: elements.astype("<i4") - 128)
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
    inner, size = math.prod(tensor.shape[axis + 1 :]), tensor.shape[axis]
    rest, inside = np.divmod(np.arange(first, first + count), inner)
    outer, along = np.divmod(rest, size)
    if block and numbers.ndim == len(tensor.shape):
        along = (outer * numbers.shape[axis] + along // block) * inner + inside
    return np.asarray(numbers.take(along, mode="clip"))
