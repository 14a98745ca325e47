"""Flags in `@FILE`, read as LLVM reads them."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming, open_regular

_DEEPEST = 16
# Unlike a shell, LLVM takes a backslash as an escape within any quotes, and lets a quote stay open.
_WORD = rb"""(?s)(?:\\.|"(?:\\.|[^"])*+"?|'(?:\\.|[^'])*+'?|[^ \t\r\n])++"""
_QUOTED = rb"""(?s)\\(.)|"((?:\\.|[^"])*+)"?|'((?:\\.|[^'])*+)'?"""


def expanded(
    words: Iterable[str],
    folder: str = "",
    should_read: Callable[[str], bool] = lambda _: True,
    depth: int = 0,
) -> Iterator[str]:
    """`words`, with the content of each `@FILE` in its place.

    A relative path starts from `folder`, even one that stands in another flag file.
    """
    for word in words:
        if word.startswith("@") and should_read(path := os.path.join(folder, word[1:])):
            with naming(path):
                limits.check(depth, _DEEPEST, "flag files within each other")
                inner = _words_in(path)
            yield from expanded(inner, folder, should_read, depth + 1)
        else:
            yield word


def _words_in(path: str) -> list[str]:
    with open_regular(path) as file:
        limits.check(os.fstat(file.fileno()).st_size, limits.TOML_BYTES, "bytes in a flag file")
        content = file.read()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            content = content.decode("utf-16").encode()
        except UnicodeError as error:
            raise FormatError(f"starts as UTF-16 but is not: {error}") from error
    spelt = re.findall(_WORD, content.removeprefix(codecs.BOM_UTF8))
    # The compiler holds each word as a C string.
    return [os.fsdecode(re.sub(_QUOTED, _unquoted, each).partition(b"\0")[0]) for each in spelt]


def _unquoted(match: re.Match[bytes]) -> bytes:
    return match[1] or re.sub(rb"(?s)\\(.)", rb"\1", match[2] or match[3] or b"")
