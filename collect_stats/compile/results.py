"""Turns what a compile left behind into a report of one entry, or of one problem."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME
from collect_stats.collect.entries import compiled_entry
from collect_stats.collect.named_weights import Namer, with_naming
from collect_stats.collect.parameter_files import with_files_moved
from collect_stats.compile.cache.store import Facts, files_in
from collect_stats.compile.jobs import Job
from collect_stats.compile.own_files import OwnFiles, head_of
from collect_stats.compile.task import Outcome
from collect_stats.diagnostics import Diagnostics
from collect_stats.digests import file_digest, recall
from collect_stats.errors import FileError, no_progress
from collect_stats.files import as_text, naming, replacing
from collect_stats.model.ir_facts import IrFacts
from collect_stats.model.metrics import median
from collect_stats.model.profile import KernelTime
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.model.weights import Naming
from collect_stats.profile.entries import with_profile
from collect_stats.profile.phase_dumps import read_ir_facts
from collect_stats.profile.source_lines import with_ir_facts, with_onnx_nodes, with_sources
from collect_stats.read.artifacts import kind_of
from collect_stats.record.record_file import RECORD_SUFFIX
from collect_stats.toolchain.flags import bare_name

LOG_FILENAME = "compile.log"
# In a folder from before `OwnFiles`, this lists the other files that a compile wrote.
_SIDE_OUTPUTS = ".side-outputs"
_MOST_OTHER_KERNELS = 5
_USUAL_OUTPUTS = (MODULE_FILENAME, SCHEDULING_STATS_FILENAME)


def read_entry(job: Job, folder: Path, facts: Facts) -> Entry:
    module, statistics = (folder / name for name in _USUAL_OUTPUTS)
    measurement = facts.measurement
    entry = compiled_entry(module, statistics, job.info, model_shapes=facts.model_shapes)
    return replace(
        entry,
        compilation_time_ms=median(measurement.wall_ms),
        measurement=replace(measurement, flags=tuple(as_text(flag.given) for flag in job.flags)),
    )


def with_facts(entry: Entry, job: Job, facts: Facts) -> Entry:
    """Adds to what `read_entry` gave the names of its weights and, if it was watched, the rest."""
    entry = with_naming(entry, facts.naming)
    if facts.profiles:
        entry = with_profile(entry, facts.profiles)
    return with_ir_facts(entry, facts.ir_facts, job.model) if facts.ir_facts else entry


def ir_facts_of(job: Job, phases: Path, mlir: Path, mlir_name: str) -> IrFacts:
    return with_onnx_nodes(read_ir_facts(phases, mlir, bare_name(mlir_name)), job.model)


def with_source(failed: Report, job: Job, facts: IrFacts) -> Report:
    """For the report of a `compile_failure` that names a kernel."""
    [problem] = failed.problems
    [kernel] = with_sources((KernelTime(problem.kernel or "", 0),), facts, job.model)
    return replace(failed, problems=(replace(problem, source=kernel.source),))


def own_weights(entry: Entry, job: Job, folder: Path) -> Naming | None:
    """No one asked for them, so a model that names none, as MLIR bytecode, is no fault."""
    namer = Namer((), Diagnostics(lambda _: None), no_progress)
    return namer.naming(entry, os.fspath(folder / MODULE_FILENAME), "", os.fspath(job.model))


def success(entry: Entry, folder: Path, cached_in: Path | None, out_folder: Path | None) -> Report:
    """Copies `folder` to `out_folder`. If that fails it is a problem, but the entry stands."""
    kept_in, problems = cached_in, []
    if out_folder:
        try:
            _deliver({str(f.relative_to(folder)): f for f in files_in(folder)}, out_folder)
            kept_in = out_folder
        except FileError as error:
            problems.append(Problem(error.path, error.cause))
    entry = with_files_moved(entry, folder, kept_in)
    assert entry.module
    module = replace(entry.module, path=as_text(kept_in / MODULE_FILENAME) if kept_in else None)
    if module.library and module.library.path and Path(module.library.path).is_relative_to(folder):
        path = kept_in and as_text(kept_in / Path(module.library.path).relative_to(folder))
        module = replace(module, library=replace(module.library, path=path or None))
    return Report(compilation_statistics=(replace(entry, module=module),), problems=tuple(problems))


def failure(job: Job, message: str, command: str | None = None, log: str | None = None) -> Report:
    problem = Problem(_model_path(job), message, job.info.name, command and as_text(command), log)
    return Report(compilation_statistics=(), problems=(problem,))


def compile_failure(
    job: Job, which: str, outcome: Outcome, command: str, log: str | None, reproducer: str | None
) -> Report:
    """`which` names the compiler."""
    where, spent = outcome.whereabouts, outcome.measurement
    message = f"{job.info.name}: {_place(outcome)}{which} {outcome.failure}"
    [problem] = failure(job, message, command, log).problems
    problem = replace(
        problem,
        kernel=where.culprits[0].kernel if where and where.culprits else None,
        phase=where.phase if where else None,
        cpu_ms=spent.cpu_ms[-1],
        peak_rss_bytes=spent.peak_rss_bytes[-1] or None,
        reproducer=reproducer,
        advice=None if where else "`collect-stats profile` names the phase and the kernel",
    )
    return Report(compilation_statistics=(), problems=(problem,))


def _place(outcome: Outcome) -> str:
    where = outcome.whereabouts
    if where is None or not (where.phase or where.culprits):
        return ""
    places = [f"phase {where.phase}"] if where.phase else []
    if where.culprits:
        first, *others = where.culprits
        places.append(f"{show(first.cpu_ms, 'ms')} into kernel {first.kernel}")
        if others:
            shown = ", ".join(each.kernel for each in others[:_MOST_OTHER_KERNELS])
            more = len(others) - _MOST_OTHER_KERNELS
            places[-1] += f" (also in {shown}{f' and {more} more' if more > 0 else ''})"
    return f"in {', '.join(places)}, "


def describe(job: Job, error: Exception) -> str:
    if isinstance(error, FileError) and error.path == _model_path(job):
        return error.cause
    return str(error)


def _model_path(job: Job) -> str:
    return job.unavailable.path if job.unavailable else as_text(job.model)


def _deliver(files: Mapping[str, Path], destination: Path) -> None:
    """Each file arrives whole or not at all, and none in the place of one of the user's."""
    with naming(destination, "written"):
        earlier = _unlisted_outputs(destination)
        own = OwnFiles(destination, earlier.__contains__)
        try:
            digests = {name: file_digest(file) for name, file in files.items()}
            own.check(digests)
            own.remove(earlier, keep=files)
            own.note(digests)
            for name, file in files.items():
                with replacing(destination / name) as draft:
                    shutil.copyfile(file, draft)
            own.settle(digests)
        except (OSError, FileError):
            own.remove(earlier)  # What is left would be taken for this compile's.
            raise


def discard(out_folder: Path) -> None:
    """Removes what an earlier run delivered, which could be taken for this one's."""
    earlier = _unlisted_outputs(out_folder)
    OwnFiles(out_folder, earlier.__contains__).remove(earlier)


def _unlisted_outputs(folder: Path) -> list[str]:
    """What a run left that kept no list: a module and its statistics, with no build's record."""
    module, statistics = (head_of(folder / name) for name in _USUAL_OUTPUTS)
    is_built = os.path.lexists(folder / f"{MODULE_FILENAME}{RECORD_SUFFIX}")
    if is_built or not kind_of(module) or b'"stream-aggregate"' not in statistics:
        return []
    if (others := recall(folder / _SIDE_OUTPUTS, list[bytes])) is None:
        return [*_USUAL_OUTPUTS]
    return [*_USUAL_OUTPUTS, _SIDE_OUTPUTS, *map(os.fsdecode, others)]


def keep_log(log: Path, out_folder: Path | None, log_dir: Path | None) -> str | None:
    """Saves a failed compile's log, and removes any older module that it could be taken for."""
    with contextlib.suppress(FileError):
        if out_folder:
            _deliver({LOG_FILENAME: log}, out_folder)
            return as_text(out_folder / LOG_FILENAME)
    for folder in dict.fromkeys((log_dir, None)):
        with contextlib.suppress(OSError):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            handle, path = tempfile.mkstemp(".log", "collect-stats-", folder)
            os.close(handle)
            return as_text(shutil.copyfile(log, path))
    return None


def joined(reports: Sequence[Report]) -> Report:
    return Report(
        compilation_statistics=tuple(e for each in reports for e in each.compilation_statistics),
        problems=tuple(problem for each in reports for problem in each.problems),
    )
