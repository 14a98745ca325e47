"""Decides which tensor, if any, lies in a range whose byte sum is that of some.

A copy counts only if, put back into the source's order, all of it has the tensor's CRC-32.
"""

import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from collect_stats.model.grouping import grouped
from collect_stats.model.weights import StoredAs
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES
from collect_stats.weights.forms import Form
from collect_stats.weights.layouts import (
    Family,
    StoredElements,
    families_of,
    families_of_any_matrix,
)
from collect_stats.weights.pools import BlockRow, Gap
from collect_stats.weights.source_tensor import Elements, SourceTensor

_MOST_LAYOUTS_PROVED = 8
_MOST_STARTS = 8
# Layouts are sifted by this many sample elements, and what is left by the next number of them.
_ROUNDS = (1, 4, 48)
_SAMPLE_FACTORS = np.random.default_rng(0).integers(1, 1 << 63, _ROUNDS[-1], np.uint64) | 1


class Match(Protocol):
    """A tensor, in the element type and the size that a copy of it has."""

    @property
    def tensor(self) -> SourceTensor: ...
    @property
    def type(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def is_distinctive(self) -> bool: ...


class TensorCopy(NamedTuple):
    """A tensor found in a pool. `matches` are all that it may be, in lists that copies share."""

    block: int
    size: int
    stored_as: StoredAs
    matches: tuple[Sequence[Match], ...]


def _checksum(runs: Iterable[bytes | Elements]) -> int:
    checksum = 0
    for run in runs:
        checksum = zlib.crc32(memoryview(run), checksum)  # type: ignore[arg-type]
    return checksum


def _digests(samples: Elements) -> list[int]:
    """A number for each row of sample elements."""
    digests: list[int] = (samples.astype(np.uint64) @ _SAMPLE_FACTORS[: samples.shape[1]]).tolist()
    return digests


class _SameShape:
    """Forms that have the same layouts, and so are all looked for at once."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self._first = forms[0]
        self._by_checksum = grouped((form.checksum, form) for form in forms)
        values = np.stack([equal[0].sample_values for equal in self._by_checksum.values()])
        telling = np.argsort((values == 0).sum(axis=0), kind="stable")[: _ROUNDS[-1]]
        self._indices = self._first.sample_indices[telling]
        self._digests = {count: set(_digests(values[:, telling[:count]])) for count in _ROUNDS}
        self.element_bytes = self._first.element_bytes

    def reordered_in(self, stored: StoredElements, least: int) -> list[tuple[int, list[Form]]]:
        """Those that `stored` starts with, in `least` bytes or more, and the size of each."""
        shape, step = self._first.shape, self.element_bytes
        if stored.count < math.prod(shape):
            return []
        is_known = self._first.tensor.is_shape_known
        for family in families_of(shape) if is_known else families_of_any_matrix(shape[0]):
            if found := list(self._in_family(family, stored, -(-least // step))):
                return found
        return []

    def _in_family(
        self, family: Family, stored: StoredElements, least_elements: int
    ) -> Iterator[tuple[int, list[Form]]]:
        numbers = family.fitting(least_elements, stored.count)
        for count, wanted in self._digests.items():
            if not len(numbers):
                return
            digests = _digests(stored.take(family.places(numbers, self._indices[:count])))
            numbers = numbers[[digest in wanted for digest in digests]]
        proved = set()
        layouts = family.distinct(numbers, self._indices)
        for layout in itertools.islice(layouts, _MOST_LAYOUTS_PROVED):
            checksum = _checksum(layout.restored(stored))
            if checksum in self._by_checksum and checksum not in proved:
                proved.add(checksum)
                yield layout.elements * self.element_bytes, self._by_checksum[checksum]
            if len(proved) == len(self._by_checksum):
                return


class SameSum:
    """The forms with one byte sum. Telling them apart takes no longer where there are many."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self.forms = forms
        self._by_content = grouped(((form.size, form.checksum), form) for form in forms)
        self._spans = dict.fromkeys((f.leading_zeros // BLOCK_BYTES, f.size) for f in forms)
        self._shapes: list[_SameShape] = []
        self._refused: set[tuple[int, int]] = set()

    def confirm(self, pools: BlockRow, gap: Gap, start: int, end: int) -> TensorCopy | None:
        """The copy in these blocks, if any. Its own zeros may reach past `start` and `end`."""
        earliest, first = pools.before_zeros(start, gap.start), pools.after_zeros(start, end)
        end = pools.before_zeros(end, first)
        latest = pools.after_zeros(end, gap.end)
        if (earliest, latest) in self._refused:
            return None
        for zeros, size in self._spans:
            if (block := first - zeros) >= earliest and len(pools.between(block, latest)) >= size:
                room, starts = pools.between(block, latest), range(0, size, CHUNK_BYTES)
                checksum = _checksum(room[at : min(at + CHUNK_BYTES, size)] for at in starts)
                if equal := self._by_content.get((size, checksum)):
                    return TensorCopy(block, size, "verbatim", (equal,))

        last = len(pools.between(end - 1, end)[:].rstrip(b"\0"))
        blocks = [first, earliest, *range(first - 1, max(earliest, first - _MOST_STARTS), -1)]
        for block in dict.fromkeys(blocks):
            room, least = pools.between(block, latest), (end - 1 - block) * BLOCK_BYTES + last
            found = [
                each
                for same in self._by_shape()
                for each in same.reordered_in(StoredElements(room, same.element_bytes), least)
            ]
            if found:
                sizes, matches = zip(*found, strict=True)
                return TensorCopy(block, min(sizes), "reordered", matches)
        self._refused.add((earliest, latest))
        return None

    def _by_shape(self) -> list[_SameShape]:
        if not self._shapes:
            keyed = (((f.shape, f.element_bytes, f.tensor.is_shape_known), f) for f in self.forms)
            self._shapes = [_SameShape(forms) for forms in grouped(keyed).values()]
        return self._shapes
