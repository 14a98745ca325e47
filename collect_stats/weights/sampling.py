"""What the bytes of pools tell without a source: their type, and what else holds them too."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from collect_stats.model.grouping import grouped
from collect_stats.read.binary.window import Source
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES
from collect_stats.weights.module_pools import WeightPool

_STRETCHES, _STRETCH_BYTES = 1000, 256
# The top byte of an f32 between 2^-47 and 2^17, less its sign.
_LEAST_EXPONENT, _MOST_EXPONENT = 0x28, 0x47
_MIXERS = np.random.default_rng(0).integers(1, 1 << 63, BLOCK_BYTES // 8, np.uint64) | np.uint64(1)
_SAMPLED_BELOW = np.uint64(1 << 56)  # One block in 256.
_HEAD_BYTES = 4096


def f32_bytes_in(pools: Sequence[Source]) -> int:
    """About how many bytes are f32, from stretches at even distances."""
    total = sum(map(len, pools))
    step = max(total // _STRETCHES // _STRETCH_BYTES, 1) * _STRETCH_BYTES
    verdicts, passed = [], 0
    for pool in pools:
        starts = range(-passed % step // 4 * 4, len(pool) - _STRETCH_BYTES + 1, step)
        verdicts += [_looks_like_f32(pool[at : at + _STRETCH_BYTES]) for at in starts]
        passed += len(pool)
    return total * sum(verdicts) // max(len(verdicts), 1)


def _looks_like_f32(stretch: bytes) -> bool:
    """Whether every fourth byte is an exponent. In 16-bit floats, every second is like it."""
    words = np.frombuffer(stretch, "u1").reshape(-1, 4)
    tops = words[words.any(axis=1)][:, 1::2] & 0x7F
    second, fourth = ((tops >= _LEAST_EXPONENT) & (tops <= _MOST_EXPONENT)).sum(axis=0)
    return bool(fourth > 0.9 * len(tops) and second < 0.6 * len(tops))


def sampled_blocks(pools: Sequence[Source]) -> frozenset[int]:
    """Digests of some blocks. Content alone picks them, so two modules pick the same ones."""
    picked: set[int] = set()
    for chunk in (chunk for pool in pools for chunk in _chunks(pool)):
        words = np.frombuffer(chunk, np.uint64, len(chunk) // BLOCK_BYTES * len(_MIXERS))
        digests = words.reshape(-1, len(_MIXERS)) @ _MIXERS
        picked.update(digests[digests < _SAMPLED_BELOW].tolist())
    return frozenset(picked - {0})


def equal_pools(pools: Sequence[WeightPool]) -> list[list[WeightPool]]:
    """The groups of pools that hold the same bytes. Only those that start alike are read whole."""
    groups = [list(pools)]
    tests: list[Callable[[Source], Hashable]] = [
        len,
        lambda data: hash(data[:_HEAD_BYTES]),
        _digest,
    ]
    for test in tests:
        split = (grouped((test(each.data), each) for each in group) for group in groups)
        groups = [own for each in split for own in each.values() if len(own) > 1]
    return groups


def _chunks(data: Source) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def _digest(data: Source) -> bytes:
    digest = hashlib.sha256()
    for chunk in _chunks(data):
        digest.update(chunk)
    return digest.digest()
