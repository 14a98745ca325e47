"""Tells the formats of parameter files apart, and finds the files that belong together."""

import os
import re

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import naming
from collect_stats.read.binary.window import Source, open_window
from collect_stats.read.parameters.tensors import Header, refused
from collect_stats.read.unrecognised import describe

NOUN = "a parameter file"
INDEX = "safetensors index"
# In order of preference, where several files beside a module would do.
SUFFIXES = (".irpa", ".safetensors.index.json", ".safetensors", ".gguf")
_SHARD = r"(?s)(.*-)\d{5}(-of-(\d{5})\.(?:safetensors|gguf|irpa))"
_INDEX_HEAD_BYTES = 1 << 16


def format_of(data: Source) -> str | None:
    head = data[:9]
    if head.startswith((b"IRPA", b"GGUF")):
        return head[:4].decode().lower()
    if head[4:] == b"\0\0\0\0{":
        return "safetensors"
    import json

    text = data[:_INDEX_HEAD_BYTES].decode(json.detect_encoding(head), "replace")
    return INDEX if re.match(r'(?s)\s*\{.*"weight_map"\s*:\s*\{', text) else None


def parse_header(data: Source, path: str) -> Header:
    from collect_stats.read.parameters import gguf, irpa, safetensors

    readers = {"irpa": irpa, "gguf": gguf, "safetensors": safetensors}
    name = format_of(data)
    if name is None or name == INDEX:
        raise FormatError(describe(data, NOUN) if len(data) else "is empty")
    tensors = readers[name].read_tensors(data, path)
    if os.path.basename(path).rpartition(".")[2].lower() != name:
        tensors = refused(tensors, [f"does not end in .{name}, by which IREE tells its format"])
    return Header(path, name, len(data), tuple(tensors))


def read_header(path: str) -> Header:
    with open_window(path) as data:
        return parse_header(data, path)


def shards_of(path: str) -> list[str]:
    """The files that an index lists, all the shards of which this is one, or just this file."""
    if numbered := re.fullmatch(_SHARD, path):
        stem, ending, count = numbered.groups()
        with naming(path):
            limits.check(int(count), limits.PARAMETER_FILE_PARTS, "shards")
        shards = [f"{stem}{number + 1:05}{ending}" for number in range(int(count))]
        if path in shards:
            return shards
    with open_window(path) as data:
        if not path.endswith(".index.json") and format_of(data) != INDEX:
            return [path]
    from collect_stats.read.parameters.safetensors import shards_in_index

    return shards_in_index(path)


def files_in(folder: str) -> list[str]:
    """The files that are named like parameter files, in order of preference."""
    with naming(folder or os.curdir):
        names = sorted(name for name in os.listdir(folder or os.curdir) if name.endswith(SUFFIXES))
    # macOS keeps a file's attributes in `._NAME` on other file systems.
    names = [name for name in names if not name.startswith("._")]
    return [os.path.join(folder, n) for suffix in SUFFIXES for n in names if n.endswith(suffix)]
