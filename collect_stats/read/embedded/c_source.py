"""The arrays of numbers and the strings in C source, which may be hundreds of megabytes.

An array is measured by counting its commas, and only the parts that get read are converted.
"""

import bisect
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source, Window

_FIRST_RUN_BYTES, _RUN_BYTES = 1 << 10, 1 << 18
_SPACE = b" \t\r\n\f\v"
_NUMBER_CHARACTERS = b"0123456789abcdefABCDEFxXuU-,"
# Each form also matches where the text ends inside it.
_COMMENT = rb"//[^\r\n]*+|/\*.*?(?:\*/|\Z)|/\Z"
_TOKEN = rb"""(?s)%b|"(?:[^"\\\n]++|\\.?)*+"?|'(?:[^'\\\n]++|\\.?)*+'?|=\s*+(?:\{|\Z)""" % _COMMENT


class Array(NamedTuple):
    name: str
    data: Window
    is_whole: bool  # If false, `data` is what came before the file's end or something else.
    end: int  # In the source.


def arrays_and_strings(source: Source) -> Iterator[Array | bytes]:
    """The arrays and strings, in order. Adjacent literals come as one, with escapes as written."""
    pieces: list[bytes] = []
    position = arrays = 0
    tokens = _Tokens(source)
    while found := tokens.next_from(position):
        start, token = found
        is_string = token.startswith(b'"')
        if pieces and not (is_string and _is_blank(source, position, start)):
            yield b"".join(pieces)
            pieces = []
        previous_end, position = position, start + len(token)
        if is_string:
            pieces.append(token[1:-1])
        elif token.startswith(b"=") and token.endswith(b"{"):
            arrays += 1
            limits.check(arrays, limits.SEGMENTS, "arrays")
            numbers = _Numbers(source, position)
            position = numbers.end
            name = _declared_name(source[max(start - limits.NAME_BYTES, previous_end) : start])
            yield Array(name, Window(numbers.read, 0, numbers.count), numbers.is_whole, position)
    if pieces:
        yield b"".join(pieces)


def _is_blank(source: Source, start: int, end: int) -> bool:
    return end - start < _FIRST_RUN_BYTES and not source[start:end].strip()


def _declared_name(before: bytes) -> str:
    declaration = before.rpartition(b";")[2]
    words = re.findall(rb"\w+", declaration.rpartition(b"[")[0] or declaration)
    return words[-1].decode() if words else "array"


class _Tokens:
    """Finds the comments, the literals and the `= {` of initialisers."""

    def __init__(self, source: Source) -> None:
        self._source, self._search = source, re.compile(_TOKEN).search
        self._start, self._block = 0, b""

    def next_from(self, position: int) -> tuple[int, bytes] | None:
        while position < len(self._source):
            end = self._start + len(self._block)
            match = self._search(self._block, position - self._start)
            if match and (match.end() < len(self._block) or end == len(self._source)):
                return self._start + match.start(), match[0]
            if match and match.start() == 0:
                raise _too_long()
            position = self._start + match.start() if match else max(position, end)
            self._start = position
            self._block = self._source[position : position + limits.C_TOKEN_BYTES]
        return None


def _too_long() -> FormatError:
    return FormatError(
        f"has a comment, string or number past the limit of {limits.C_TOKEN_BYTES:,} bytes"
    )


class _Numbers:
    """The numbers from `start` to the closing brace, in runs that each end at a comma."""

    def __init__(self, source: Source, start: int) -> None:
        self._source = source
        self._firsts: list[int] = []
        self._spans: list[tuple[int, int]] = []
        self._last_run = -1, b""
        self.count, self.end, self.is_whole = 0, start, False
        size = _FIRST_RUN_BYTES
        while not self.is_whole:
            text = _without_comments(source[self.end : self.end + size])
            brace = text.find(b"}")
            length = brace if brace >= 0 else text.rfind(b",") + 1
            run = text[:length].translate(None, _SPACE)
            if strays := run.translate(None, _NUMBER_CHARACTERS):
                self._add(text[: text.rfind(b",", 0, text.index(strays[:1])) + 1])
                return
            if length or brace >= 0:
                self._add(text[:length])
                self.is_whole = brace >= 0
                size = min(2 * size, _RUN_BYTES)
            elif self.end + size >= len(source) or text.translate(
                None, _SPACE + _NUMBER_CHARACTERS
            ):
                return
            elif size >= limits.C_TOKEN_BYTES:
                raise _too_long()
            else:
                size *= 2

    def _add(self, text: bytes) -> None:
        if trimmed := text.rstrip():
            self._firsts.append(self.count)
            self._spans.append((self.end, self.end + len(text)))
            self.count += text.count(b",") + (0 if trimmed.endswith(b",") else 1)
        self.end += len(text)

    def read(self, size: int, offset: int) -> bytes:
        """The bytes from `offset` on, but no more than one run holds."""
        if not size:
            return b""
        index = bisect.bisect_right(self._firsts, offset) - 1
        if self._last_run[0] != index:
            text = _without_comments(self._source[slice(*self._spans[index])])
            numbers = text.rstrip().removesuffix(b",").split(b",")
            self._last_run = index, bytes(map(_byte, numbers))
        start = offset - self._firsts[index]
        return self._last_run[1][start : start + size]


def _without_comments(text: bytes) -> bytes:
    """The text with spaces in place of its comments."""
    if b"/" not in text:
        return text
    return re.sub(_COMMENT, lambda comment: b" " * len(comment[0]), text, flags=re.DOTALL)


@functools.lru_cache(maxsize=4096)
def _byte(literal: bytes) -> int:
    digits = literal.strip().rstrip(b"uU")
    try:
        value = int(digits, 8 if digits.startswith(b"0") and digits.isdigit() else 0)
    except ValueError:
        value = None
    if value is None or not -128 <= value <= 255:
        raise FormatError(f"it holds {digits[:20].decode()!r}, which is not a byte")
    return value & 0xFF
