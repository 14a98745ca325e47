"""Gathers what advice on a module needs from its files, while those are at hand."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats.collect.named_weights import SEARCHED_CONTAINERS
from collect_stats.diagnostics import Diagnostics
from collect_stats.model import parts
from collect_stats.model.advice import LEAST_ADVISED_BYTES, BlockSample, EqualKeys, Evidence
from collect_stats.model.grouping import grouped
from collect_stats.model.report import Entry
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.binary.window import open_window

_PARAMETER_FILES = ("irpa", "safetensors", "gguf")


def evidence_on(
    entry: Entry,
    artifact: Artifact,
    path: str,
    place: str,
    sources: Sequence[str],
    diagnostics: Diagnostics,
    *,
    is_alone: bool,
) -> Evidence:
    """`place` is where the artifact lies in its file, and `sources` are its weights' files.

    The pools are read whole only if there are other modules, which may hold the same.
    """
    facts = artifact.facts(detail=True)
    # Key tables and the tensors of a parameter file are const too, but cannot be moved out.
    pool_bytes = sum(pool.bytes for pool in facts.tree.of_kind("pool")) if facts.tree else 0
    evidence = Evidence(*artifact.waste(), facts.kernels or (), pool_bytes, tuple(sources))
    constants = sum(part.bytes for part in entry.shipped_parts if part.name in parts.CONSTANTS)
    if constants < LEAST_ADVISED_BYTES:
        return evidence
    from collect_stats.weights import sampling
    from collect_stats.weights.module_pools import pools_of, tensors_in_file

    with diagnostics.catching(entry.name), open_window(path) as file:
        pools = []
        if facts.container in SEARCHED_CONTAINERS:
            pools = pools_of(entry, file, place)
        elif facts.container in _PARAMETER_FILES and not place:
            shards = [each.path for each in facts.parameter_files] or [path]
            pools = [pool for shard in shards for pool in tensors_in_file(shard)]
        keys = {(each.file, each.start): each for each in pools if each.part == parts.PARAMETERS}
        equal = (
            EqualKeys(tuple(each.name for each in group), len(group[0].data))
            for group in sampling.equal_pools(list(keys.values()))
        )
        samples = (
            BlockSample(
                file and os.path.realpath(file), sum(map(len, own)), sampling.sampled_blocks(own)
            )
            for file, own in grouped((p.file, p.data) for p in pools if not is_alone).items()
        )
        return replace(
            evidence,
            f32_bytes=sampling.f32_bytes_in([each.data for each in pools]),
            samples=tuple(samples),
            equal_keys=tuple(equal),
        )
    return evidence
