"""Opening and writing files, with errors that name them."""

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from collect_stats.errors import FileError, FormatError

StrPath = str | os.PathLike[str]


def as_text(path: StrPath) -> str:
    """A path as valid Unicode with forward slashes, whatever the locale and its bytes."""
    raw = os.fspath(path).encode("utf-8", "surrogateescape")
    return raw.decode("utf-8", "backslashreplace").replace(os.sep, "/")


@contextlib.contextmanager
def naming(path: StrPath, doing: str = "read") -> Iterator[None]:
    """Turns what goes wrong in the block into an error that names `path`."""
    try:
        yield
    except FormatError as error:
        raise FileError(as_text(path), str(error)) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(as_text(path), f"cannot be {doing}: {error.strerror or error}") from error
    except UnicodeEncodeError as error:
        cause = "its name cannot be spelt in this locale; set PYTHONUTF8=1"
        raise FileError(as_text(path), cause) from error
    except MemoryError as error:
        raise FileError(as_text(path), f"cannot be {doing}: out of memory") from error


def require_regular(path: StrPath) -> None:
    """Refuses what could block for ever on opening, such as a pipe without a writer."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device"
        raise FormatError(f"is {kind}, not a file")


def open_regular(path: StrPath) -> io.FileIO:
    require_regular(path)
    return open(path, "rb", buffering=0)


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `target` only if the block succeeds."""
    if not target.parent.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".collect-stats-{os.urandom(6).hex()}.tmp")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: StrPath, content: bytes) -> None:
    """Replaces `path` with `content`, or leaves it as it was."""
    with naming(path, "written"):
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(content)  # A device or pipe must not be renamed over.
            return
        target = Path(os.path.realpath(path))
        with replacing(target) as draft:
            with open(draft, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
