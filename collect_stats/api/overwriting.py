"""Refuses to write a result over an input, a module or a history."""

import codecs
import os
import stat
import sys
from collections.abc import Iterable
from typing import Any

from collect_stats.errors import UsageError
from collect_stats.files import StrPath, as_text

_SQLITE_MAGIC = b"SQLite format 3\0"
_OUR_JSON = b'{\n  "schema_version": '
_HEAD_BYTES = 1 << 16
# An earlier result may have been gzipped or saved as UTF-16 since.
_PACKED_TEXT = (b"\x1f\x8b", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BUILD_FILES = {
    ".ninja_log": "a build's log",
    "build.ninja": "a build's manifest",
    "benchmark_config.json": "a benchmark config",
    "scheduling_stats.json": "a module's statistics",
}
_INPUT = "an input of this command"

# A file's device and inode, which no link or spelling changes; its real path if it is yet to be.
_Identity = tuple[int, int] | str


class Targets:
    """The files that a command is going to write."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = {identity: path for path in paths if (identity := _identity(path))}
        self._opened: str | None = None

    def refuse_inputs(self, inputs: Iterable[StrPath]) -> None:
        if not self._paths:
            return
        for each in inputs:
            identity = _identity(sys.stdin.fileno() if each == "-" else each)
            if identity in self._paths:
                raise _refusal(self._paths[identity], _INPUT)

    def refuse_precious(self) -> None:
        for path in self._paths.values():
            refuse_precious(path)

    def watch_reading(self) -> None:
        """Refuses from now on to open a target for reading, whichever reader finds it."""
        if any(map(os.path.exists, self._paths.values())):
            sys.addaudithook(self._on_event)

    def refuse_if_read(self) -> None:
        """Refuses again what a reader may have taken for one input's failure."""
        if self._opened:
            raise _refusal(self._opened, _INPUT)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open":
            return
        file, _, flags = arguments
        if not flags & os.O_WRONLY and (identity := _identity(file)) in self._paths:
            self._opened = self._paths[identity]
            self.refuse_if_read()


def refuse_saving(path: str, named_inputs: Iterable[StrPath]) -> None:
    """Refuses a path once the work is done. Inputs that it found are told by their kind."""
    Targets([path]).refuse_inputs(named_inputs)
    refuse_precious(path)
    if os.path.isfile(path) and os.path.realpath(path).endswith((".record.json", ".mlir")):
        raise _refusal(path, "a model or the record of a compile")


def refuse_precious(path: str) -> None:
    """Refuses a file that no earlier result can be, whether or not it is an input."""
    real = os.path.realpath(path)
    if os.path.isfile(real) and (kind := _precious_kind(real)):
        raise _refusal(path, kind)


def _precious_kind(path: str) -> str | None:
    from collect_stats.read.artifacts import kind_of

    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return "unreadable, so it could be a module or a history"
    if head.startswith(_OUR_JSON):
        return None
    if head.startswith(_SQLITE_MAGIC):
        return "a history or another SQLite database"
    if kind := kind_of(head):
        return kind.noun
    if b"\0" in head and not head.startswith(_PACKED_TEXT):
        return "binary data, not an earlier result"
    return next((noun for ending, noun in _BUILD_FILES.items() if path.endswith(ending)), None)


def _identity(file: StrPath | int) -> _Identity | None:
    """What tells a file from others; None for a stream, where writing destroys nothing."""
    try:
        status = os.stat(file)
    except OSError:
        if isinstance(file, int):
            return None
        # `absent/../file` names no file, but writing to it reaches one.
        real = os.path.realpath(file)
        return _identity(real) if os.path.exists(real) else real
    except ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _refusal(path: str, kind: str) -> UsageError:
    return UsageError(f"{as_text(path)}: is {kind}, and is left as it is; write to another file")
