"""The way of one module: unless the cache has it, import it, compile it and keep the result."""

import contextlib
import os
import shlex
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME
from collect_stats.compile import results
from collect_stats.compile.cache.keys import compile_key
from collect_stats.compile.compiler import Compiler, FlagSpeller
from collect_stats.compile.digests import stamp, unchanged
from collect_stats.compile.flags import depends_on_host
from collect_stats.compile.imports import ImportFailed, ImportStage, by_hand
from collect_stats.compile.jobs import Job
from collect_stats.compile.measure.task import (
    Invocation,
    Outcome,
    Task,
    first_samples,
    side_folder,
    side_log,
)
from collect_stats.compile.settings import Settings
from collect_stats.compile.sources import Source, plan_source
from collect_stats.errors import FileError, Warn
from collect_stats.files import as_text
from collect_stats.model.report import Measurement, Report

Measure = Callable[[Task, Path, threading.Event], list[Outcome]]


class Work(NamedTuple):
    """A module's jobs, and the state of their inputs when they were looked at."""

    jobs: Sequence[Job]  # One for each compiler.
    source: Source
    stamps: dict[str, str]  # Of every file behind `key`.
    key: str | None  # None where the result must not be cached.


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
        # Both sides of a comparison compile the same MLIR, from the new side's importer.
        self._imports = ImportStage(compilers[-1], self._cache, settings.timeout, scratch, stop)

    def prepare(self, jobs: Sequence[Job]) -> Work:
        if self._stop.is_set():
            raise CancelledError
        job, compiler, cache = jobs[-1], self._compilers[-1], self._cache
        source = plan_source(job.model, compiler.path, cache.memos if cache else None)
        stamps = {path: stamp(path) for path in job.inputs.values()}
        stamps |= source.stamps | compiler.stamps
        flags = [flag.staged for flag in job.flags]
        # On a cluster, `host` means the CPU of whichever worker takes the job.
        if not cache or len(jobs) > 1 or (self._settings.scheduler and depends_on_host(flags)):
            return Work(jobs, source, stamps, None)
        key = compile_key(compiler, source, flags, job.inputs, cache.memos)
        return Work(jobs, source, stamps, key)

    def from_cache(self, work: Work) -> Report | None:
        if not self._cache or not work.key or not (known := self._cache.find(work.key)):
            return None
        repeat, passes = self._settings.repeat, self._settings.passes
        if len(known.wall_ms) < repeat or (passes and not known.passes):
            return None
        measurement = replace(
            first_samples(known, repeat), cached=True, passes=known.passes if passes else None
        )
        [job], folder = work.jobs, self._cache.files_of(work.key)
        try:
            entry = results.read_entry(job, folder, measurement)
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
                if found := self.from_cache(work):
                    return [found]
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
            mlir = self._imports.mlir_of(work.source)
            outcomes = self._compile(work, mlir, scratch)
            return [self._report(work, i, scratch, outcome) for i, outcome in enumerate(outcomes)]

    def failure_of(self, job: Job, error: Exception) -> Report:
        """The report of a job for which one of the other methods raised `error`."""
        if isinstance(error, ImportFailed):
            log = results.keep_log(error.log, None, self._log_dir)
            return results.failure(job, str(error), error.command, log)
        return results.failure(job, results.describe(job, error))

    def _compile(self, work: Work, mlir: Path, scratch: Path) -> list[Outcome]:
        name, settings, sides = work.source.mlir_name, self._settings, []
        for job, compiler in zip(work.jobs, self._compilers, strict=True):
            flags = self._spellers[compiler.path](flag.staged for flag in job.flags)
            sides.append(Invocation(compiler, name, tuple(flags), job.inputs | {name: str(mlir)}))
        task = Task(tuple(sides), settings.repeat, settings.timeout, settings.passes)
        return self._measure(task, scratch, self._stop)

    def _report(self, work: Work, side: int, scratch: Path, outcome: Outcome) -> Report:
        job, folder, failure = work.jobs[side], side_folder(scratch, side), outcome.failure
        if outcome.warning:
            self._warn(f"{job.info.name}: {outcome.warning}")
        if not failure:
            try:
                entry = results.read_entry(job, folder, outcome.measurement)
            except FileError as error:
                failure = f"wrote a {os.path.basename(error.path)} that {error.cause}"
            else:
                cached_in = self._store(work, folder, outcome.measurement)
                return results.success(entry, folder, cached_in, self._out_folder(job))
        log = results.keep_log(side_log(scratch, side), self._out_folder(job), self._log_dir)
        which = "the baseline compiler" if side < len(work.jobs) - 1 else "the compiler"
        message = f"{job.info.name}: {which} {failure}"
        return results.failure(job, message, self._reproduction(work, side), log)

    def _reproduction(self, work: Work, side: int) -> str:
        job, compiler = work.jobs[side], self._compilers[side]
        commands, mlir = by_hand(work.source)
        flags = self._spellers[compiler.path](flag.absolute for flag in job.flags)
        commands.append([compiler.path, mlir, *flags, "-o", MODULE_FILENAME])
        return " && ".join(map(shlex.join, commands))

    def _store(self, work: Work, folder: Path, measurement: Measurement) -> Path | None:
        if not self._cache or not work.key:
            return None
        if not unchanged(work.stamps):
            self._warn(f"{work.jobs[0].info.name}: not cached; its inputs changed meanwhile")
            return None
        try:
            self._cache.store(work.key, folder, measurement)
        except (OSError, FileError) as error:
            self._warn(f"{as_text(self._cache.folder)}: the result is not cached: {error}")
            return None
        stored = self._cache.files_of(work.key)
        return stored if stored.exists() else None

    def _out_folder(self, job: Job) -> Path | None:
        return Path(self._settings.out_dir, job.folder) if self._settings.out_dir else None
