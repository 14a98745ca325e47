"""Digests of files' content."""

import contextlib
import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from collect_stats.errors import FileError
from collect_stats.files import StrPath, naming, open_regular, write_whole

_PIECE_BYTES = 1 << 20
_REMEMBERED_FROM_BYTES = 16 << 20
# A file that changed this recently could change again without a new timestamp.
_SETTLED_NS = 2 * 10**9


def digest_of(data: object) -> str:
    return hashlib.sha256(msgspec.json.encode(data, order="sorted")).hexdigest()


def stamp(path: StrPath) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    s = os.stat(path)
    return f"{s.st_dev} {s.st_ino} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}"


def _content_digest(descriptor: int, size: int) -> str:
    """A digest of the digests of its pieces, which several cores can work on."""

    def piece(start: int) -> bytes:
        return hashlib.sha256(os.pread(descriptor, _PIECE_BYTES, start)).digest()

    starts = range(0, size, _PIECE_BYTES)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        pieces = pool.map(piece, starts) if len(starts) > 1 else map(piece, starts)
        return hashlib.sha256(b"".join(pieces)).hexdigest()


def file_digest(path: StrPath, memo_dir: Path | None = None) -> str:
    """With `memo_dir`, a large file (the compiler is 300 MB) is read only when it has changed."""
    with naming(path), open_regular(path) as file:
        status, memo = os.fstat(file.fileno()), None
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        if memo_dir and settled and status.st_size >= _REMEMBERED_FROM_BYTES:
            memo = memo_dir / digest_of(stamp(path))
            with contextlib.suppress(OSError, ValueError):
                digest, check = memo.read_text().split()
                if check == digest_of(digest):
                    return digest
        digest = _content_digest(file.fileno(), status.st_size)
    if memo:
        with contextlib.suppress(FileError):
            write_whole(memo, f"{digest} {digest_of(digest)}".encode())
    return digest
