"""Text files as people have them: gzipped, UTF-16, with a BOM or CRLF. Out comes UTF-8 with LF."""

import codecs
import contextlib
import functools
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any, TypeVar

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError, Progress, no_progress
from collect_stats.files import StrPath, naming, open_regular

STDIN = "-"
# Larger chunks leave the cache, and each is mapped afresh by the allocator.
_CHUNK_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 512
_NO_TEXT = rb"[\0-\x08]"  # Unless it is UTF-16 or UTF-32.
_PLAIN_TEXT = bytes(range(9, 128)).replace(b"\r", b"")
_Decoded = TypeVar("_Decoded")
_decoder_of: Any = functools.cache(msgspec.json.Decoder)  # Slower to make than to use.


@contextlib.contextmanager
def open_text(
    path: StrPath, limit: int, progress: Progress = no_progress
) -> Iterator[Iterator[bytes]]:
    """The file in chunks. Any error inside the block is reported as the file's."""
    with naming("standard input" if path == STDIN else path), contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
        yield unix_lines(_as_utf8(_unpacked(file, limit, progress)))


def _unpacked(file: io.BufferedReader, limit: int, progress: Progress) -> Iterator[bytes]:
    source: io.BufferedIOBase = file
    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    if file.peek(2).startswith(_GZIP_MAGIC):
        import gzip

        source = gzip.GzipFile(fileobj=file)
    total = 0
    try:
        for chunk in iter(functools.partial(source.read, _CHUNK_BYTES), b""):
            total += len(chunk)
            if total > limit:
                raise FormatError(f"is past the limit of {limit // limits.MIB:,} MiB for its kind")
            if size:
                progress(file.tell(), size)
            yield chunk
    except (EOFError, zlib.error) as error:
        raise FormatError(f"its gzip data is cut short or damaged ({error})") from error


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    if re.search(_NO_TEXT, head := first[:_HEAD_BYTES]):
        from collect_stats.read.unrecognised import describe_binary

        if cause := describe_binary(head):
            raise FormatError(cause)
    if b"\0" not in first[:2] and not first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    import json

    encoding = json.detect_encoding(first)
    try:
        for text in codecs.iterdecode(itertools.chain([first], chunks), encoding):
            yield text.encode()
    except UnicodeError as error:
        raise FormatError(f"starts as {encoding.upper()} but is not: {error}") from error


def unix_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in chunks:
        if after_return:
            chunk = chunk.removeprefix(b"\n")
        after_return = chunk.endswith(b"\r")
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


def read_text(path: StrPath, limit: int) -> bytearray:
    content = bytearray()
    with open_text(path, limit) as chunks:
        for chunk in chunks:
            content += chunk
    return content


def read_found_text(path: StrPath, limit: int) -> bytes | bytearray:
    """As `read_text`, for a file that the user did not name, and which may not be a pipe."""
    with naming(path), open_regular(path) as file:
        start = file.read(min(_CHUNK_BYTES, limit))
        # A build has such a file for each module, and nearly all are short and plain.
        if not start.translate(None, _PLAIN_TEXT) and not file.read(1):
            return start
    return read_text(path, limit)


def overlapping_pieces(file: IO[bytes], overlap: int) -> Iterator[tuple[bytes, int]]:
    """A file of any size in pieces, each with the offset at which its new bytes begin.

    Each repeats the last `overlap` bytes before it. A mapped file would count as memory once read.
    """
    old = b""
    while new := file.read(limits.MIB):
        piece = old + new
        yield piece, len(old)
        old = piece[-overlap:]


def _line_at(content: bytes | bytearray, position: int) -> int:
    return content.count(b"\n", 0, position) + 1


def _not_utf8(content: bytes | bytearray) -> FormatError | None:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        if re.search(_NO_TEXT, content):
            return FormatError("is binary data, not text")
        return FormatError(
            f"line {_line_at(content, error.start)} is not UTF-8; save the file as UTF-8"
        )
    return None


def decode_json(content: bytes | bytearray, kind: type[_Decoded], what: str) -> _Decoded:
    try:
        decoded: _Decoded = _decoder_of(kind).decode(content)
        return decoded
    except msgspec.ValidationError as error:
        raise FormatError(f"is not {what}: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not content or content.isspace():
            raise FormatError(f"is empty, not {what}") from error
        if content.startswith(b"version https://git-lfs"):
            raise FormatError(f"is a Git LFS pointer, not {what}; run `git lfs pull`") from error
        cause = re.sub(
            r"\(byte (\d+)\)", lambda at: f"(line {_line_at(content, int(at[1]))})", str(error)
        )
        raise _not_utf8(content) or FormatError(f"is not {what}: {cause}") from error
    except RecursionError:
        raise FormatError(f"is not {what}: its JSON is nested past the limit") from None


def read_toml(path: StrPath) -> tuple[str, dict[str, Any]]:
    """The text and the data of a TOML file."""
    import tomllib

    from collect_stats.read.toml_limits import check_toml

    content = read_text(path, limits.TOML_BYTES)
    with naming(path):
        if error := _not_utf8(content):
            raise error
        text = content.decode()
        check_toml(text)
        try:
            return text, tomllib.loads(text)
        except ValueError as error:
            hint = "; write a Windows path in 'single quotes'" if "\\" in text else ""
            raise FormatError(f"is not valid TOML: {error}{hint}") from error
        except RecursionError:
            raise FormatError("its TOML is nested past the limit") from None
