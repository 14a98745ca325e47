"""The way of one module: unless the cache has it, import it, compile it and keep the result."""

import contextlib
import os
import shlex
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME
from collect_stats.compile import results
from collect_stats.compile.cache.keys import absolute_objects, compile_key, watched_key
from collect_stats.compile.cache.store import Facts
from collect_stats.compile.cache.surroundings import surroundings
from collect_stats.compile.imports import ImportFailed, ImportStage, add_parameter_file, by_hand
from collect_stats.compile.invocation import Bounds, Invocation
from collect_stats.compile.jobs import Job
from collect_stats.compile.settings import Settings
from collect_stats.compile.task import (
    Outcome,
    Task,
    first_samples,
    side_folder,
    side_log,
    side_phases,
)
from collect_stats.digests import stamp, unchanged
from collect_stats.errors import CollectStatsError, FileError, Warn
from collect_stats.files import as_text
from collect_stats.model.ir_facts import IrFacts
from collect_stats.model.report import Problem, Report
from collect_stats.profile.failures import Whereabouts
from collect_stats.profile.reproducers import write_reproducers
from collect_stats.read.shapes import Shapes, shapes_of_model
from collect_stats.toolchain.compiler import Compiler, FlagSpeller
from collect_stats.toolchain.flags import depends_on_host
from collect_stats.toolchain.importers import Source, plan_source

Measure = Callable[[Task, Path, threading.Event], list[Outcome]]


class Work(NamedTuple):
    """A module's jobs, and the state of their inputs when they were looked at."""

    jobs: Sequence[Job]  # One for each compiler.
    sources: Sequence[Source]  # Each compiler has its own importer.
    key: str | None = None  # None where the result must not be cached.
    stamps: Mapping[str, str] = {}  # Of every file behind `key`.
    absent: Sequence[str] = ()  # Paths that flags name, and where there was nothing.
    surroundings_digest: str | None = None


class Pipeline:
    """`prepare` and `from_cache` are quick, and `run` is not. Any thread may call any of them."""

    def __init__(
        self,
        settings: Settings,
        compilers: Sequence[Compiler],
        measure: Measure,
        scratch: Path,
        stop: threading.Event,
        warn: Warn,
    ) -> None:
        self._settings, self._cache, self._compilers = settings, settings.cache, compilers
        self._measure, self._scratch, self._stop, self._warn = measure, scratch, stop, warn
        self._spellers = {each.path: FlagSpeller(each.executable) for each in compilers}
        self._log_dir = self._cache.logs if self._cache else None
        self._bounds = Bounds(stop, settings.timeout, settings.memory_limit)
        self._imports = ImportStage(self._cache, scratch, self._bounds)

    def prepare(self, jobs: Sequence[Job]) -> Work:
        if self._stop.is_set():
            raise CancelledError
        job, compiler, cache = jobs[-1], self._compilers[-1], self._cache
        if job.unavailable:
            raise FileError(job.unavailable.path, job.unavailable.cause)
        memos = cache.memos if cache else None
        sources = [plan_source(job.model, c.path, memos, job.import_flags) for c in self._compilers]
        source = sources[-1]
        for each in jobs:
            other = each.inputs.get(source.mlir_name)
            if other and not os.path.samefile(other, source.path):
                raise FileError(as_text(other), "a flag names it, but the model has the same name")
        if not cache or len(jobs) > 1 or not self._may_be_cached(job):
            return Work(jobs, sources)
        files = [*job.inputs.values(), *absolute_objects(source)]
        stamps = {path: stamp(path) for path in files} | source.stamps | compiler.stamps
        absent = [path for flag in job.flags for path in flag.paths if not os.path.exists(path)]
        found = surroundings(job.programs, [compiler.executable, *job.inputs.values()], cache.memos)
        key = compile_key(compiler, source, job, found.digest, cache.memos)
        key = watched_key(key) if self._settings.watched else key
        return Work(jobs, sources, key, stamps | found.stamps, absent, found.digest)

    def _may_be_cached(self, job: Job) -> bool:
        # On a cluster, `host` means the CPU of whichever worker takes the job.
        if self._settings.scheduler and depends_on_host([flag.staged for flag in job.flags]):
            return False
        if any(flag.writes_outside for flag in job.flags):
            return False  # A hit would not write there.
        return unchanged(self._compilers[-1].stamps)

    def from_cache(self, work: Work) -> Report | None:
        """Reproducers take a compile, so with them it is `run` that looks."""
        return None if self._settings.reproducers else self._cached(work)

    def _cached(self, work: Work) -> Report | None:
        if not self._cache or not work.key or not (facts := self._cache.find(work.key)):
            return None
        known, timeout = facts.measurement, self._settings.timeout
        if timeout and max(known.wall_ms) > timeout * 1000:
            return None
        if (limit := self._settings.memory_limit) and max(known.peak_rss_bytes) > limit:
            return None
        repeat, passes = self._settings.repeat, self._settings.passes
        has_passes = known.passes or any(each.passes for each in facts.profiles)
        if len(known.wall_ms) < repeat or (passes and not has_passes):
            return None
        profiles = tuple(p if passes else replace(p, passes=None) for p in facts.profiles[:repeat])
        measurement = replace(
            first_samples(known, repeat), cached=True, passes=known.passes if passes else None
        )
        [job], folder = work.jobs, self._cache.files_of(work.key)
        try:
            facts = replace(facts, measurement=measurement, profiles=profiles)
            entry = results.with_facts(results.read_entry(job, folder, facts), job, facts)
        except FileError:
            return None  # Another process evicted it just now.
        report = results.success(entry, folder, folder, self._out_folder(job))
        return report if folder.exists() else None

    def run(self, work: Work) -> list[Report]:
        """A report for each job."""
        if self._stop.is_set():
            raise CancelledError
        with contextlib.ExitStack() as stack:
            if self._cache and work.key:
                stack.enter_context(self._cache.locked(work.key, self._stop))
                if found := self._cached(work):
                    return [self._with_reproducers(found, work, 0)]
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
            outcomes = self._compile(work, scratch)
            mlirs = [self._mlir(work, side) for side in range(len(outcomes))]
            for side, outcome in enumerate(outcomes):
                if not outcome.failure:
                    add_parameter_file(work.sources[side], mlirs[side], side_folder(scratch, side))
            compiled = {
                mlir for mlir, each in zip(mlirs, outcomes, strict=True) if not each.failure
            }
            shapes = {mlir: shapes_of_model(mlir) for mlir in compiled}
            return [
                self._report(work, side, scratch, outcome, shapes.get(mlirs[side]))
                for side, outcome in enumerate(outcomes)
            ]

    def failure_of(self, job: Job, error: Exception) -> Report:
        """The report of a job for which one of the other methods raised `error`."""
        self.discard_older(job)
        if isinstance(error, ImportFailed):
            log = results.keep_log(error.log, None, self._log_dir)
            return results.failure(job, str(error), error.command, log)
        return results.failure(job, results.describe(job, error))

    def discard_older(self, job: Job) -> None:
        """For a job that yields no module, so that `--out-dir` does not show an earlier one."""
        if folder := self._out_folder(job):
            try:
                results.discard(folder)
            except OSError as error:
                self._warn(f"{as_text(folder)}: an older module is left in it: {error.strerror}")

    def _mlir(self, work: Work, side: int) -> Path:
        return self._imports.mlir_of(work.sources[side], self._compilers[side])

    def _invocation(self, work: Work, side: int) -> Invocation:
        job, compiler, name = work.jobs[side], self._compilers[side], work.sources[side].mlir_name
        flags = self._spellers[compiler.path](flag.staged for flag in job.flags)
        inputs = job.inputs | {name: str(self._mlir(work, side))}
        return Invocation(compiler, name, tuple(flags), inputs, job.staged_folders, job.programs)

    def _compile(self, work: Work, scratch: Path) -> list[Outcome]:
        chosen = self._settings
        sides = tuple(self._invocation(work, side) for side in range(len(work.jobs)))
        task = Task(
            sides, chosen.repeat, chosen.timeout, chosen.passes, chosen.memory_limit, chosen.watched
        )
        return self._measure(task, scratch, self._stop)

    def _report(
        self, work: Work, side: int, scratch: Path, outcome: Outcome, shapes: Shapes | None
    ) -> Report:
        job, folder = work.jobs[side], side_folder(scratch, side)
        if outcome.warning:
            self._warn(f"{job.info.name}: {outcome.warning}")
        ir_facts = self._ir_facts(work, side, scratch)
        if not outcome.failure:
            facts = Facts(outcome.measurement, shapes, None, outcome.profiles, ir_facts)
            try:
                entry = results.read_entry(job, folder, facts)
            except FileError as error:
                failure = f"wrote a {os.path.basename(error.path)} that {error.cause}"
                outcome = replace(outcome, failure=failure, whereabouts=Whereabouts())
            else:
                facts = replace(facts, naming=results.own_weights(entry, job, folder))
                entry = results.with_facts(entry, job, facts)
                cached_in = self._store(work, folder, facts, outcome.worker_surroundings)
                report = results.success(entry, folder, cached_in, self._out_folder(job))
                return self._with_reproducers(report, work, side)
        log = results.keep_log(side_log(scratch, side), self._out_folder(job), self._log_dir)
        which = "the baseline compiler" if side < len(work.jobs) - 1 else "the compiler"
        culprits = [each.executable for each in (outcome.whereabouts or Whereabouts()).culprits]
        commands, problems = self._reproducers(work, side, culprits)
        alone = commands.get(culprits[0]) if culprits else None
        command = self._reproduction(work, side)
        report = results.compile_failure(job, which, outcome, command, log, alone)
        if culprits and ir_facts:
            report = results.with_source(report, job, ir_facts)
        return replace(report, problems=(*report.problems, *problems))

    def _ir_facts(self, work: Work, side: int, scratch: Path) -> IrFacts | None:
        if not self._settings.watched:
            return None
        phases, mlir = side_phases(scratch, side), self._mlir(work, side)
        return results.ir_facts_of(work.jobs[side], phases, mlir, work.sources[side].mlir_name)

    def _with_reproducers(self, report: Report, work: Work, side: int) -> Report:
        [entry] = report.compilation_statistics
        if not self._settings.reproducers or not entry.profile or not entry.profile.kernels:
            return report
        kernels = entry.profile.kernels
        slowest = [each.executable or each.name for each in kernels[: self._settings.slowest]]
        commands, problems = self._reproducers(work, side, slowest)
        kernels = tuple(replace(k, reproducer=commands.get(k.executable or "")) for k in kernels)
        entry = replace(entry, profile=replace(entry.profile, kernels=kernels))
        return Report(compilation_statistics=(entry,), problems=(*report.problems, *problems))

    def _reproducers(
        self, work: Work, side: int, executables: Sequence[str]
    ) -> tuple[dict[str, str], list[Problem]]:
        """The command for each executable. What goes wrong here spoils nothing else."""
        if not self._settings.reproducers or not executables:
            return {}, []
        job, folder = work.jobs[side], Path(self._settings.reproducers, work.jobs[side].folder)
        flags = self._spellers[self._compilers[side].path](flag.absolute for flag in job.flags)
        try:
            invocation = self._invocation(work, side)
            commands = write_reproducers(
                invocation, executables, flags, folder, self._scratch, self._bounds
            )
        except FileError as error:
            return {}, [Problem(error.path, error.cause)]
        except CollectStatsError as error:
            return {}, [Problem(as_text(folder), f"no reproducers: {error}")]
        if lacking := [name for name in executables if name not in commands]:
            self._warn(f"{job.info.name}: the compiler wrote no source for {', '.join(lacking)}")
        return commands, []

    def _reproduction(self, work: Work, side: int) -> str:
        job, compiler = work.jobs[side], self._compilers[side]
        commands, mlir = by_hand(work.sources[side])
        flags = self._spellers[compiler.path](flag.absolute for flag in job.flags)
        commands.append([compiler.path, mlir, *flags, "-o", MODULE_FILENAME])
        return " && ".join(map(shlex.join, commands))

    def _store(
        self, work: Work, folder: Path, facts: Facts, worker_surroundings: str | None
    ) -> Path | None:
        if not self._cache or not work.key:
            return None
        name = work.jobs[0].info.name
        if not unchanged(work.stamps) or any(map(os.path.exists, work.absent)):
            self._warn(f"{name}: not cached; its inputs changed meanwhile")
            return None
        if worker_surroundings not in (None, work.surroundings_digest):
            self._warn(f"{name}: not cached; the worker has other linkers, tools or variables")
            return None
        try:
            self._cache.store(work.key, folder, facts)
        except (OSError, FileError) as error:
            self._warn(f"{as_text(self._cache.folder)}: the result is not cached: {error}")
            return None
        stored = self._cache.files_of(work.key)
        return stored if stored.exists() else None

    def _out_folder(self, job: Job) -> Path | None:
        return Path(self._settings.out_dir, job.folder) if self._settings.out_dir else None
