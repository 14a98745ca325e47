"""The steps of one job: find its key, look it up, compile it, and keep the result."""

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
from collect_stats.compile.cache.keys import compile_key, import_key
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.compiler import Compiler, FlagSpeller
from collect_stats.compile.digests import file_digest, stamp
from collect_stats.compile.flags import depends_on_host
from collect_stats.compile.imports import ImportFailed, Imports
from collect_stats.compile.jobs import Job
from collect_stats.compile.measure.task import Invocation, Outcome, Task, side_folder, side_log
from collect_stats.compile.onnx import Import, is_onnx, plan_import
from collect_stats.errors import FileError, Warn
from collect_stats.files import StrPath, as_text, naming, require_regular
from collect_stats.model.report import Report

_SAMPLED = ("cpu_ms", "wall_ms", "peak_rss_bytes")
Measure = Callable[[Task, Path, threading.Event], list[Outcome]]


class Settings(NamedTuple):
    """With two compilers (they may be the same), the first is the baseline and times are fresh."""

    compilers: Sequence[StrPath | None] = (None,)
    jobs: int | None = None
    repeat: int = 1
    timeout: float | None = None
    passes: bool = False
    cache: Cache | None = None
    out_dir: StrPath | None = None
    scheduler: str | None = None


class Work(NamedTuple):
    jobs: Sequence[Job]  # One for each compiler.
    onnx: Import | None
    import_key: str | None
    key: str | None  # None where the result must not be cached.
    stamps: dict[str, str]


class Steps:
    """Any thread may take any step."""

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
        self._imports = Imports(scratch, settings.cache, stop)

    def prepare(self, jobs: Sequence[Job]) -> Work:
        if self._stop.is_set():
            raise CancelledError
        job, compiler, cache = jobs[-1], self._compilers[-1], self._cache
        with naming(job.source):
            require_regular(job.source)
        onnx = plan_import(job.source, compiler.path) if is_onnx(job.source) else None
        flags = [flag.staged for flag in job.flags]
        watched = [*(onnx.inputs if onnx else [str(job.source)]), *job.inputs.values()]
        stamps = {path: stamp(path) for path in watched} | compiler.stamps
        if not cache:
            return Work(jobs, onnx, None, None, stamps)
        imported = import_key(onnx, compiler, cache.digests) if onnx else None
        # On a cluster, `host` means the CPU of whichever worker takes the job.
        if len(jobs) > 1 or (self._settings.scheduler and depends_on_host(flags)):
            return Work(jobs, onnx, imported, None, stamps)
        model = (job.source.name, imported or file_digest(job.source, cache.digests))
        key = compile_key(compiler, model, flags, job.inputs, cache.digests)
        return Work(jobs, onnx, imported, key, stamps)

    def from_cache(self, work: Work) -> Report | None:
        stored = self._cache.find(work.key) if self._cache and work.key else None
        if stored is None:
            return None
        known, repeat, passes = stored.measurement, self._settings.repeat, self._settings.passes
        if len(known.wall_ms) < repeat or (passes and not known.passes):
            return None
        samples = {name: getattr(known, name)[:repeat] for name in _SAMPLED}
        measurement = replace(
            known, cached=True, passes=known.passes if passes else None, **samples
        )
        try:
            entry = results.read_entry(work.jobs[0], stored.folder, measurement)
        except FileError:
            return None  # Another process evicted it just now.
        report = results.success(entry, stored.folder, stored.folder, self._out_folder(work, 0))
        return report if stored.folder.exists() else None

    def compile(self, work: Work) -> list[Report]:
        if self._stop.is_set():
            raise CancelledError
        with contextlib.ExitStack() as stack:
            if self._cache and work.key:
                stack.enter_context(self._cache.locked(work.key, self._stop))
                if found := self.from_cache(work):
                    return [found]
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch)))
            settings, model = self._settings, work.jobs[0].source
            if work.onnx:
                model = self._imports.mlir_of(work.onnx, work.import_key, settings.timeout)
            pairs = zip(work.jobs, self._compilers, strict=True)
            sides = tuple(self._invocation(job, compiler, model) for job, compiler in pairs)
            task = Task(sides, settings.repeat, settings.timeout, settings.passes)
            outcomes = self._measure(task, scratch, self._stop)
            return [self._report(work, i, scratch, outcome) for i, outcome in enumerate(outcomes)]

    def _invocation(self, job: Job, compiler: Compiler, model: Path) -> Invocation:
        name = f"{job.source.stem}.mlir" if is_onnx(job.source) else job.source.name
        flags = self._spellers[compiler.path](flag.staged for flag in job.flags)
        return Invocation(compiler, name, tuple(flags), job.inputs | {name: str(model)})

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
                cached_in = self._store(work, folder, outcome)
                return results.success(entry, folder, cached_in, self._out_folder(work, side))
        log = results.keep_log(side_log(scratch, side), self._out_folder(work, side), self._log_dir)
        which = "the baseline compiler" if side < len(work.jobs) - 1 else "the compiler"
        message = f"{job.info.name}: {which} {failure}"
        return results.failure(job, message, self._reproduction(work, side), log)

    def _reproduction(self, work: Work, side: int) -> str:
        job, compiler = work.jobs[side], self._compilers[side]
        model = f"{job.source.stem}.mlir" if work.onnx else str(job.source)
        flags = self._spellers[compiler.path](flag.absolute for flag in job.flags)
        steps = [[*work.onnx.argv, "-o", model]] if work.onnx else []
        steps.append([compiler.path, model, *flags, "-o", MODULE_FILENAME])
        return " && ".join(map(shlex.join, steps))

    def _store(self, work: Work, folder: Path, outcome: Outcome) -> Path | None:
        if not self._cache or not work.key:
            return None
        try:
            if any(stamp(path) != before for path, before in work.stamps.items()):
                self._warn(f"{work.jobs[0].info.name}: not cached; its inputs changed meanwhile")
                return None
            stored = self._cache.store(work.key, folder, outcome.measurement)
        except (OSError, FileError) as error:
            self._warn(f"{as_text(self._cache.folder)}: the result is not cached: {error}")
            return None
        return stored if stored.exists() else None

    def _out_folder(self, work: Work, side: int) -> Path | None:
        if not self._settings.out_dir:
            return None
        which = ("base", "new")[side] if len(work.jobs) > 1 else ""
        return Path(self._settings.out_dir, which, work.jobs[side].folder_name)

    @property
    def _log_dir(self) -> Path | None:
        return self._cache.logs if self._cache else None

    def failure_of(self, job: Job, error: Exception) -> Report:
        if isinstance(error, ImportFailed):
            log = results.keep_log(error.log, None, self._log_dir)
            return results.failure(job, str(error), error.command, log)
        return results.failure(job, results.describe(job, error))
