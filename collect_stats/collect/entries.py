"""Makes a report's entries: one list of steps, each of which adds what it knows of a module."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from collect_stats.collect.compressed import Compressor
from collect_stats.collect.inputs import Input
from collect_stats.collect.libraries import Libraries, objects_of
from collect_stats.collect.named_weights import Namer, with_naming
from collect_stats.collect.parameter_files import ParameterChecker
from collect_stats.collect.recorded import StaleRecord
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.model.advice import Evidence
from collect_stats.model.memory import Memory
from collect_stats.model.metrics import (
    FILE_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    VM_BYTES,
)
from collect_stats.model.report import CompilationInfo, Entry, IrStats
from collect_stats.model.totals import with_whole_files
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.artifacts import read_artifacts
from collect_stats.read.compiler.statistics import corrected, read_stream_stats
from collect_stats.read.shapes import Shapes, combined, shapes_of_model


class ArtifactContext(msgspec.Struct, frozen=True):
    """What an entry is about: an artifact, its file, and what its compile wrote beside it."""

    artifact: Artifact
    file: Input
    stats: dict[str, int] | None
    model_shapes: Callable[[], Shapes | None]  # Asking may mean reading the whole model.

    @property
    def place(self) -> str:
        """Where the artifact lies in its file. Empty if it is the whole file."""
        return self.artifact.name.removeprefix(self.file.info.name)


Step = Callable[[Entry, ArtifactContext], Entry]


class Extras(msgspec.Struct, frozen=True):
    """What the user wants to know of each module, beyond its sizes."""

    detail: bool = True  # Its kernels and its tree.
    parameter_files: tuple[str, ...] = ()  # To check its keys against.
    compressed: bool = False
    weight_files: tuple[str, ...] = ()  # Sources of models, to name its constants from.
    own_weights: bool = False  # The same, from the model that the build compiled it from.
    advice: bool = False
    steps: tuple[Step, ...] = ()  # The caller's own, which follow the usual ones.


USUAL = Extras()


def _with_stack(entry: Entry) -> Entry:
    """The entry with its largest stack frame, or a bound if some kernel does not tell its own."""
    kernels = entry.kernels or ()
    if not (known := [each for each in kernels if each.stack_bytes is not None]):
        return entry
    deepest = max(known, key=lambda each: each.stack_bytes or 0)
    if len(known) == len(kernels):
        return replace(
            entry, memory=Memory(stack_bytes=deepest.stack_bytes, stack_kernel=deepest.name)
        )
    bound = {"stack_bytes": deepest.stack_bytes or 0}
    bounds = (entry.lower_bounds or {}) | bound
    return replace(entry, memory=Memory(lower_bounds=bound), lower_bounds=bounds)


class Steps:
    """Makes entries. What several modules share, such as a parameter file, is read once."""

    def __init__(self, extras: Extras, diagnostics: Diagnostics) -> None:
        self._extras, self._diagnostics = extras, diagnostics
        self._compressor = Compressor(diagnostics)
        self._parameters = ParameterChecker(extras.parameter_files, diagnostics)
        self.namer = Namer(extras.weight_files, diagnostics)
        self._steps: list[Step] = [
            self._add_statistics,
            self._add_parameter_files,
            lambda entry, _: with_shipped_bytes(entry),
            lambda entry, _: _with_stack(entry),
            self._add_weights,
            self._add_download_size,
            *extras.steps,
        ]

    def entry_of(self, context: ArtifactContext) -> Entry:
        artifact, file = context.artifact, context.file
        measurement, time_ms = file.record.measurement if file.record else None, file.logged_ms
        if time_ms is None and measurement:
            time_ms = measurement.wall_ms[0]
        entry = Entry(
            replace(file.info, name=artifact.name),
            artifact.sizes,
            time_ms,
            module=artifact.facts(detail=self._extras.detail),
            measurement=measurement,
        )
        for step in self._steps:
            entry = step(entry, context)
        return entry

    def evidence_on(self, entry: Entry, context: ArtifactContext, *, is_alone: bool) -> Evidence:
        """What advice needs to know of the entry that was made last."""
        from collect_stats.collect.evidence import evidence_on

        sources = [as_text(path) for path in self.namer.last_sources]
        path, place = context.file.path, context.place
        return evidence_on(
            entry, context.artifact, path, place, sources, self._diagnostics, is_alone=is_alone
        )

    def _add_statistics(self, entry: Entry, context: ArtifactContext) -> Entry:
        if context.stats is None:
            return entry
        shapes = context.artifact.shapes()
        if shapes != "dynamic":
            shapes = combined(shapes, context.model_shapes())
        # A compiler that knows parameters adds up its constants, and const may be just their keys.
        sizes = entry.module_component_sizes
        const_bytes = 0 if entry.loaded_parameters else sizes.const_component_bytes
        known, bounds = corrected(context.stats, shapes, const_bytes)
        ir_stats = IrStats(context.stats.get("dispatch_count"))
        return replace(entry, ir_stats=ir_stats, stream_stats=known, lower_bounds=bounds)

    def _add_parameter_files(self, entry: Entry, context: ArtifactContext) -> Entry:
        return self._parameters.with_statuses(entry, context.file.path)

    def _add_weights(self, entry: Entry, context: ArtifactContext) -> Entry:
        model = context.file.source_path if self._extras.own_weights else None
        return with_naming(entry, self.namer.naming(entry, context.file.path, context.place, model))

    def _add_download_size(self, entry: Entry, context: ArtifactContext) -> Entry:
        if not self._extras.compressed:
            return entry
        path, objects = context.file.path, objects_of(context.artifact)
        return self._compressor.with_compressed_bytes(entry, path, context.place, objects)


def compiled_entry(
    path: StrPath,
    stats_path: StrPath,
    info: CompilationInfo,
    model_shapes: Shapes | None = None,
    *,
    extras: Extras = USUAL,
) -> Entry:
    """The entry for what one compile wrote, which may not include statistics.

    The folder will move, and no report is there yet, so a fault becomes a warning of the module.
    """
    artifact, *others = read_artifacts(path, info.name)
    if others:
        raise FileError(as_text(path), "holds several modules, where a compile writes one")
    stats = read_stream_stats(stats_path) if os.path.exists(stats_path) else None
    artifact = Libraries(Diagnostics(lambda _: None), is_fresh=True).linked(artifact, path)
    context = ArtifactContext(artifact, Input(info, os.fspath(path)), stats, lambda: model_shapes)
    notes: list[str] = []
    diagnostics = Diagnostics(notes.append)
    entry = Steps(extras, diagnostics).entry_of(context)
    notes += [f"{problem.path}: {problem.message}" for problem in diagnostics.problems]
    assert entry.module
    folder = as_text(os.path.dirname(path)) + "/"
    warnings = (*entry.module.warnings, *(note.removeprefix(folder) for note in notes))
    return replace(entry, module=replace(entry.module, warnings=warnings))


def read_entries(
    inputs: Sequence[Input], diagnostics: Diagnostics, extras: Extras, folders: Sequence[StrPath]
) -> Iterator[tuple[Entry, Evidence | None]]:
    """The entry of each artifact in `inputs`, and any evidence for advice.

    `folders` are searched for static libraries.
    """
    steps, libraries = Steps(extras, diagnostics), Libraries(diagnostics, folders)
    # A model is compiled for several targets.
    shapes_of = functools.cache(lambda model: shapes_of_model(model) if model else None)
    stale_records, without_source = [], []
    for done, file in enumerate(inputs):
        diagnostics.progress(done, len(inputs))
        artifacts = []
        with diagnostics.catching(file.info.name):
            for artifact in read_artifacts(file.path, file.info.name):
                artifacts.append(libraries.linked(artifact, file.path))
        if len(artifacts) != 1:  # What is known of a whole file cannot be shared out.
            file = Input(file.info, file.path, rule=file.rule)
        if isinstance(file.record_error, StaleRecord):
            stale_records.append(file.record_error.path)
        elif file.record_error:
            diagnostics.fail(file.record_error)
        if not file.source_path:
            without_source.append(file.info.name)
        stats = file.recorded_stats
        if stats is None and file.stats_path:
            with diagnostics.catching():
                stats = read_stream_stats(file.stats_path)
        model_shapes = functools.partial(shapes_of, file.model_path)
        for artifact in artifacts:
            context = ArtifactContext(artifact, file, stats, model_shapes)
            entry = steps.entry_of(context)
            for warning in entry.module.warnings if entry.module else ():
                diagnostics.warn(f"{as_text(file.path)}: {warning}")
            is_alone = len(inputs) == len(artifacts) == 1
            yield (
                entry,
                steps.evidence_on(entry, context, is_alone=is_alone) if extras.advice else None,
            )
    diagnostics.progress(len(inputs), len(inputs))
    diagnostics.warn_of(stale_records, "is not used: the module has changed since")
    steps.namer.warn_of_idle_sources()
    if extras.own_weights:
        hint = "build.ninja names no model for it; give that with --weights"
        diagnostics.warn_of(without_source, hint)


def with_shipped_bytes(entry: Entry) -> Entry:
    """Sets `shipped_bytes`. If a term is unknown it is null, and what is known is a lower bound."""
    assert entry.module
    if entry.module.shipped_bytes is None:  # Or else only a part of its file ships.
        entry = _with_own_sum(entry)
    return with_whole_files(entry)


def _with_own_sum(entry: Entry) -> Entry:
    """The entry with the sum of its file, what it loads, and its library."""
    module, sizes = entry.module, entry.module_component_sizes
    assert module
    if None not in (terms := (sizes.file_bytes, module.parameter_bytes, module.library_bytes)):
        return replace(entry, module=replace(module, shipped_bytes=sum(filter(None, terms))))
    components = entry.components
    known = {
        FILE_BYTES: sum(part.bytes for part in components),
        PARAMETER_BYTES: module.parameter_bytes or 0,
        LIBRARY_BYTES: module.library_bytes or 0,
    }
    known |= {SHIPPED_BYTES: sum(known.values()), VM_BYTES: components[0].bytes}
    bounds = {
        metric.key: size for metric, size in known.items() if size and metric.read(entry) is None
    }
    bounds[SHIPPED_BYTES.key] = known[SHIPPED_BYTES]
    return replace(entry, lower_bounds=(entry.lower_bounds or {}) | bounds)
