"""Holds a module's keys against the files that it loads from."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.outside import Parameter, ParameterFile, covered_bytes
from collect_stats.read.parameters.tensors import Tensor


class Archive(msgspec.Struct, eq=False):
    """A parameter file, or the shards of one, as far as it could be read."""

    path: str
    shards: list[str] = []
    file_bytes: dict[str, int] = {}
    tensors: list[Tensor] = []
    by_key: dict[str, Tensor] = {}
    refusals: dict[str, str] = {}  # IREE's, by key.
    errors: list[FileError] = []

    def add(self, tensor: Tensor, shard: str) -> None:
        self.tensors.append(tensor)
        if self.by_key.setdefault(tensor.key, tensor) is tensor and tensor.refusal:
            self.refusals[tensor.key] = f"{as_text(os.path.basename(shard))} {tensor.refusal}"


def checked(
    keys: Sequence[Parameter], sources: Mapping[str | None, Sequence[Archive]]
) -> tuple[tuple[Parameter, ...], tuple[ParameterFile, ...]]:
    """The keys with their statuses, then the unused ones; and the files. `sources` is by scope."""
    parameters = []
    loaded: dict[Tensor, int] = {}
    used: dict[Archive, None] = {}
    for key in keys:
        key = replace(key, status="unchecked", file=None, stored_bytes=None, reason=None)
        archives = sources.get(key.scope, ())
        if holder := next((each for each in archives if key.key in each.by_key), None):
            tensor = holder.by_key[key.key]
            used[holder] = None
            loaded[tensor] = max(loaded.get(tensor, 0), min(key.bytes, tensor.stored_bytes))
            status = "found" if tensor.length >= (key.needed_bytes or key.bytes) else "too small"
            key = replace(key, status=status, file=as_text(tensor.file), stored_bytes=tensor.length)
            if reason := holder.refusals.get(key.key):
                key = replace(key, status="unloadable", reason=reason)
        elif key.scope in sources and not any(each.errors for each in archives):
            used |= dict.fromkeys(archives)  # What they hold in its place may tell why.
            key = replace(key, status="missing")
        parameters.append(key)

    tensors = dict.fromkeys(tensor for archive in used for tensor in archive.tensors)
    parameters += [
        Parameter(each.key, each.stored_bytes, "unused", None, as_text(each.file), each.length)
        for each in tensors
        if each not in loaded
    ]
    stored, read = defaultdict(list), defaultdict(list)
    for tensor in tensors:
        stored[tensor.file].append((tensor.offset, tensor.stored_bytes))
        read[tensor.file].append((tensor.offset, loaded.get(tensor, 0)))
    sizes = {path: size for archive in used for path, size in archive.file_bytes.items()}
    files = (
        ParameterFile(as_text(path), size, covered_bytes(stored[path]) - covered_bytes(read[path]))
        for path, size in sizes.items()
    )
    return tuple(parameters), tuple(files)
