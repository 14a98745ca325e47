"""IREE's parameter archive: a chain of headers, each with entries, metadata and storage."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source, align_up, decode_name, take, unpack
from collect_stats.read.parameters.tensors import Tensor, refused, require_length

_HEADER = struct.Struct("<4sHHQQ8xQ6Q")
_ENTRY = struct.Struct("<QI8xQQ24x")
_ENTRY_ALIGNMENT = 16
_SKIP, _SPLAT, _DATA, _EXTERNAL = range(4)
_BODIES = {
    _SPLAT: struct.Struct("<Q16sB"),
    _DATA: struct.Struct("<QQ"),
    _EXTERNAL: struct.Struct("<QQQQ"),
}


class _ChainLink(NamedTuple):
    entry_count: int
    entries: bytes
    metadata: bytes
    storage_start: int
    storage_bytes: int


def read_tensors(data: Source, path: str) -> list[Tensor]:
    tensors, text_bytes = [], 0
    refusals: list[str] = []  # What IREE's parser would stop at.
    for archive in _archives(data, refusals):
        for tensor in _entries(archive, path, refusals):
            # Entries may share their text, so the size of the metadata is no bound on it.
            text_bytes += len(tensor.key) + (0 if tensor.file == path else len(tensor.file))
            limits.check(text_bytes, limits.PARAMETER_HEADER_BYTES, "bytes of keys")
            tensors.append(tensor)
    return refused(tensors, refusals)


def _archives(data: Source, refusals: list[str]) -> Iterator[_ChainLink]:
    """Follows the chain of headers. Offsets count from their own, so it only leads forward."""
    base = keys = header_bytes = 0
    for _ in range(limits.PARAMETER_FILE_PARTS):
        require_length(len(data), base + _HEADER.size)
        fields = unpack(_HEADER, data, base, "a header")
        magic, major, minor, own_bytes, following, count, *ranges = fields
        if magic != b"IRPA":
            raise FormatError(f"has no IRPA header at byte {base:,}, where the last one points")
        if major:
            raise FormatError(f"is an IRPA file of version {major}.{minor}; only 0 is known")
        if minor:
            refusals.append(f"is IRPA of version 0.{minor}, and IREE reads only 0.0")
        if own_bytes != _HEADER.size:
            refusals.append(f"has a header of {own_bytes:,} bytes, and IREE needs {_HEADER.size}")
        if following:  # IREE follows the chain, but applies the first header's ranges to each.
            refusals.append("has chained headers, which IREE misreads")
        entries, metadata, storage = (
            (base + start if size else 0, size)
            for start, size in zip(ranges[::2], ranges[1::2], strict=True)
        )
        require_length(len(data), max(sum(entries), sum(metadata), sum(storage)))
        keys, header_bytes = keys + count, header_bytes + entries[1] + metadata[1]
        limits.check(keys, limits.KEYS, "keys")
        limits.check(header_bytes, limits.PARAMETER_HEADER_BYTES, "bytes of header")
        table, text = take(data, *entries, "the entries"), take(data, *metadata, "the metadata")
        yield _ChainLink(count, table, text, *storage)
        if not following:
            return
        base += following
    raise FormatError(f"its chain is past the limit of {limits.PARAMETER_FILE_PARTS:,} headers")


def _entries(archive: _ChainLink, path: str, refusals: list[str]) -> Iterator[Tensor]:
    def text(start: int, size: int) -> str:
        return decode_name(take(archive.metadata, start, size, "a name in the metadata"))

    position = 0
    for _ in range(archive.entry_count):
        size, kind, *name = unpack(_ENTRY, archive.entries, position, "an entry of the table")
        entry = take(archive.entries, position, max(size, _ENTRY.size), "an entry of the table")
        position += align_up(len(entry), _ENTRY_ALIGNMENT)
        if kind == _SKIP:
            continue
        key = text(*name)
        if kind not in _BODIES:
            raise FormatError(f"its entry {key} is of the unknown type {kind}")
        body = unpack(_BODIES[kind], entry, _ENTRY.size, f"the entry {key}")
        if kind == _SPLAT:
            if body[2] > len(body[1]):
                refusals.append(f"has a splat ({key}) whose pattern is too long for IREE")
            tensor = Tensor(key, path, 0, body[0], splat=body[1][: body[2]])
        elif kind == _DATA:
            if body[1] and sum(body) > archive.storage_bytes:
                raise FormatError(f"its entry {key} lies outside its storage")
            tensor = Tensor(key, path, archive.storage_start + body[0] if body[1] else 0, body[1])
        else:
            if "\0" in (other := text(*body[:2])):
                raise FormatError(f"its entry {key} names no valid file")
            refusals.append(f"has an entry in another file ({key}), which IREE does not read")
            tensor = Tensor(key, os.path.join(os.path.dirname(path), other), *body[2:])
        limits.check(tensor.length, limits.PARAMETER_BYTES, "bytes in a parameter")
        yield tensor
