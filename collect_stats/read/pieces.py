"""Searching a file of any size in little memory. A mapped file would count in full once read."""

from collections.abc import Iterator
from typing import IO

_PIECE_BYTES = 1 << 20


def overlapping_pieces(file: IO[bytes], overlap: int) -> Iterator[tuple[bytes, int]]:
    """Each piece repeats the last `overlap` bytes before it, and says where its new ones begin."""
    old = b""
    while new := file.read(_PIECE_BYTES):
        piece = old + new
        yield piece, len(old)
        old = piece[-overlap:]
