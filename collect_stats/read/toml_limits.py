"""Refuses TOML that would be costly to parse. A key's cost is the square of its dotted parts."""

import re

from collect_stats import limits
from collect_stats.errors import FormatError

# A string need not end: the parser reports that, and no text is scanned twice.
_STRING = (
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'[^'\n]*+'?"
)
_WORD = re.compile(rf"{_STRING}|[\w-]++", re.DOTALL)
_COMMENT_OR_DOTTED = re.compile(
    rf"#[^\n]*+|(?:{_WORD.pattern})(?:[ \t]*+\.[ \t]*+(?:{_WORD.pattern}))*+", re.DOTALL
)


def check_toml(text: str) -> None:
    """Keys look the same before `=`, in a table's header and in an inline table."""
    for run in _COMMENT_OR_DOTTED.finditer(text):
        start, end = run.span()
        if end - start > 2 * limits.TOML_KEY_PARTS and text[start] != "#":
            try:
                limits.check(
                    end - start, limits.TOML_WORD_CHARACTERS, "characters in a key or value"
                )
                parts = len(_WORD.findall(text, start, end))
                limits.check(parts, limits.TOML_KEY_PARTS, "parts in a dotted key")
            except FormatError as error:
                line = text.count("\n", 0, start) + 1
                raise FormatError(f"line {line}: {error}") from error
