"""Compiled modules by the digest of all that went into them."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

import msgspec

from collect_stats.compile.watching import Facts
from collect_stats.digests import digest_of, file_digest
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.process.children import POLL_SECONDS
from collect_stats.record.compiler import MEMO_FOLDER
from collect_stats.toolchain.release_store import ReleaseStore

DEFAULT_LIMIT_BYTES = 5 << 30
# Raised whenever keys or entries change, so that two releases never read each other's.
_VERSION = 3
_MANIFEST = "manifest.json"
_ABANDONED_SECONDS = 24 * 3600
DOWNLOAD_MARK = ".collect-stats-download"
_DIGEST, _DRAFT = "[0-9a-f]+", r"\.collect-stats-[0-9a-f]{12}\.tmp"
# The names that we give to the items in each part of the cache. Any other item is the user's.
_OUR_NAMES = {
    "entries": _DIGEST,
    "locks": _DIGEST,
    "digests": _DIGEST,
    "memos": rf"(?:objects-|outline-)?{_DIGEST}|{_DRAFT}",
    "logs": r"collect-stats-\w{8}\.log",
    "drafts": r"tmp\w{8}",
    "downloaded-models": "[0-9a-f]{64}",
    MEMO_FOLDER: rf"[0-9a-f]{{8}}\.json|{_DRAFT}",
}


class _StoredFacts(msgspec.Struct, frozen=True):
    facts: Facts
    checksum: str  # Of the key, the facts and every file.


class Usage(NamedTuple):
    entries: int
    bytes: int


def files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in (files_in(path) if path.is_dir() else [path]))


def download_key(digests: Mapping[str, str]) -> str:
    """The name of the folder for a model whose files have these names and digests."""
    return digest_of(sorted(digests.items()))


def _is_download(folder: Path) -> bool:
    """Whether we made the folder: it has our mark, or is named after its content."""
    if (folder / DOWNLOAD_MARK).exists():
        return True
    try:
        digests = {as_text(f.relative_to(folder)): file_digest(f) for f in files_in(folder)}
    except FileError:
        return False
    return download_key(digests) == folder.name


def _our_items(*parts: Path) -> list[Path]:
    items = (item for part in parts for item in part.glob("*"))
    return [item for item in items if re.fullmatch(_OUR_NAMES[item.parent.name], item.name)]


def _parts_of(*roots: Path) -> list[Path]:
    return [root / name for root in roots for name in _OUR_NAMES]


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


class Cache:
    """The cache's folder. An entry comes and goes by one rename, so none is seen in part."""

    def __init__(self, folder: StrPath | None, limit_bytes: int | None = None) -> None:
        if not (folder := folder or os.environ.get("COLLECT_STATS_CACHE_DIR")):
            import platformdirs

            folder = platformdirs.user_cache_dir("collect-stats")
        self.folder = Path(os.path.abspath(folder))
        self.limit_bytes = DEFAULT_LIMIT_BYTES if limit_bytes is None else limit_bytes
        *self._older, self._root = (self.folder / f"compiles-v{n + 1}" for n in range(_VERSION))
        self._entries, self._drafts = self._root / "entries", self._root / "drafts"
        self.logs, self.memos = self._root / "logs", self._root / "memos"
        # Never evicted, since a run without a network could not get them back.
        self.downloads = self.folder / "downloaded-models"
        self.releases = ReleaseStore(self.folder / "releases")

    def files_of(self, key: str) -> Path:
        """The folder of an entry's files, which may be evicted at any moment."""
        return self._entries / key / "files"

    def find(self, key: str) -> Facts | None:
        """The facts of an entry. None for one that is missing or damaged."""
        entry = self._entries / key
        try:
            manifest = msgspec.json.decode((entry / _MANIFEST).read_bytes(), type=_StoredFacts)
            digests = self._digests(self.files_of(key))
        except (OSError, FileError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        if manifest.checksum != digest_of((key, manifest.facts, digests)):
            return None
        with contextlib.suppress(OSError):
            os.utime(entry)
        return manifest.facts

    def _digests(self, folder: Path) -> dict[str, str]:
        return {str(f.relative_to(folder)): file_digest(f, self.memos) for f in files_in(folder)}

    def store(self, key: str, folder: Path, facts: Facts) -> None:
        """Copies `folder` in, replacing any entry for `key`. The caller holds the key's lock."""
        entry = self._entries / key
        with self.draft() as draft:
            shutil.copytree(folder, draft / "files")
            digests = self._digests(draft / "files")
            manifest = _StoredFacts(facts, digest_of((key, facts, digests)))
            (draft / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
            self._entries.mkdir(exist_ok=True)
            self._remove(entry)
            draft.rename(entry)
        self.evict()

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder, from which a rename reaches any part of the cache."""
        self._drafts.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._drafts, ignore_cleanup_errors=True) as holder:
            os.mkdir(draft := Path(holder, "entry"))
            yield draft

    def _remove(self, path: Path) -> None:
        with contextlib.suppress(FileNotFoundError), self.draft() as draft:
            path.rename(draft / "gone")

    @contextlib.contextmanager
    def locked(self, key: str, stop: threading.Event) -> Iterator[None]:
        """Holds the key's lock, across processes. The system frees the lock of one that dies."""
        import filelock

        lock = filelock.FileLock(self._root / "locks" / key)
        with contextlib.ExitStack() as stack:
            while not lock.is_locked:
                if stop.is_set():
                    raise CancelledError
                try:
                    Path(lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(lock.acquire(timeout=POLL_SECONDS))
                except filelock.Timeout:
                    continue
                except OSError:
                    break  # A cache that cannot be written; `store` will say so.
            yield

    def _listing(self, *folders: Path) -> list[tuple[float, int, Path]]:
        """When each item was last used, and its size, oldest first."""
        items = []
        for path in _our_items(*folders):
            with contextlib.suppress(OSError):
                items.append((path.stat().st_mtime, _size(path), path))
        return sorted(items)

    def evict(self) -> None:
        """Drops the least recently used past the limit, and what killed runs left behind."""
        items = self._listing(*_parts_of(*self._older)) + self._listing(self._entries, self.logs)
        excess = sum(size for _, size, _ in items) - self.limit_bytes
        for _, size, path in items:
            if excess > 0:
                self._remove(path)
                excess -= size
        _remove_if_empty(*_parts_of(*self._older), *self._older)
        for used, _, path in self._listing(self._drafts):
            if used < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(path, ignore_errors=True)

    def usage(self) -> Usage:
        entries = self._listing(self._entries)
        others = self._listing(self.logs, self._drafts, self.downloads, *_parts_of(*self._older))
        return Usage(len(entries), sum(size for _, size, _ in (*entries, *others)))

    def clear(self) -> None:
        downloads = list(filter(_is_download, _our_items(self.downloads)))
        for path in (*_our_items(self._entries), *downloads):
            self._remove(path)
        roots = (*self._older, self._root)
        others = _our_items(*_parts_of(*roots), self.folder / MEMO_FOLDER)
        for path in others:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        _remove_if_empty(
            *{path.parent for path in (*downloads, *others)}, *_parts_of(*roots), *roots
        )
