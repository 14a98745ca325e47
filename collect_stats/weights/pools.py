"""A module's pools as one row of blocks, and the gaps in it that no tensor has claimed."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from collect_stats.read.binary.window import Source, narrow
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES, RunningSums, blocks_in

_FIRST_STRIDE, _LONGEST_STRIDE = 256, 1 << 18


class Gap(NamedTuple):
    start: int
    end: int


def strides(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges that cover `start` to `end`, short at first: what is sought is often near."""
    length = _FIRST_STRIDE
    while start < end:
        yield start, min(start + length, end)
        start, length = start + length, min(4 * length, _LONGEST_STRIDE)


class BlockRow:
    def __init__(self, pools: Sequence[Source], advance: Callable[[int], None]) -> None:
        self._pools = pools
        # The first block of each pool, and then the number of all blocks.
        self._firsts = list(accumulate((blocks_in(len(pool)) for pool in pools), initial=0))
        self.sums = RunningSums(pools, advance)
        self.gaps = [Gap(start, end) for start, end in pairwise(self._firsts) if start < end]

    def gap_at(self, block: int) -> Gap | None:
        index = bisect.bisect_right(self.gaps, block, key=lambda gap: gap.start) - 1
        return self.gaps[index] if index >= 0 and block < self.gaps[index].end else None

    def claim(self, start: int, size: int) -> None:
        gap = self.gap_at(start)
        assert gap
        index = bisect.bisect_left(self.gaps, gap)
        rest = (Gap(gap.start, start), Gap(start + blocks_in(size), gap.end))
        self.gaps[index : index + 1] = [each for each in rest if each.start < each.end]

    def largest_gap_bytes(self) -> int:
        return BLOCK_BYTES * max((gap.end - gap.start for gap in self.gaps), default=0)

    def place_of(self, block: int) -> tuple[int, int]:
        """The pool's index, and the offset in it."""
        index = bisect.bisect_right(self._firsts, block) - 1
        return index, (block - self._firsts[index]) * BLOCK_BYTES

    def between(self, start: int, end: int) -> Source:
        """The bytes of these blocks of one pool, whose last block may be short."""
        index, offset = self.place_of(start)
        pool = self._pools[index]
        return narrow(pool, offset, min((end - start) * BLOCK_BYTES, len(pool) - offset))

    def unclaimed(self, beyond: int = 0) -> Iterator[tuple[int, int, bytes]]:
        """The gaps in pieces: a first block, a number of them, and their bytes and some `beyond`.

        What is claimed meanwhile is passed over.
        """
        block = 0
        while True:
            index = bisect.bisect_right(self.gaps, block, key=lambda gap: gap.end)
            if index == len(self.gaps):
                return
            start, end = max(block, self.gaps[index].start), self.gaps[index].end
            block = min(start + CHUNK_BYTES // BLOCK_BYTES, end)
            yield start, block - start, self.between(start, min(block + blocks_in(beyond), end))[:]

    def after_zeros(self, block: int, limit: int) -> int:
        """The first block from there on that holds anything, or `limit`."""
        for low, high in strides(block, limit):
            after = self.sums.between(low + 1, high + 1)
            if len(others := np.flatnonzero(after != self.sums.at(block))):
                return low + int(others[0])
        return limit

    def before_zeros(self, block: int, limit: int) -> int:
        """The first of the blocks of zeros that lead up to there, but none before `limit`."""
        for near, far in strides(0, block - limit):
            before = self.sums.between(block - far, block - near)
            if len(others := np.flatnonzero(before != self.sums.at(block))):
                return block - far + int(others[-1]) + 1
        return limit
