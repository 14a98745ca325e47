"""Completes an entry with the names of its weights. The search, and so numpy, is loaded late."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.files import as_text
from collect_stats.model import parts
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry
from collect_stats.model.weights import NamedWeights, Weight, with_weights
from collect_stats.read.binary.window import open_window

if TYPE_CHECKING:
    from collect_stats.weights.source_tensor import SourceTensor

_SEARCHED_CONTAINERS = ("zip", "flat")


class Namer:
    """Names a module's weights from sources. The `given` ones are tried on every module."""

    def __init__(self, given: Sequence[str], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._given = {path: own for path in given if (own := self._read(path)) is not None}
        self._unused: dict[str, None] = {}
        self._used: set[str] = set()
        # A model's targets follow each other, and its tensors may be large.
        self._own_model = functools.lru_cache(maxsize=1)(self._read)

    def _read(self, path: str) -> "list[SourceTensor] | None":
        from collect_stats.weights.sources import read_source

        with self._diagnostics.catching():
            return read_source(path)
        return None

    def naming(self, entry: Entry, path: str, place: str, model: str | None) -> NamedWeights | None:
        """The names of its weights. None without a source, and for what is no compiled module."""
        if not (self._given or model) or not entry.module:
            return None
        if entry.module.container not in _SEARCHED_CONTAINERS:
            self._diagnostics.warn(f"{entry.name}: is not a .vmfb module, so no weights are named")
            return None
        from collect_stats.weights.module_pools import pools_of

        naming = None
        with self._diagnostics.catching(), open_window(path) as file:
            pools = pools_of(entry, file, place)
            if not pools and not self._given:
                return NamedWeights((), {})
            sources = dict(self._given)
            if model and (tensors := self._own_model(model)) is not None:
                sources[model] = tensors
            if sources:
                from collect_stats.weights.naming import name_weights

                naming, used = name_weights(pools, sources, self._diagnostics.progress)
        if naming is None:
            return None
        if used:
            self._used.update(used)
            self._unused.update(dict.fromkeys(self._given))
        elif self._given or entry.module_component_sizes.const_component_bytes:
            self._diagnostics.warn(f"{entry.name}: {_nothing_named(entry, list(sources))}")
        return naming

    def idle_sources(self) -> list[str]:
        """The given sources that named nothing in modules where another source did."""
        return [as_text(path) for path in self._unused if path not in self._used]


def _nothing_named(entry: Entry, sources: Sequence[str]) -> str:
    names = ", ".join(as_text(os.path.basename(path)) for path in sources)
    if any(each.file is None for each in entry.loaded_parameters):
        cause = "its parameter file is not at hand, so give that with --parameters"
    elif entry.module_component_sizes.const_component_bytes or entry.loaded_parameters:
        cause = "are those another model's weights?"
    else:
        cause = "it has no constant pool"
    return f"no tensor of {names} is in it, so nothing is named; {cause}"


def with_naming(entry: Entry, naming: NamedWeights | None) -> Entry:
    if naming is None or entry.module is None:
        return entry
    module = replace(
        entry.module,
        weights=naming.weights,
        source_bytes_by_type=naming.source_bytes_by_type,
        tree=entry.tree and _hung(entry.tree, naming),
    )
    return replace(entry, module=module)


def _hung(tree: Part, naming: NamedWeights) -> Part:
    """The tree with each weight under its pool. Embedded pools share a section of the VM part."""
    by_pool: dict[tuple[str, str], list[Weight]] = {}
    for weight in naming.weights:
        pool = parts.EMBEDDED_DATA if weight.part == parts.VM else weight.pool
        by_pool.setdefault((weight.part, pool), []).append(weight)

    def filled(component: str, holder: Part) -> Part:
        own = by_pool.get((component, holder.name), [])
        if holder.offset is not None:  # Two pools may have one name.
            own = [each for each in own if 0 <= each.offset - holder.offset < holder.bytes]
        return with_weights(holder, own)

    components = (
        replace(each, children=tuple(filled(each.name, holder) for holder in each.children))
        for each in tree.children
    )
    return replace(tree, children=tuple(components))
