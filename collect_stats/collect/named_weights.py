"""Completes an entry with the names of its weights. The search, and so numpy, is loaded late."""

import functools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model import parts
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry
from collect_stats.model.weights import (
    NamedWeights,
    SourceFacts,
    Weight,
    is_made_up,
    with_weights,
)
from collect_stats.read.binary.window import Source, align_up, open_window

if TYPE_CHECKING:
    from collect_stats.weights.module_pools import WeightPool
    from collect_stats.weights.source_tensor import WeightSource

SEARCHED_CONTAINERS = ("zip", "flat")
_ALIGNMENT_BYTES = 64
_TINY_MODEL = 10  # Times smaller than the pools.


class Namer:
    """Names a module's weights from sources. The `given` ones are tried on every module.

    With `is_unasked`, a module's own model that cannot be read is no problem: the result says why.
    """

    def __init__(
        self, given: Sequence[str], diagnostics: Diagnostics, *, is_unasked: bool = False
    ) -> None:
        self._diagnostics, self._is_unasked = diagnostics, is_unasked
        self._given: dict[str, WeightSource] = {}
        for path in given:
            with diagnostics.catching():
                self._given[path] = source = _read(path)
                if source.left_out:
                    diagnostics.warn(f"{as_text(path)}: {source.left_out}")
        self._unused: dict[str, None] = {}
        self._used: set[str] = set()
        self.last_sources: list[str] = []  # Those that the last module was found to belong to.
        # A model's targets follow each other, and its tensors may be large.
        self._own_model = functools.lru_cache(maxsize=1)(self._read_own)

    def _read_own(self, path: str) -> "WeightSource | str":
        """The model, or why it cannot be read."""
        try:
            return _read(path)
        except FileError as error:
            if not self._is_unasked:
                self._diagnostics.fail(error)
            return f"{os.path.basename(error.path)}: {error.cause}"

    def naming(self, entry: Entry, path: str, place: str, model: str | None) -> NamedWeights | None:
        """The names of its weights. None without a source, and for what is no compiled module."""
        self.last_sources = []
        if not (self._given or model) or not entry.module:
            return None
        if entry.module.container not in SEARCHED_CONTAINERS:
            if self._given or not self._is_unasked:
                cause = "is not a .vmfb module, so no weights are named"
                self._diagnostics.warn(f"{entry.name}: {cause}")
            return _skipped("only a .vmfb module is searched for them")
        try:
            with open_window(path) as file:
                return self._named(entry, file, place, model)
        except FileError as error:
            if self._given or not self._is_unasked:
                self._diagnostics.fail(error)
            return _skipped(f"{os.path.basename(error.path)}: {error.cause}")

    def _named(self, entry: Entry, file: Source, place: str, model: str | None) -> NamedWeights:
        from collect_stats.weights.module_pools import pools_of, was_compiled_from

        pools = pools_of(entry, file, place)
        if not (pools or self._given or entry.loaded_parameters):
            return NamedWeights((), {})
        sources, skipped = dict(self._given), None
        if model and isinstance(own := self._own_model(model), str):
            if not sources:
                return _skipped(own)
            skipped = own
        elif model and not isinstance(own, str):
            sources[model] = own
            skipped = own.left_out and f"{as_text(os.path.basename(model))}: {own.left_out}"
        from collect_stats.weights.naming import name_weights

        weights, found = name_weights(pools, sources, self._diagnostics.progress)
        weights += _declared(entry, weights, sources, found)
        models = [path for path, each in sources.items() if each.is_model]
        known = [path for path in models if path == model or path in found]
        # Many files share a name, so it proves only a model too small to be taken for the weights.
        namesakes = (
            [] if found or known else [p for p in models if was_compiled_from(file, place, p)]
        )
        pool_bytes = sum(len(pool.data) for pool in pools)
        models = known or [p for p in namesakes if _TINY_MODEL * _size(sources[p]) < pool_bytes]
        self._note_use(found, models)
        if self._given and not (found or models):
            cause = _nothing_named(entry, self._given, is_namesake=bool(namesakes))
            self._diagnostics.warn(f"{entry.name}: {cause}")
        facts = _facts_of(sources[models[0]], weights, pools) if models else SourceFacts()
        by_type = _bytes_by_type(sources, found or Counter(models))
        return NamedWeights(tuple(weights), by_type, replace(facts, skipped=skipped))

    def _note_use(self, found: Mapping[str, int], models: Sequence[str]) -> None:
        self.last_sources = [*models, *found]
        self._used.update(self.last_sources)
        if any(path in found and not each.is_model for path, each in self._given.items()):
            # A checkpoint goes first, and may leave its model nothing to name.
            self._used.update(path for path, each in self._given.items() if each.is_model)
        if found or models:
            self._unused.update(dict.fromkeys(self._given))

    def warn_of_idle_sources(self) -> None:
        """Warns of given sources that named nothing in modules that another source belongs to."""
        idle = [as_text(path) for path in self._unused if path not in self._used]
        self._diagnostics.warn_of(idle, "names nothing; is it another model's?")


def _read(path: str) -> "WeightSource":
    from collect_stats.weights.sources import read_source

    return read_source(path)


def _size(source: "WeightSource") -> int:
    return sum(len(tensor.data) for tensor in source.tensors)


def _skipped(why: str) -> NamedWeights:
    return NamedWeights(None, None, SourceFacts(skipped=why))


def _declared(
    entry: Entry,
    weights: Sequence[Weight],
    sources: Mapping[str, "WeightSource"],
    found: Counter[str],
) -> list[Weight]:
    """The parameters that a model declares, and that are not among `weights`. Adds to `found`."""
    sizes = {each.key: each.bytes for each in entry.loaded_parameters}
    for weight in weights:
        if weight.part == parts.PARAMETERS:
            sizes.pop(weight.pool, None)
    declared = []
    for path, source in sources.items():
        for each in source.parameters:
            if size := sizes.pop(each.name, 0):
                found[path] += size
                place, generated = (parts.PARAMETERS, each.name, 0), is_made_up(each.name)
                types = (each.type, each.type, each.shape)
                weight = Weight(each.name, size, size, "verbatim", *types, *place)
                declared.append(replace(weight, generated=generated))
    return declared


def _facts_of(
    model: "WeightSource", weights: Sequence[Weight], pools: Sequence["WeightPool"]
) -> SourceFacts:
    """What a module's model tells. Whatever of it was not found may be among the unnamed bytes."""
    if model.left_out:
        return SourceFacts(decimal_numbers=model.decimal_numbers)
    inside = [each for each in weights if each.part == parts.CONST]
    unnamed = sum(len(pool.data) for pool in pools if pool.part == parts.CONST)
    unnamed -= sum(align_up(each.bytes, _ALIGNMENT_BYTES) for each in inside)
    model_bytes = _size(model)
    not_found = max(model_bytes - sum({w.name: w.source_bytes for w in weights}.values()), 0)
    return SourceFacts(model_bytes, max(unnamed - not_found, 0), model.decimal_numbers)


def _bytes_by_type(sources: Mapping[str, "WeightSource"], found: Counter[str]) -> dict[str, int]:
    """The bytes by element type of the checkpoints or the models, whichever named most.

    A name in several versions of a model counts once.
    """
    best_first = [sources[path] for path, _ in found.most_common()]
    totals: Counter[str] = Counter()
    seen: set[str] = set()
    for source in best_first:
        if source.is_model == best_first[0].is_model:
            sizes = [(each.name, each.type, len(each.data)) for each in source.tensors]
            sizes += [(each.name, each.type, each.bytes) for each in source.parameters]
            for name, element_type, size in sizes:
                if name not in seen:
                    totals[element_type] += size
            seen.update(name for name, _, _ in sizes)
    return dict(totals)


def _nothing_named(
    entry: Entry, sources: Mapping[str, "WeightSource"], *, is_namesake: bool
) -> str:
    names = ", ".join(as_text(os.path.basename(path)) for path in sources)
    const_bytes = entry.module_component_sizes.const_component_bytes
    if any(each.file is None for each in entry.loaded_parameters):
        cause = "its parameter file is not at hand, so give that with --parameters"
    elif not any(map(_size, sources.values())):
        cause = "there is none to look for"
    elif is_namesake and const_bytes:
        cause = "the compiler has computed new values from all of them, or the file has changed"
    elif const_bytes or entry.loaded_parameters:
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
        source=naming.source,
        tree=entry.tree and _hung(entry.tree, naming.weights or ()),
    )
    return replace(entry, module=module)


def _hung(tree: Part, weights: Sequence[Weight]) -> Part:
    """The tree with each weight under its pool. Embedded pools share a section of the VM part."""
    by_pool: dict[tuple[str, str], list[Weight]] = {}
    for weight in weights:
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
