"""Finds weights that were scaled by channel, as folding a batch normalisation does.

Their values are new, so no sum finds them. But within a channel the ratios between elements are
kept: three elements find a place, and then every element is compared.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collect_stats.weights.byte_sums import BLOCK_BYTES, SumFilter
from collect_stats.weights.confirming import TensorCopy
from collect_stats.weights.layouts import Arrangement, StoredElements, families_of
from collect_stats.weights.pools import BlockRow
from collect_stats.weights.source_tensor import (
    FLOAT_TYPES,
    Elements,
    Indices,
    SourceTensor,
    floats_of,
)

F32_BYTES = 4
PER_BLOCK = BLOCK_BYTES // F32_BYTES
# A few roundings to f32. Anything smaller than the second may have lost digits, or become 0.
TOLERANCE, _TINY = 2e-6, 1e-36
_RATIO_BITS_DROPPED = 8
_LEAST_IN_CHANNEL, _LEAST_VALUES, _VALUES_LOOKED_AT = 4, 32, 1 << 12
_TILE_WIDTHS, _MOST_CHANNEL_COUNTS = (1, 2, 4, 8, 16, 32), 26
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that it keeps all keys apart.
_MOST_TRIED = 4
_SAMPLE_PLACES = np.random.default_rng(0).random((2, 24))


class Folded(NamedTuple):
    """A match that was worked out in f32. A weight's `scales` have one number for each channel."""

    tensor: SourceTensor
    size: int
    scales: Elements | None = None
    type: str = "f32"
    is_distinctive: bool = True


def scaled_copies(pools: BlockRow, tensors: Sequence[SourceTensor]) -> list[TensorCopy]:
    """Finds one scaled copy of each tensor that has one, and claims its place."""
    room = pools.largest_gap_bytes() // F32_BYTES
    tensors = [each for each in tensors if math.prod(each.shape) <= room and _may_be_scaled(each)]
    # By the key of two ratios: each tensor's number, and how far into it they lie.
    wanted: dict[int, dict[tuple[int, int], None]] = {}
    keys_of: list[list[tuple[int, int]]] = [list(_probes(tensor)) for tensor in tensors]
    for number, keys in enumerate(keys_of):
        for key, blocks in keys:
            wanted.setdefault(key, {})[number, blocks] = None
    if not wanted:
        return []
    copies, tried = [], set()
    for block, key in _hits(pools, SumFilter(list(wanted)), _distances(tensors)):
        for number, blocks in list(itertools.islice(wanted[key], _MOST_TRIED)):
            if (number, start := block - blocks) not in tried and (gap := pools.gap_at(start)):
                tried.add((number, start))
                if copy := _copy_at(pools, start, gap.end, tensors[number]):
                    pools.claim(start, copy.size)
                    copies.append(copy)
                    for own, own_blocks in keys_of[number]:
                        wanted[own].pop((number, own_blocks), None)
    return copies


def _may_be_scaled(tensor: SourceTensor) -> bool:
    """Whether it is a matrix or a filter, with values too varied for a mask's."""
    if tensor.type not in FLOAT_TYPES or len(tensor.axes) < 2:
        return False
    first = floats_of(tensor, 0, _VALUES_LOOKED_AT)
    middle = floats_of(tensor, math.prod(tensor.shape) // 2, _VALUES_LOOKED_AT)
    return len(np.unique(np.concatenate([first, middle]))) >= _LEAST_VALUES


def _values_at(tensor: SourceTensor, indices: Indices) -> Elements:
    return np.concatenate([floats_of(tensor, index, 1) for index in indices.tolist()])


def _keys(first: Elements, second: Elements) -> Elements:
    """A number for each pair of ratios, which their last digits do not change."""
    with np.errstate(all="ignore"):
        high, low = (r.astype("<f4").view("<u4") >> _RATIO_BITS_DROPPED for r in (first, second))
    return np.asarray((high.astype(np.uint64) << np.uint64(32) | low) * _MIXER)


def _probes(tensor: SourceTensor) -> Iterator[tuple[int, int]]:
    """The keys of three neighbours, and their block: the first along each axis, or later ones.

    The later ones serve a copy in the source's order whose first channel was scaled to nothing.
    """
    shape, count = tensor.axes, math.prod(tensor.shape)
    steps = {1, *(math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape) if size > 2)}
    later = {(count * eighths // 8 // PER_BLOCK, 1) for eighths in (1, 3, 5, 7)}
    for block, step in sorted({(0, step) for step in steps} | later):
        values = _values_at(tensor, block * PER_BLOCK + step * np.arange(3)).astype("f8")
        if np.isfinite(values).all() and len({0, *np.abs(values)}) == 4:
            either = np.array([1 - TOLERANCE, 1 + TOLERANCE])
            first, second = np.meshgrid(*(either * value / values[0] for value in values[1:]))
            yield from ((key, block) for key in set(_keys(first.ravel(), second.ravel()).tolist()))


def _distances(tensors: Sequence[SourceTensor]) -> list[int]:
    """How far apart a channel's neighbours may be stored: by a tile's width, or by all channels."""
    counts: Counter[int] = Counter()
    for tensor in tensors:
        counts.update({tensor.axes[axis]: len(tensor.data) for axis in _channel_axes(tensor.axes)})
    return sorted({*_TILE_WIDTHS, *(n for n, _ in counts.most_common(_MOST_CHANNEL_COUNTS))})


def _channel_axes(shape: tuple[int, ...]) -> list[int]:
    """The first in a filter, the last in a matmul, and the second in a transposed convolution."""
    axes = dict.fromkeys([0, len(shape) - 1, 1])
    return [axis for axis in axes if math.prod(shape) >= _LEAST_IN_CHANNEL * shape[axis]]


def _hits(pools: BlockRow, wanted: SumFilter, distances: list[int]) -> Iterator[tuple[int, int]]:
    """Each block that starts with wanted ratios, and their key."""
    for low, count, data in pools.unclaimed(beyond=(2 * distances[-1] + 1) * F32_BYTES):
        values = np.frombuffer(data, "<f4", len(data) // F32_BYTES)
        for distance in distances:
            third = values[2 * distance :: PER_BLOCK][:count]
            first, second = (values[at::PER_BLOCK][: len(third)] for at in (0, distance))
            with np.errstate(all="ignore"):
                keys = _keys(second / first, third / first)
            found = wanted.positions_in(keys)
            yield from zip((low + found).tolist(), keys[found].tolist(), strict=True)


def _copy_at(pools: BlockRow, start: int, end: int, tensor: SourceTensor) -> TensorCopy | None:
    stored = StoredElements(pools.between(start, end), F32_BYTES, may_hold=False)
    for axis in _channel_axes(tensor.axes):
        for layout in itertools.islice(_likely_layouts(tensor, axis, stored), _MOST_TRIED):
            if (scales := _scales(tensor, axis, layout.restored(stored))) is not None:
                match = Folded(tensor, F32_BYTES * math.prod(tensor.shape), scales)
                return TensorCopy(start, F32_BYTES * layout.elements, "folded", ([match],))
    return None


def _likely_layouts(
    tensor: SourceTensor, axis: int, stored: StoredElements
) -> Iterator[Arrangement]:
    """The layouts in which sample pairs of elements, each of one channel, keep their ratios."""
    shape, count = tensor.axes, math.prod(tensor.shape)
    along = np.array(np.unravel_index((_SAMPLE_PLACES * count).astype(np.int64), shape))
    along[axis, 1] = along[axis, 0]
    pairs = np.ravel_multi_index(tuple(along), shape).T
    values = _values_at(tensor, pairs.ravel()).reshape(-1, 2).astype("f8")
    for family in families_of(shape):
        numbers = family.fitting(count, stored.count)
        for pair, (a, b) in zip(pairs, values, strict=True):
            if len(numbers):
                with np.errstate(all="ignore"):
                    x, y = stored.take(family.places(numbers, pair)).view("<f4").astype("f8").T
                    slack = 2 * TOLERANCE * np.abs(x * b) + _TINY * (abs(a) + abs(b))
                    numbers = numbers[np.abs(x * b - y * a) <= slack]
        yield from family.distinct(numbers, pairs.ravel())


def _by_channel(
    tensor: SourceTensor, axis: int, runs: Iterator[Elements]
) -> Iterator[tuple[Indices, Elements, Elements]]:
    """Some channels, and a row for each of the source's elements and of the copy's."""
    shape, done, left = tensor.axes, 0, np.empty(0, "<f4")
    row = math.prod(shape[1:])
    for run in runs:
        left = np.concatenate([left, run.view("<f4")])  # A layout of merged axes has shorter rows.
        if rows := len(left) // row:
            both = floats_of(tensor, done * row, rows * row), left[: rows * row]
            channels = np.arange(shape[axis]) if axis else np.arange(done, done + rows)
            source, copy = (
                np.moveaxis(each.reshape(rows, *shape[1:]), axis, 0).reshape(len(channels), -1)
                for each in both
            )
            yield channels, source, copy
            done, left = done + rows, left[rows * row :]


def _scales(tensor: SourceTensor, axis: int, runs: Iterator[Elements]) -> Elements | None:
    """Each channel's scale, if these runs are the whole tensor scaled along `axis`."""
    scales = np.full(tensor.axes[axis], np.nan)
    for channels, source, copy in _by_channel(tensor, axis, runs):
        with np.errstate(all="ignore"):
            largest = np.arange(len(source)), np.abs(source).argmax(axis=1)
            ratios = copy[largest].astype("f8") / source[largest]
            is_new = np.isnan(scales[channels]) & np.isfinite(ratios)
            scales[channels[is_new]] = ratios[is_new]
            expected = source * np.nan_to_num(scales[channels]).astype("f4")[:, None]
            if not (np.abs(copy - expected) <= TOLERANCE * np.abs(expected) + _TINY).all():
                return None
    is_telling = 2 * np.count_nonzero(np.nan_to_num(scales)) > len(scales)
    return scales if is_telling else None
