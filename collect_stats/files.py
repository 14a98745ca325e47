"""Opening and writing files, with errors that name them. Importing pathlib would slow `--help`."""

import contextlib
import io
import os
import stat
from collections.abc import Iterable, Iterator

from collect_stats.errors import FileError, FormatError

StrPath = str | os.PathLike[str]

_MOST_LINKS = 40


def as_text(path: StrPath) -> str:
    """A path as valid Unicode with forward slashes, whatever the locale and its bytes."""
    raw = os.fspath(path).encode("utf-8", "surrogateescape")
    return raw.decode("utf-8", "backslashreplace").replace(os.sep, "/")


def for_system(text: str) -> str:
    """`text` as a path or an argument. What the locale cannot spell is passed as UTF-8."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    return text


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


def draft_beside(path: StrPath) -> str:
    return os.path.join(os.path.dirname(path), f".collect-stats-{os.urandom(6).hex()}.tmp")


@contextlib.contextmanager
def replacing(target: StrPath) -> Iterator[str]:
    """A path to write, which takes the place of `target` only if the block succeeds."""
    folder = os.path.dirname(target)
    if folder and not os.path.exists(folder):
        os.makedirs(folder, exist_ok=True)
    draft = draft_beside(target)
    try:
        yield draft
        os.replace(draft, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def descriptor_of(path: StrPath) -> int | None:
    """The open stream that a path such as /dev/stdout or /dev/fd/3 stands for."""
    ours = {os.path.realpath(each) for each in ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")}
    path = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in ours:
            os.stat(path)  # Fails unless it is open.
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def write_to_descriptor(descriptor: int, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Another process that shares the pipe made it non-blocking.
            import select

            select.select([], [descriptor], [])


def _pieces(content: bytes | Iterable[bytes]) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else content


def append(path: StrPath, content: bytes | Iterable[bytes]) -> None:
    with naming(path, "written"):
        if (descriptor := descriptor_of(path)) is not None:
            for piece in _pieces(content):
                write_to_descriptor(descriptor, piece)
            return
        with open(path, "ab") as file:
            file.writelines(_pieces(content))


def write_whole(path: StrPath, content: bytes | Iterable[bytes]) -> None:
    """Replaces `path` with `content`, or leaves it as it was. A stream gets it where it stands."""
    with naming(path, "written"):
        target = os.path.realpath(path)
        is_special = os.path.exists(path) and not os.path.isfile(path)
        if is_special or descriptor_of(path) is not None:
            append(path, content)  # A stream, device or pipe must not be renamed over.
            return
        with replacing(target) as draft:
            with open(draft, "xb") as file:
                file.writelines(_pieces(content))
                file.flush()
                os.fsync(file.fileno())
            if os.path.exists(target):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))


class _Signalled(BaseException):
    pass


@contextlib.contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Lets the block remove its drafts before a signal ends the process."""
    import signal

    def unwind(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise _Signalled(number)

    known = [getattr(signal, name, None) for name in ("SIGHUP", "SIGINT", "SIGTERM")]
    numbers = [each for each in known if each and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, unwind)
        yield
    except _Signalled as signalled:
        os.kill(os.getpid(), signalled.args[0])
        os._exit(128 + signalled.args[0])  # A container's first process cannot signal itself.
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
