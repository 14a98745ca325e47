"""The two hashes by which ninja's log remembers a command."""

import struct

_MASK = 2**64 - 1
_MURMUR_SEED, _MURMUR_FACTOR = 0xDECAFBADDECAFBAD, 0xC6A4A7935BD1E995
_RAPID_SEED = 0xBDD89AA982704029
_RAPID_SECRETS = (0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9, 0x4B33A62ED433D4A3)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def murmur_hash(command: bytes) -> int:
    """MurmurHash64A with ninja's seed, as in logs v5 and v6."""
    state = _MURMUR_SEED ^ (len(command) * _MURMUR_FACTOR & _MASK)
    words = len(command) // 8
    for word in struct.unpack_from(f"<{words}Q", command):
        word = word * _MURMUR_FACTOR & _MASK
        state = (state ^ (word ^ word >> 47) * _MURMUR_FACTOR) * _MURMUR_FACTOR & _MASK
    if tail := command[8 * words :]:
        state = (state ^ _number(tail)) * _MURMUR_FACTOR & _MASK
    state = (state ^ state >> 47) * _MURMUR_FACTOR & _MASK
    return state ^ state >> 47


def _fold(left: int, right: int) -> int:
    product = left * right
    return product & _MASK ^ product >> 64


def rapid_hash(command: bytes) -> int:
    """The first version of rapidhash, as in log v7."""
    first, second, third = _RAPID_SECRETS
    size = len(command)
    state = _RAPID_SEED ^ _fold(_RAPID_SEED ^ first, second) ^ size
    if size <= 16:
        left, right = _words_of_short(command)
    else:
        done = size - size % 48 if size > 48 else 0
        lane2 = lane3 = state
        for a, b, c, d, e, f in struct.iter_unpack("<6Q", command[:done]):
            state = _fold(a ^ first, b ^ state)
            lane2 = _fold(c ^ second, d ^ lane2)
            lane3 = _fold(e ^ third, f ^ lane3)
        state ^= lane2 ^ lane3
        if size - done > 16:
            a, b = struct.unpack_from("<2Q", command, done)
            state = _fold(a ^ third, b ^ state ^ second)
        if size - done > 32:
            a, b = struct.unpack_from("<2Q", command, done + 16)
            state = _fold(a ^ third, b ^ state)
        left, right = struct.unpack("<2Q", command[-16:])
    product = (left ^ second) * (right ^ state)
    return _fold(product & _MASK ^ first ^ size, product >> 64 ^ second)


def _words_of_short(command: bytes) -> tuple[int, int]:
    size = len(command)
    if size == 0:
        return 0, 0
    if size < 4:
        return command[0] << 56 | command[size // 2] << 32 | command[-1], 0
    step = 4 if size >= 8 else 0
    starts = (0, size - 4, step, size - 4 - step)
    a, b, c, d = (_number(command[start : start + 4]) for start in starts)
    return a << 32 | b, c << 32 | d
