"""The one family of errors, and the way that warnings and progress travel."""

import re
import sys
import warnings
from collections.abc import Callable, Iterable

EXIT_VERDICT = 1
EXIT_USAGE = 2
EXIT_INPUT = 3
_NO_CALLERS = ("collect_stats", "contextlib", "functools")

Warn = Callable[[str], None]
# Told how much is done, and of how much.
Progress = Callable[[int, int], None]


class CollectStatsError(RuntimeError):
    """Something that the user can mend. The message is complete without a traceback."""

    exit_code = EXIT_INPUT


class UsageError(CollectStatsError):
    """The arguments ask for something that cannot be done."""

    exit_code = EXIT_USAGE


class FormatError(CollectStatsError):
    """Bytes that are not what they should be, found by code that does not know the file's name."""


class FileError(CollectStatsError):
    """A named file that cannot be read or written."""

    def __init__(self, path: object, cause: str) -> None:
        self.path, self.cause = without_url_secrets(str(path)), without_url_secrets(cause)
        super().__init__(self.path, self.cause)

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class CollectStatsWarning(UserWarning):
    """The category under which the Python API issues its warnings."""


def without_url_secrets(text: str) -> str:
    """`text` without the user, password, query and fragment of any URL in it."""
    if "://" not in text:
        return text
    # A password may hold any character. In `hf://name@revision`, there is no user.
    text = re.sub(r"(?<!\bhf)://(?:[^\s/:@?\[]*:(?!\d+[/?])\S*|[^\s/?]*)@", "://", text)
    return re.sub(r"""(://[^\s?#]*+)[?#]\S*?(?=['")>:;,.]*+(?:\s|$))""", r"\1", text)


def no_progress(done: int, total: int) -> None:
    """Shows no progress."""


def python_warning(message: str) -> None:
    """Issues a `CollectStatsWarning` for the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _NO_CALLERS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CollectStatsWarning, stacklevel=level)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a misspelt `name`, with the nearest known one."""
    import difflib

    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, 1) or [c for c in choices if name in c]
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return f"unknown {kind} {name!r}; {hint}"
