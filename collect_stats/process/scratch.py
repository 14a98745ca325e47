"""Temporary folders that do not pile up, even after `kill -9`."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from collect_stats.errors import UsageError

_PREFIX, _SUFFIX = "collect-stats-", ".scratch"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is locked while in use, and the system frees the lock of a process that dies."""
    require_posix()
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with _locked(folder) as is_locked:
        try:
            if is_locked:  # Only now may it bear the name that others look for.
                folder = folder.rename(f"{folder}{_SUFFIX}")
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def require_posix() -> None:
    if os.name != "posix":
        raise UsageError("running the compiler needs Linux or macOS; on Windows, use WSL")


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_SUFFIX}"):
        with contextlib.suppress(OSError), _locked(folder) as is_locked:
            if is_locked and folder.stat().st_uid == os.getuid():
                shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """False if another holds the lock, or the file system has none."""
    import fcntl

    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        except OSError:
            is_locked = False
        yield is_locked
    finally:
        os.close(handle)
