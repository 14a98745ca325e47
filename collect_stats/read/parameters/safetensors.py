"""Safetensors: the length of a JSON header, that header, and the data. And the index of shards."""

import os
import re
from collections.abc import Iterable

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.model.parts import Count
from collect_stats.read.binary.window import U64, Source, integer
from collect_stats.read.parameters.tensors import Tensor, require_length
from collect_stats.read.text import decode_json, read_found_text


class _Described(msgspec.Struct, gc=False):
    dtype: str
    shape: tuple[Count, ...]
    data_offsets: tuple[Count, Count]


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def read_tensors(data: Source, path: str) -> list[Tensor]:
    base = U64.size + integer(U64, data, 0, "the header's length")
    require_length(len(data), base)
    limits.check(base, limits.PARAMETER_HEADER_BYTES, "bytes of header")
    text = data[U64.size : base]
    header = decode_json(text, dict[str, msgspec.Raw], "safetensors")
    header.pop("__metadata__", None)
    limits.check(len(header), limits.KEYS, "keys")
    limits.check_names(header)
    tensors, escaped = [], _escaped(header, text)
    for key, raw in header.items():
        described = decode_json(bytes(raw), _Described, f"safetensors, at the key {key}")
        start, end = described.data_offsets
        if end < start:
            raise FormatError(f"its tensor {key} ends before it starts")
        tensor = Tensor(key, path, base + start, end - start, described.dtype, described.shape)
        if key in escaped:
            cause = "spells a key with JSON escapes, which IREE does not decode"
            tensor = msgspec.structs.replace(tensor, refusal=cause)
        tensors.append(tensor)
    require_length(len(data), max((each.offset + each.length for each in tensors), default=0))
    return tensors


def _escaped(keys: Iterable[str], text: bytes) -> set[str]:
    """The keys that the header does not spell as they are."""
    if b"\\" not in text:
        return set()
    strings = set(re.findall(rb'"([^"\\]*(?:\\.[^"\\]*)*)"', text))
    return {key for key in keys if key.encode() not in strings}


def shards_in_index(path: str) -> list[str]:
    with naming(path):
        content = read_found_text(path, limits.PARAMETER_HEADER_BYTES)
        names = set(decode_json(content, _Index, "a safetensors index").weight_map.values())
        limits.check(len(names), limits.PARAMETER_FILE_PARTS, "shards")
        limits.check_names(names)
        for name in names:
            if os.path.isabs(name) or "\0" in name or os.pardir in name.split("/"):
                raise FormatError(f"names the shard {name}, which is not in its folder")
    return sorted({os.path.join(os.path.dirname(path), os.path.normpath(name)) for name in names})
