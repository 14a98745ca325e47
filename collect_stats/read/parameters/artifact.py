"""A parameter file as an entry of its own: its tensors are const, and the rest is overhead."""

from collections import Counter
from collections.abc import Sequence

from collect_stats.errors import FileError, FormatError
from collect_stats.model import parts
from collect_stats.model.outside import ParameterFile
from collect_stats.model.parts import Part
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import ModuleFacts
from collect_stats.read.artifact_kind import ArtifactKind, PlainArtifact
from collect_stats.read.binary.window import Source
from collect_stats.read.parameters import formats
from collect_stats.read.parameters.tensors import Header


def _read(data: Source, name: str, path: str) -> list[PlainArtifact]:
    shards: tuple[ParameterFile, ...] = ()
    if formats.format_of(data) == formats.INDEX:
        try:
            headers = [formats.read_header(shard) for shard in formats.shards_of(path)]
        except FileError as error:
            cause = error.cause if error.path == path else f"its shard {error}"
            raise FormatError(cause) from error
        container = "safetensors"
        shards = tuple(ParameterFile(each.path, each.file_bytes, 0) for each in headers)
    else:
        headers = [formats.parse_header(data, path)]
        container = headers[0].format
    size = len(data) + sum(shard.file_bytes for shard in shards)
    warnings = _not_stored(headers)
    facts = ModuleFacts(path, container, kernels=(), warnings=warnings, parameter_files=shards)
    return [PlainArtifact.of(name, size, _const(headers), facts)]


def _const(headers: Sequence[Header]) -> Part:
    """The const component, with a part for each key. Shared bytes belong to the first."""
    owned: Counter[str] = Counter()
    for header in headers:
        end = 0
        for tensor in sorted(header.tensors, key=lambda tensor: tensor.offset):
            reach = tensor.offset + tensor.stored_bytes if tensor.file == header.path else 0
            owned[tensor.key] += max(reach - max(tensor.offset, end), 0)
            end = max(end, reach)
    keys = (Part(key, size, (), "parameter") for key, size in owned.items())
    return parts.sum_of(parts.CONST, keys, "component")


def _not_stored(headers: Sequence[Header]) -> tuple[str, ...]:
    groups = {
        "splats": [t for each in headers for t in each.tensors if t.splat is not None],
        "in other files": [t for each in headers for t in each.tensors if t.file != each.path],
    }
    return tuple(
        f"stores no data for {plural(len(own), 'key')} ({what}), "
        f"which would be {show(sum(tensor.length for tensor in own))}"
        for what, own in groups.items()
        if own
    )


KIND = ArtifactKind(formats.NOUN, (), lambda data: formats.format_of(data) is not None, _read)
