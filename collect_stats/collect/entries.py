"""Joins each artifact with its name, statistics and time. `run` joins its modules here too."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.collect.compressed import Compressor
from collect_stats.collect.extras import Extras
from collect_stats.collect.inputs import Input
from collect_stats.collect.libraries import Libraries, objects_of
from collect_stats.collect.named_weights import Namer, with_naming
from collect_stats.collect.recorded import Recorded, Records
from collect_stats.collect.shipping import with_shipped_bytes
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, Progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.report import CompilationInfo, Entry, IrStats
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.artifacts import read_artifacts
from collect_stats.read.compiler.misleading import corrected
from collect_stats.read.compiler.statistics import read_stream_stats
from collect_stats.read.shapes import Shapes, combined, shapes_of_model


def compiled_entry(
    path: StrPath, stats_path: StrPath, info: CompilationInfo, model_shapes: Shapes | None = None
) -> Entry:
    """The entry for what one compile wrote, which may not include statistics."""
    artifacts = list(read_artifacts(path, info.name))
    if len(artifacts) > 1:
        raise FileError(as_text(path), "holds several modules, where a compile writes one")
    stats = read_stream_stats(stats_path) if os.path.exists(stats_path) else None
    # A damaged object gives the module a warning, and there is no report yet to take a problem.
    linked = Libraries(Diagnostics(lambda _: None), is_fresh=True).linked(artifacts[0], path)
    entry = _entry(linked, info, None, detail=True)
    entry = _with_statistics(entry, stats, combined(artifacts[0].shapes(), model_shapes))
    from collect_stats.collect.parameter_files import with_exported_files

    entry = with_exported_files(entry, os.fspath(path))
    return with_shipped_bytes(entry)


def read_entries(
    inputs: Sequence[Input],
    diagnostics: Diagnostics,
    progress: Progress,
    extras: Extras,
    folders: Sequence[StrPath] = (),
) -> Iterator[tuple[Artifact, Entry]]:
    """`folders` are searched for static libraries."""
    libraries = Libraries(diagnostics, folders)
    shapes_of = functools.cache(shapes_of_model)  # A model is compiled for several targets.
    compressor = Compressor(diagnostics, progress)
    with_statuses = _key_checker(extras, diagnostics) if extras.parameter_files else None
    namer = Namer(extras.weight_files, diagnostics, progress)
    records, without_source = Records(diagnostics), []
    for done, each in enumerate(inputs):
        progress(done, len(inputs))
        artifacts = [libraries.linked(a, each.path) for a in _readable_artifacts(each, diagnostics)]
        stats, time_ms, recorded = None, None, None
        # What is known of a whole file cannot be shared out among several artifacts.
        if len(artifacts) == 1:
            if recorded := records.of(each.path):
                each, stats = _with_record(each, recorded), recorded.stats
            if stats is None:
                stats = _readable_stats(each, diagnostics)
            time_ms = each.time_ms
        if not each.source_path:
            without_source.append(each.info.name)
        for artifact in artifacts:
            entry = _entry(artifact, each.info, time_ms, detail=extras.detail)
            if recorded:
                entry = replace(entry, measurement=recorded.measurement)
            if stats is not None:
                shapes = artifact.shapes()
                if each.model_path and shapes != "dynamic":
                    shapes = combined(shapes, shapes_of(each.model_path))
                entry = _with_statistics(entry, stats, shapes)
            if extras.parameter_files or (entry.module and entry.module.parameters):
                with_statuses = with_statuses or _key_checker(extras, diagnostics)
                entry = with_statuses(entry, each.path)
            entry = with_shipped_bytes(entry)
            place = artifact.name.removeprefix(each.info.name)
            model = each.source_path if extras.own_weights else None
            entry = with_naming(entry, namer.naming(entry, each.path, place, model))
            if extras.compressed:
                objects = objects_of(artifact)
                entry = compressor.with_compressed_bytes(entry, each.path, place, objects)
            for warning in entry.module.warnings if entry.module else ():
                diagnostics.warn(f"{as_text(each.path)}: {warning}")
            yield artifact, entry
    progress(len(inputs), len(inputs))
    records.warn_of_stale()
    diagnostics.warn_of(namer.idle_sources(), "names nothing; is it another model's?")
    if extras.own_weights:
        diagnostics.warn_of(
            without_source, "build.ninja names no model for it; give that with --weights"
        )


def _with_record(file: Input, recorded: Recorded) -> Input:
    """The record tells what no ninja build does."""
    return replace(
        file,
        time_ms=recorded.measurement.wall_ms[0] if file.time_ms is None else file.time_ms,
        model_path=file.model_path or recorded.model_path,
        source_path=file.source_path or recorded.model_path,
    )


def _key_checker(extras: Extras, diagnostics: Diagnostics) -> Callable[[Entry, str], Entry]:
    from collect_stats.collect.parameter_files import ParameterChecker

    return ParameterChecker(extras.parameter_files, diagnostics).with_statuses


def _readable_artifacts(file: Input, diagnostics: Diagnostics) -> Iterator[Artifact]:
    try:
        yield from read_artifacts(file.path, file.info.name)
    except FileError as error:
        diagnostics.fail(error, file.info.name)


def _readable_stats(file: Input, diagnostics: Diagnostics) -> dict[str, int] | None:
    try:
        return read_stream_stats(file.stats_path) if file.stats_path else None
    except FileError as error:
        diagnostics.fail(error)
        return None


def _entry(
    artifact: Artifact, info: CompilationInfo, time_ms: int | None, *, detail: bool
) -> Entry:
    named = replace(info, name=artifact.name)
    return Entry(named, artifact.sizes, time_ms, module=artifact.facts(detail=detail))


def _with_statistics(entry: Entry, stats: dict[str, int] | None, shapes: Shapes | None) -> Entry:
    if stats is None:
        return entry
    # A compiler that knows parameters adds up its constants, and const may be just their keys.
    loads_parameters = bool(entry.loaded_parameters)
    const_bytes = 0 if loads_parameters else entry.module_component_sizes.const_component_bytes
    known, bounds = corrected(stats, shapes, const_bytes)
    ir_stats = IrStats(stats.get("dispatch_count"))
    return replace(entry, ir_stats=ir_stats, stream_stats=known, lower_bounds=bounds)
