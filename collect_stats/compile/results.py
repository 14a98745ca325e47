"""Turns what a compile left behind into its result: an entry, or a problem."""

import os
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME
from collect_stats.collect.entries import compiled_entry
from collect_stats.collect.named_weights import Namer, with_naming
from collect_stats.collect.parameter_files import with_files_moved
from collect_stats.compile.cache.store import files_in
from collect_stats.compile.out_dir import deliver
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.compile.watching import Facts, FailureSite, Outcome
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import as_text
from collect_stats.model.advice import Evidence
from collect_stats.model.metrics import median
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry, Problem
from collect_stats.model.weights import NamedWeights

_MOST_OTHER_KERNELS = 5


def read_entry(spec: CompileSpec, folder: Path, facts: Facts) -> Entry:
    module, statistics = folder / MODULE_FILENAME, folder / SCHEDULING_STATS_FILENAME
    measurement = facts.measurement
    entry = compiled_entry(module, statistics, spec.info, model_shapes=facts.model_shapes)
    return replace(
        entry,
        compilation_time_ms=median(measurement.wall_ms) if measurement.wall_ms else None,
        measurement=replace(measurement, flags=tuple(as_text(flag.given) for flag in spec.flags)),
    )


def own_weights(entry: Entry, spec: CompileSpec, folder: Path) -> NamedWeights | None:
    """Names the constants from the module's model. No one asked, so naming none is no fault."""
    if not spec.watch.names_weights or (spec.inquiry and spec.inquiry.changes_names):
        return None
    namer = Namer((), Diagnostics(lambda _: None), is_unasked=True)
    return namer.naming(entry, os.fspath(folder / MODULE_FILENAME), "", os.fspath(spec.model.path))


def inquired(
    spec: CompileSpec, entry: Entry, facts: Facts, folder: Path
) -> tuple[Entry, Facts, Evidence | None]:
    """The entry and the facts with what the user's own files add, and any evidence for advice."""
    inquiry, model = spec.inquiry, spec.model.path
    if inquiry and inquiry.changes_names:
        entry = inquiry.with_parameters(entry)
        facts = replace(facts, naming=inquiry.naming(entry, folder, model))
    elif facts.naming is None:  # It was cached by a command that had such files.
        facts = replace(facts, naming=own_weights(entry, spec, folder))
    return entry, facts, inquiry.evidence(entry, folder, model) if inquiry else None


def success(
    spec: CompileSpec,
    entry: Entry,
    facts: Facts,
    folder: Path,
    cached_in: Path | None,
    out_folder: Path | None,
) -> CompileResult:
    """Completes the entry, and copies `folder` out. If the copy fails, the entry still stands."""
    entry = spec.watch.completed(with_naming(entry, facts.naming), facts, spec.model)
    kept_in, problems = cached_in, []
    if out_folder:
        try:
            deliver({str(f.relative_to(folder)): f for f in files_in(folder)}, out_folder)
            kept_in = out_folder
        except FileError as error:
            problems.append(Problem(error.path, error.cause))
    entry = with_files_moved(entry, folder, kept_in)
    assert entry.module
    module = replace(entry.module, path=as_text(kept_in / MODULE_FILENAME) if kept_in else None)
    if module.library and module.library.path and Path(module.library.path).is_relative_to(folder):
        path = kept_in and as_text(kept_in / Path(module.library.path).relative_to(folder))
        module = replace(module, library=replace(module.library, path=path or None))
    return CompileResult(spec, replace(entry, module=module), tuple(problems))


def failure(
    spec: CompileSpec, message: str, command: str | None = None, log: str | None = None
) -> CompileResult:
    problem = Problem(_model_path(spec), message, spec.info.name, command and as_text(command), log)
    return CompileResult(spec, None, (problem,))


def failed_compile(
    spec: CompileSpec, outcome: Outcome, command: str, log: str | None
) -> CompileResult:
    site, spent = outcome.site or FailureSite(), outcome.facts.measurement
    message = f"{spec.info.name}: {_place(site)}{spec.compiler_noun} {outcome.failure}"
    [problem] = failure(spec, message, command, log).problems
    problem = replace(
        problem,
        kernel=site.culprits[0].kernel if site.culprits else None,
        phase=site.phase,
        cpu_ms=spent.cpu_ms[-1],
        peak_rss_bytes=spent.peak_rss_bytes[-1] or None,
    )
    if outcome.site is None or site.culprits:
        problem = spec.watch.explained(problem, outcome.facts, spec.model.path)
    return CompileResult(spec, None, (problem,), site)


def _place(site: FailureSite) -> str:
    places = [f"phase {site.phase}"] if site.phase else []
    if site.culprits:
        first, *others = site.culprits
        places.append(f"{show(first.cpu_ms, 'ms')} into kernel {first.kernel}")
        if others:
            shown = ", ".join(each.kernel for each in others[:_MOST_OTHER_KERNELS])
            more = len(others) - _MOST_OTHER_KERNELS
            places[-1] += f" (also in {shown}{f' and {more} more' if more > 0 else ''})"
    return f"in {', '.join(places)}, " if places else ""


def describe(spec: CompileSpec, error: Exception) -> str:
    if isinstance(error, FileError) and error.path == _model_path(spec):
        return error.cause
    return str(error)


def _model_path(spec: CompileSpec) -> str:
    return spec.model.unavailable.path if spec.model.unavailable else as_text(spec.model.path)
