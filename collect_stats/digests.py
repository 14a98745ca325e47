"""Digests of files' content, and memos that spare reading a file again."""

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from collect_stats.errors import FileError
from collect_stats.files import StrPath, naming, open_regular, write_whole

T = TypeVar("T")

_REMEMBERED_FROM_BYTES = 16 << 20
# A file that changed this recently could change again without a new timestamp.
_SETTLED_NS = 2 * 10**9


def digest_of(data: object) -> str:
    return hashlib.sha256(msgspec.json.encode(data, order="sorted")).hexdigest()


def stamp(path: StrPath) -> str:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    s = os.stat(path)
    return f"{s.st_dev} {s.st_ino} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}"


def unchanged(stamps: Mapping[str, str]) -> bool:
    """Whether each file is still there, with the stamp that it had."""
    try:
        return all(stamp(path) == before for path, before in stamps.items())
    except OSError:
        return False


def recall(memo: Path, kind: type[T]) -> T | None:
    """None for a memo that is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        check, _, content = memo.read_bytes().partition(b" ")
        if check.decode() == digest_of(content):
            return msgspec.json.decode(content, type=kind)
    return None


def remember(memo: Path, value: object) -> None:
    """A memo only saves time, so one that cannot be written is no error."""
    content = msgspec.json.encode(value)
    with contextlib.suppress(FileError):
        write_whole(memo, f"{digest_of(content)} ".encode() + content)


def file_digest(path: StrPath, memo_dir: Path | None = None) -> str:
    """With `memo_dir`, a large file (the compiler is 300 MB) is read only when it has changed."""
    with naming(path):
        status = os.stat(path)
        if time.time_ns() - status.st_ctime_ns <= _SETTLED_NS:
            return _read_digest(path)
        is_large = status.st_size >= _REMEMBERED_FROM_BYTES
        return _settled_digest(os.path.abspath(path), stamp(path), memo_dir if is_large else None)


@functools.lru_cache(maxsize=1 << 14)
def _settled_digest(path: str, file_stamp: str, memo_dir: Path | None) -> str:
    memo = memo_dir / digest_of(file_stamp) if memo_dir else None
    if memo and (known := recall(memo, str)):
        return known
    digest = _read_digest(path)
    if memo:
        remember(memo, digest)
    return digest


def _read_digest(path: StrPath) -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
