"""Decides which tensor, if any, lies in a range whose byte sum is that of some."""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from collect_stats.read.binary.window import Source
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES
from collect_stats.weights.forms import Elements, Form, Indices, runs_of
from collect_stats.weights.pools import BlockRow, Gap

_MOST_LAYOUTS_PROVED = 8
_MOST_STARTS = 8

_MOST_AXES = 5
_MOST_BYTES_HELD = 128 << 20
_SAMPLES_TRIED = 48
_TILE_SIDES = (*range(1, 17), 24, 32, 48, 64, 128, 256)
# A row for each tiling: a tile's height and width, and whether tiles, and the elements in one, go
# down the columns. A plain transpose is a tiling too.
_TILINGS = np.array(list(itertools.product(_TILE_SIDES, _TILE_SIDES, (0, 1), (0, 1))), np.int64)


class TensorCopy(NamedTuple):
    """A tensor found in a pool. Several `forms` are tensors that the content cannot tell apart."""

    block: int
    size: int
    in_order: bool
    forms: tuple[Form, ...]


def confirm(
    pools: BlockRow, gap: Gap, start: int, end: int, forms: Sequence[Form]
) -> TensorCopy | None:
    """The copy in these blocks, if any. Its own zeros may reach past `start` and `end`."""
    earliest, first = pools.before_zeros(start, gap.start), pools.after_zeros(start, end)
    end, latest = pools.before_zeros(end, first), pools.after_zeros(end, gap.end)
    by_content: dict[tuple[int, int], list[Form]] = {}
    for form in forms:
        by_content.setdefault((form.size, form.checksum), []).append(form)

    for equal in by_content.values():
        form = equal[0]
        block = first - form.leading_zeros // BLOCK_BYTES
        if block >= earliest and _starts_with(pools.between(block, latest), form):
            return TensorCopy(block, form.size, True, tuple(equal))

    starts = [first, earliest, *range(first - 1, max(earliest, first - _MOST_STARTS), -1)]
    for block in dict.fromkeys(starts):
        room = pools.between(block, latest)
        last = pools.between(end - 1, end)[:].rstrip(b"\0")
        least = (end - 1 - block) * BLOCK_BYTES + len(last)
        has_rivals = len(by_content) > 1
        sizes = {
            content: size
            for content, equal in by_content.items()
            if (size := _reordered_size(equal[0], room, least, has_rivals=has_rivals))
        }
        if sizes:
            found = tuple(form for content in sizes for form in by_content[content])
            return TensorCopy(block, min(sizes.values()), False, found)
    return None


def _starts_with(data: Source, form: Form) -> bool:
    checksum = 0
    for start in range(0, form.size, CHUNK_BYTES):
        checksum = zlib.crc32(data[start : min(start + CHUNK_BYTES, form.size)], checksum)
    return len(data) >= form.size and checksum == form.checksum


def _reordered_size(form: Form, room: Source, least: int, *, has_rivals: bool) -> int | None:
    """The form's size if `room` holds it reordered. `least` reaches to the last byte not zero."""
    if len(room) < form.size:
        return None
    step = form.element_bytes
    stored, least_elements = _PoolElements(room, step), -(-least // step)
    layouts = _likely_layouts(form, stored, least_elements)
    if has_rivals or not form.is_distinctive:
        tried = itertools.islice(layouts, _MOST_LAYOUTS_PROVED)
        return next(
            (step * each.elements for each in tried if stored.holds_whole(form, each)), None
        )
    if layout := next(layouts, None):
        return step * layout.elements
    # An order that is not known here, such as a GPU's swizzle.
    if _starts_like(form, stored) and least_elements <= stored.count:
        return max(form.size, step * least_elements)
    return None


class Arrangement(NamedTuple):
    elements: int  # With the zeros that fill its tiles.
    place: Callable[[Indices], Indices]  # Where it puts each element of the source.


class _PoolElements:
    """The elements from some place of a pool onward."""

    def __init__(self, data: Source, element_bytes: int) -> None:
        self._data, self._step = data, element_bytes
        self.count = len(data) // element_bytes
        self._held = None
        if len(data) <= _MOST_BYTES_HELD:
            self._held = np.frombuffer(data[:], f"<u{element_bytes}", self.count)

    def take(self, indices: Indices) -> Elements:
        if self._held is not None:
            return self._held[indices]
        places, repeats = np.unique(indices * self._step, return_inverse=True)
        data = b"".join(self._data[place : place + self._step] for place in places.tolist())
        return np.frombuffer(data, f"<u{self._step}")[repeats]

    def holds_whole(self, form: Form, layout: Arrangement) -> bool:
        return self._held is not None and all(
            np.array_equal(self._held[layout.place(np.arange(first, first + len(run)))], run)
            for first, run in runs_of(form.tensor, form.conversion)
        )


def _likely_layouts(
    form: Form, stored: _PoolElements, least_elements: int
) -> Iterator[Arrangement]:
    """The layouts that fit and put a sample of elements where they are, smallest first."""
    telling = np.argsort(form.sample_values == 0, kind="stable")[:_SAMPLES_TRIED]
    indices, values = form.sample_indices[telling], form.sample_values[telling]
    if 2 < len(form.shape) <= _MOST_AXES and least_elements <= math.prod(form.shape):
        for order in itertools.permutations(range(len(form.shape))):
            layout = _transposed(form.shape, order)
            if np.array_equal(stored.take(layout.place(indices)), values):
                yield layout
    is_shape_known = form.tensor.is_shape_known
    for matrices in _as_matrices(form.shape) if is_shape_known else _any_matrix(form.shape[0]):
        sizes = _tiled_elements(matrices, _TILINGS)
        tilings = _TILINGS[(least_elements <= sizes) & (sizes <= stored.count)]
        for index, value in zip(indices, values, strict=True):
            if len(tilings):
                tilings = tilings[stored.take(_tiled_place(matrices, tilings, index)) == value]
        for tiling in tilings[np.argsort(_tiled_elements(matrices, tilings), kind="stable")]:
            size = int(_tiled_elements(matrices, tiling))
            yield Arrangement(size, functools.partial(_tiled_place, matrices, tiling))


def _starts_like(form: Form, stored: _PoolElements) -> bool:
    """Whether it starts as any layout of the form does: its first element, then a neighbour."""
    first, second = stored.take(np.arange(2)).tolist()
    return first == form.first_element != 0 and second in form.near_the_first


def _transposed(shape: tuple[int, ...], order: tuple[int, ...]) -> Arrangement:
    def place(indices: Indices) -> Indices:
        along = np.unravel_index(indices, shape)
        moved = [along[axis] for axis in order]
        return np.asarray(np.ravel_multi_index(moved, [shape[axis] for axis in order]), np.int64)

    return Arrangement(math.prod(shape), place)


def _as_matrices(shape: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """The number of matrices, rows and columns: of the last two axes, or of the axes merged."""
    if len(shape) < 2:
        return []
    merged = [(1, math.prod(shape[:cut]), math.prod(shape[cut:])) for cut in range(1, len(shape))]
    return list(dict.fromkeys([(math.prod(shape[:-2]), shape[-2], shape[-1]), *merged]))


def _any_matrix(count: int) -> Iterator[tuple[int, int, int]]:
    """Every shape of that many elements, the squarest first."""
    for side in range(math.isqrt(count), 1, -1):
        if count % side == 0:
            yield from dict.fromkeys([(1, side, count // side), (1, count // side, side)])


def _tiled_elements(matrices: tuple[int, int, int], tilings: Indices) -> Indices:
    (count, rows, columns), (height, width, _, _) = matrices, tilings.T
    sizes: Indices = count * (rows + -rows % height) * (columns + -columns % width)
    return sizes


def _tiled_place(matrices: tuple[int, int, int], tilings: Indices, indices: Indices) -> Indices:
    """Where tilings put elements: for many tilings and one index, or one tiling and many."""
    _, rows, columns = matrices
    height, width, tiles_go_down, elements_go_down = tilings.T
    matrix, row, column = np.unravel_index(indices, matrices)
    tiles_down, tiles_across = -(-rows // height), -(-columns // width)
    (tile_row, y), (tile_column, x) = np.divmod(row, height), np.divmod(column, width)
    tile = np.where(
        tiles_go_down, tile_column * tiles_down + tile_row, tile_row * tiles_across + tile_column
    )
    inside = np.where(elements_go_down, x * height + y, y * width + x)
    places: Indices = (matrix * tiles_down * tiles_across + tile) * height * width + inside
    return places
