"""A digest that neither reordering nor padding changes.

Each byte value has a random number, zero has 0, and the digest is their sum. With the running sum
at each block of a pool, the digest of any range of blocks is one subtraction.
"""

import tempfile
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
_PAIRS_AT_ONCE = 1 << 15  # So few that their numbers stay in the processor's cache.
_MOST_BYTES_HELD = 8 << 20


def _of_blocks(data: bytes) -> Sums:
    pairs = np.frombuffer(data + bytes(-len(data) % BLOCK_BYTES), np.uint16)
    starts = range(0, len(pairs), _PAIRS_AT_ONCE)
    pieces = (_OF_PAIR.take(pairs[at : at + _PAIRS_AT_ONCE], mode="clip") for at in starts)
    return np.concatenate([each.reshape(-1, BLOCK_BYTES // 2).sum(axis=1) for each in pieces])


def byte_sum(data: bytes) -> int:
    return int(_of_blocks(data).sum())


def blocks_in(size: int) -> int:
    return -(-size // BLOCK_BYTES)


class RunningSums:
    """The sum before each block of the pools, laid end to end, and the one after the last.

    They take an eighth of the pools' size, so many are kept in a temporary file.
    """

    def __init__(self, pools: Sequence[Source], advance: Callable[[int], None]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_HELD)  # noqa: SIM115
        self.close = self._file.close
        sums = np.zeros(1, np.uint64)
        self._file.write(sums.tobytes())
        for pool in pools:
            for start in range(0, len(pool), CHUNK_BYTES):
                chunk = pool[start : start + CHUNK_BYTES]
                sums = sums[-1] + np.cumsum(_of_blocks(chunk))
                self._file.write(sums.tobytes())
                advance(len(chunk))

    def between(self, start: int, end: int) -> Sums:
        self._file.seek(8 * start)
        return np.frombuffer(self._file.read(8 * (end - start)), np.uint64)

    def at(self, block: int) -> np.uint64:
        return np.uint64(self.between(block, block + 1)[0])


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
