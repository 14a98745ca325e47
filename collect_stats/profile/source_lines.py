"""Completes a profiled entry with what the compiler's IR told."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.ir_facts import IrFacts, Origin
from collect_stats.model.metrics import DEVICE_PEAK_BYTES
from collect_stats.model.profile import KernelTime, SourceLine
from collect_stats.model.report import Entry
from collect_stats.profile.constant_lines import with_constant_lines
from collect_stats.weights.onnx import node_names


def with_onnx_nodes(facts: IrFacts, model: StrPath) -> IrFacts:
    """The facts with ONNX nodes in place of the lines of the imported MLIR, which no user has."""
    if Path(model).suffix.lower() != ".onnx":
        return facts
    try:
        names = node_names(model)
    except FileError as error:
        names, facts = {}, replace(facts, notes=(*facts.notes, f"No ONNX nodes: {error}."))

    def as_node(origin: Origin) -> Origin | None:
        if not origin.rank or not origin.operation:
            return None
        rank, count = origin.rank
        alike = names.get(origin.operation.removeprefix("onnx."), [])
        # Converting an old operator set adds nodes, and then ranks say nothing.
        return Origin(operation=origin.operation, node=alike[rank] if len(alike) == count else None)

    return _with_each_origin(facts, as_node)


def _with_each_origin(facts: IrFacts, change: Callable[[Origin], Origin | None]) -> IrFacts:
    kernels = [replace(each, origin=each.origin and change(each.origin)) for each in facts.kernels]
    pools = []
    for pool in facts.pools:
        own = [replace(each, origin=each.origin and change(each.origin)) for each in pool.constants]
        pools.append(replace(pool, constants=tuple(own)))
    return replace(facts, kernels=tuple(kernels), pools=tuple(pools))


def with_ir_facts(entry: Entry, facts: IrFacts, model: StrPath) -> Entry:
    """The entry, whose weights must be named already, with its source lines and memory."""
    if profile := entry.profile:
        kernels = profile.kernels and with_sources(profile.kernels, facts, model)
        notes = (*profile.notes, *facts.notes, *_old_runtime_note(entry, facts))
        profile = replace(profile, kernels=kernels, notes=notes)
    bounds = entry.lower_bounds
    if facts.memory and (key := DEVICE_PEAK_BYTES.key) in facts.memory.lower_bounds:
        bounds = (bounds or {}) | {key: facts.memory.lower_bounds[key]}
    entry = with_constant_lines(entry, facts.pools, lambda origin: source_line(origin, model))
    return replace(entry, profile=profile, memory=facts.memory, lower_bounds=bounds)


def _old_runtime_note(entry: Entry, facts: IrFacts) -> list[str]:
    version = entry.measurement.compiler_version if entry.measurement else None
    if facts.submits_repeatedly and re.match(r"(?:2\.\d+|3\.\d)\.", version or ""):
        return [
            "Runtimes before 3.10 may free buffers late. With a loop or several submissions, "
            "as here, their peak can be higher than the one given."
        ]
    return []


def with_sources(
    kernels: tuple[KernelTime, ...], facts: IrFacts, model: StrPath
) -> tuple[KernelTime, ...]:
    """The kernels with their source lines. One may go by its own name or its executable's."""
    uses = {each.executable: each for each in facts.kernels}
    uses |= {each.name: each for each in facts.kernels}
    return tuple(
        replace(each, source=source_line(use.origin, model), dispatches=use.dispatches)
        if (use := uses.get(each.name))
        else each
        for each in kernels
    )


def source_line(origin: Origin | None, model: StrPath) -> SourceLine | None:
    if origin is None:
        return None
    return SourceLine(origin.path or as_text(model), origin.line, origin.operation, origin.node)
