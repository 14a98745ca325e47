"""A digest that neither reordering nor padding changes.

Each byte value has a random number, zero has 0, and the digest is their sum. With the running sum
at each block of a pool, the digest of any range of blocks is one subtraction.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from collect_stats.read.binary.window import Source

# The compiler starts each tensor of a pool at a multiple of this.
BLOCK_BYTES = 64
CHUNK_BYTES = 1 << 20
MODULUS = 1 << 64
Sums = NDArray[np.uint64]

_OF_BYTE = np.random.default_rng(0).integers(1, MODULUS, 256, np.uint64)
_OF_BYTE[0] = 0
_OF_PAIR = np.add.outer(_OF_BYTE, _OF_BYTE).ravel()  # Looking up pairs takes half the time.
_FILTER_BITS = 20


def _of_pairs(data: bytes) -> Sums:
    pairs = np.frombuffer(data + bytes(-len(data) % BLOCK_BYTES), np.uint16)
    return np.asarray(_OF_PAIR.take(pairs), np.uint64)


def byte_sum(data: bytes) -> int:
    return int(_of_pairs(data).sum())


def blocks_in(size: int) -> int:
    return -(-size // BLOCK_BYTES)


def running_sums(pools: Sequence[Source], advance: Callable[[int], None]) -> Sums:
    """The sum before each block of the pools, laid end to end, and the one after the last."""
    sums = np.zeros(1 + sum(blocks_in(len(pool)) for pool in pools), np.uint64)
    done = 1
    for pool in pools:
        for start in range(0, len(pool), CHUNK_BYTES):
            chunk = pool[start : start + CHUNK_BYTES]
            own = _of_pairs(chunk).reshape(-1, BLOCK_BYTES // 2).sum(axis=1)
            sums[done : done + len(own)] = own
            done += len(own)
            advance(len(chunk))
    return np.cumsum(sums, out=sums)


class SumFilter:
    """Finds any of many sums among others, in a time that does not grow with their number."""

    def __init__(self, wanted: Sequence[int] | Sums) -> None:
        self._wanted = np.sort(np.asarray(wanted, np.uint64))
        self._maybe = np.zeros(1 << _FILTER_BITS, bool)
        self._maybe[self._bucket(self._wanted)] = True

    @staticmethod
    def _bucket(sums: Sums) -> NDArray[np.int64]:
        return (sums >> np.uint64(64 - _FILTER_BITS)).view(np.int64)

    def positions_in(self, sums: Sums) -> NDArray[np.intp]:
        likely = np.flatnonzero(self._maybe[self._bucket(sums)])
        nearest = np.searchsorted(self._wanted, sums[likely]).clip(max=len(self._wanted) - 1)
        return np.asarray(likely[self._wanted[nearest] == sums[likely]], np.intp)
