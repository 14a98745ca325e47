"""Takes a wrapper's arguments, which may hold a secret, out of what `record` has stored."""

import functools
import re
from typing import NamedTuple

from collect_stats.record.command_line import compilers_own, is_model

# No flag of the compiler's: a plain word, a short option, or the name of a secret.
_WRAPPERS_WORD = (
    r"(?i)[^-@]|-\w(?:=|$)|--?(?:[\w-]*[-_])?"
    r"(?:env|token|secret|password|passwd|key|apikey|auth|credentials?|header|user|url)\b"
)


class StoredCommand(NamedTuple):
    flags: tuple[str, ...]
    input: str | None


@functools.lru_cache(maxsize=1024)  # A history holds each command many times.
def without_wrapper(command: StoredCommand, compiler_version: str | None) -> StoredCommand:
    """A program that told no version was not the compiler itself."""
    flags, model = command
    others = set(flags).difference(own := compilers_own(flags))
    if compiler_version and not any(re.match(_WRAPPERS_WORD, flag) for flag in others):
        return command
    return StoredCommand(tuple(own), model if model and is_model(model) else None)
