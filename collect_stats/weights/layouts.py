"""The orders in which a compiler may store a tensor's elements: transposed, tiled, or both.

Each axis is cut into tiles, which makes two of it: number `2k` counts the tiles of axis `k`, and
`2k + 1` the elements in one. A layout is the size of the tiles, and an order of those axes.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collect_stats import limits
from collect_stats.read.binary.window import Source
from collect_stats.weights.byte_sums import CHUNK_BYTES
from collect_stats.weights.source_tensor import Elements, Indices

_MOST_AXES = 5
_TILE_SIDES = (*range(1, 17), 24, 32, 48, 64, 128, 256)
_LONGEST_SPLIT = 256
_MOST_BYTES_HELD = 16 * limits.MIB
_MOST_PASSES = 16  # Over a copy that is too large to hold.
# Of rows and columns: the tiles go across or down, and so do the elements in one.
_TILED_ORDERS = ((0, 2, 1, 3), (0, 2, 3, 1), (2, 0, 1, 3), (2, 0, 3, 1))


class StoredElements:
    """The elements from some place of a file onward, as unsigned numbers."""

    def __init__(self, data: Source, element_bytes: int, *, may_hold: bool = True) -> None:
        self._data = data[:] if may_hold and len(data) <= _MOST_BYTES_HELD else data
        self._kind = np.dtype(f"<u{element_bytes}")
        self.element_bytes, self.count = element_bytes, len(data) // element_bytes

    def take(self, indices: Indices) -> Elements:
        if isinstance(self._data, bytes):
            return np.frombuffer(self._data, self._kind, self.count)[indices]
        step = self.element_bytes
        places, repeats = np.unique(indices.ravel() * step, return_inverse=True)
        data = b"".join(self._data[place : place + step] for place in places.tolist())
        return np.frombuffer(data, self._kind)[repeats].reshape(indices.shape)

    def columns(self, rows: int, width: int, start: int, end: int) -> Elements:
        """Some columns of the matrix that the elements start with."""
        step, found = self.element_bytes, np.empty((rows, end - start), self._kind)
        at_once = max(CHUNK_BYTES // (width * step), 1)
        for low in range(0, rows, at_once):
            high = min(low + at_once, rows)
            data = self._data[(low * width + start) * step : ((high - 1) * width + end) * step]
            shape, strides = (high - low, end - start), (width * step, step)
            found[low:high] = np.ndarray(shape, self._kind, data, strides=strides)
        return found


class Arrangement(NamedTuple):
    """One layout of one shape."""

    shape: tuple[int, ...]
    extents: tuple[int, ...]  # Of the axes that the tiles make.
    order: tuple[int, ...]

    @property
    def elements(self) -> int:
        """How many it stores, with the zeros that fill its tiles."""
        return math.prod(self.extents)

    def restored(self, stored: StoredElements) -> Iterator[Elements]:
        """The tensor that `stored` holds in this layout, in runs of whole rows."""
        stored_shape, lead = [self.extents[axis] for axis in self.order], self.order.index(0)
        outer, inner = math.prod(stored_shape[:lead]), math.prod(stored_shape[lead + 1 :])
        bands, band_bytes = self.extents[0], outer * inner * stored.element_bytes
        per_run = per_pass = max(CHUNK_BYTES // band_bytes, 1)
        if outer > 1:  # A band of tiles is spread over the whole copy.
            per_pass = max(_MOST_BYTES_HELD // band_bytes, -(-bands // _MOST_PASSES))
        filled = [a * b for a, b in zip(self.extents[::2], self.extents[1::2], strict=True)]
        for first in range(0, bands, per_pass):
            stored_shape[lead] = count = min(per_pass, bands - first)
            part = stored.columns(outer, bands * inner, first * inner, (first + count) * inner)
            part = part.reshape(stored_shape).transpose(np.argsort(self.order))
            for band in range(0, count, per_run):
                rows = part[band : band + per_run].reshape(-1, *filled[1:])
                left = self.shape[0] - (first + band) * self.extents[1]
                yield rows[tuple(map(slice, (left, *self.shape[1:])))].ravel()


class Family:
    """Many layouts of one shape, smallest first. Numbers from `fitting` stand for them."""

    def __init__(
        self,
        shape: tuple[int, ...],
        tiles: Sequence[tuple[int, ...]],
        orders: Sequence[tuple[int, ...]],
    ) -> None:
        sides = np.repeat(np.array(tiles, np.int64), len(orders), axis=0)
        extents = np.stack([-(-np.array(shape) // sides), sides], axis=2).reshape(len(sides), -1)
        by_size = np.argsort(extents.prod(axis=1), kind="stable")
        self._shape, self._extents = shape, extents[by_size]
        self._orders = np.tile(np.array(orders), (len(tiles), 1))[by_size]
        self._sizes = self._extents.prod(axis=1)
        stored = np.take_along_axis(self._extents, self._orders, axis=1)
        self._strides = np.empty_like(stored)
        steps = self._sizes[:, None] // stored.cumprod(axis=1)
        np.put_along_axis(self._strides, self._orders, steps, axis=1)

    def fitting(self, least_elements: int, most_elements: int) -> Indices:
        return np.flatnonzero((least_elements <= self._sizes) & (self._sizes <= most_elements))

    def places(self, numbers: Indices, indices: Indices) -> Indices:
        """Where layouts put elements: a row for each layout."""
        extents, strides = self._extents[numbers].T[..., None], self._strides[numbers].T[..., None]
        places = np.zeros((len(numbers), len(indices)), np.int64)
        for axis, along in enumerate(np.unravel_index(indices, self._shape)):
            tile, inside = np.divmod(along, extents[2 * axis + 1])
            places += tile * strides[2 * axis] + inside * strides[2 * axis + 1]
        return places

    def distinct(self, numbers: Indices, indices: Indices) -> Iterator[Arrangement]:
        """Of layouts that put these elements in the same places, the smallest."""
        seen = set()
        for number, places in zip(numbers.tolist(), self.places(numbers, indices), strict=True):
            if (key := places.tobytes()) not in seen:
                seen.add(key)
                extents, order = self._extents[number].tolist(), self._orders[number].tolist()
                yield Arrangement(self._shape, tuple(extents), tuple(order))


def families_of(shape: tuple[int, ...]) -> Iterator[Family]:
    """The layouts of a shape without dimensions of 1, the likeliest first."""
    if len(shape) < 2:
        return
    if len(shape) <= _MOST_AXES:
        yield _transposed(shape)
    merged = [(math.prod(shape[:cut]), math.prod(shape[cut:])) for cut in range(1, len(shape))]
    if len(shape) > 2:
        yield _tiled((math.prod(shape[:-2]), *shape[-2:]))
    yield from map(_tiled, merged)
    yield from map(_split, merged)


def families_of_any_matrix(count: int) -> Iterator[Family]:
    """The layouts of every matrix of that many elements, the squarest first."""
    for side in range(math.isqrt(count), 1, -1):
        if count % side == 0:
            yield from map(_tiled, dict.fromkeys([(side, count // side), (count // side, side)]))


@functools.lru_cache(maxsize=32)
def _transposed(shape: tuple[int, ...]) -> Family:
    axes = range(0, 2 * len(shape), 2)
    orders = [(*order, *(axis + 1 for axis in axes)) for order in itertools.permutations(axes)]
    return Family(shape, [(1,) * len(shape)], orders)


@functools.lru_cache(maxsize=32)
def _tiled(shape: tuple[int, ...]) -> Family:
    """The tilings of a matrix, or of each in a stack."""
    tiles = list(itertools.product(_TILE_SIDES, repeat=2))
    if len(shape) == 2:
        return Family(shape, tiles, _TILED_ORDERS)
    orders = [(0, 1, *(axis + 2 for axis in order)) for order in _TILED_ORDERS]
    return Family(shape, [(1, *each) for each in tiles], orders)


@functools.lru_cache(maxsize=32)
def _split(shape: tuple[int, int]) -> Family:
    """A matrix reshaped and then transposed, as into the heads of an attention layer."""
    sides = [[n for n in range(1, min(size, _LONGEST_SPLIT + 1)) if not size % n] for size in shape]
    return Family(shape, list(itertools.product(*sides)), list(itertools.permutations(range(4))))
