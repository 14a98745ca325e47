"""Which of the modules that are not on disk a ninja build has tried to make.

A command that fails leaves no trace in the log, and nothing records which targets were asked for.
"""

from collections.abc import Mapping, Set

import msgspec

from collect_stats.model.log import MODULE_SUFFIX
from collect_stats.ninja.edge import Edge
from collect_stats.ninja.manifest import Manifest


class ModuleEdges(msgspec.Struct, frozen=True):
    """The edges of one manifest that make modules, each with its module's path."""

    manifest: Manifest
    logged: Mapping[Edge, str]
    absent: Mapping[Edge, str]


def tried_modules(manifests: list[ModuleEdges]) -> set[str]:
    """The absent modules that are default targets, or in a target whose other modules were made."""
    if not any(each.absent for each in manifests):
        return set()
    defaults = [each.manifest.built_by_default({*each.logged, *each.absent}) for each in manifests]
    made = [
        {path for edge, path in each.logged.items() if edge in default}
        for each, default in zip(manifests, defaults, strict=True)
    ]
    tried: set[str] = set()
    for each, default, own in zip(manifests, defaults, made, strict=True):
        # If another manifest explains all this and more, ninja was given that one.
        if not any(own < other for other in made):
            optional = {
                edge for edge, path in each.logged.items() if not any(path in m for m in made)
            }
            edges = default | _of_unfinished_targets(each, optional - each.absent.keys())
            tried.update(path for edge, path in each.absent.items() if edge in edges)
    return tried


def _of_unfinished_targets(modules: ModuleEdges, made: Set[Edge]) -> set[Edge]:
    """The absent modules that each target with one of `made` also has."""
    if not made or not modules.absent:
        return set()
    manifest = modules.manifest
    lacking_with: dict[Edge, list[set[Edge]]] = {}
    for target in set(manifest.edges_that_mention(MODULE_SUFFIX.encode())):
        members = set(filter(None, map(manifest.edge, target.prerequisites())))
        lacking = members & modules.absent.keys()
        if lacking or target not in modules.absent:
            for member in members & made:
                lacking_with.setdefault(member, []).append(lacking)
    return set[Edge]().union(*(set.intersection(*each) for each in lacking_with.values()))
