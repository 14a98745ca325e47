"""The way of a spec: unless the cache has it, import it, compile it and keep the result."""

import contextlib
import os
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME
from collect_stats.compile import out_dir, results
from collect_stats.compile.cache.keys import CacheKey, compile_key
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.imports import ImportFailed, ImportStage, add_parameter_file
from collect_stats.compile.invocation import Invocation, Placed
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.compile.task import Task
from collect_stats.compile.watching import Facts, FailureSite, Outcome, first_samples
from collect_stats.errors import CollectStatsError, FileError, Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.report import Entry
from collect_stats.process.children import Bounds
from collect_stats.read.shapes import shapes_of_model
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.importers import Source, advice_on, plan_source

Measure = Callable[[Task, Path, threading.Event], list[Outcome]]


class Settings(NamedTuple):
    """How an engine compiles. What it compiles is in the specs."""

    jobs: int | None = None
    timeout: float | None = None
    memory_limit: int | None = None
    cache: Cache | None = None
    out_dir: StrPath | None = None
    scheduler: str | None = None
    keeps_files: bool = False  # Of each module, so that it can be run afterwards.


class Work(NamedTuple):
    """A spec whose compiler and inputs have been looked at."""

    spec: CompileSpec
    compiler: Compiler
    source: Source
    key: CacheKey | None


class Pipeline:
    """The steps of a compile, which any thread may take. `prepare` and `cached` are quick."""

    def __init__(
        self, settings: Settings, measure: Measure, scratch: Path, stop: threading.Event, warn: Warn
    ) -> None:
        self._settings, self._cache = settings, settings.cache
        self._measure, self._scratch, self._warn = measure, scratch, warn
        self.bounds = Bounds(stop, settings.timeout, settings.memory_limit)
        self._imports = ImportStage(self._cache, scratch, self.bounds)

    def prepare(self, spec: CompileSpec, compiler: Compiler) -> Work:
        if self.bounds.stop.is_set():
            raise CancelledError
        model, memos = spec.model, self._cache.memos if self._cache else None
        if model.unavailable:
            raise FileError(model.unavailable.path, model.unavailable.cause)
        source = plan_source(model.path, spec.toolchain, memos, model.import_flags)
        other = spec.inputs.get(source.mlir_name)
        if other and not os.path.samefile(other, source.path):
            raise FileError(as_text(other), "a flag names it, but the model has the same name")
        is_remote = bool(self._settings.scheduler)
        key = compile_key(spec, compiler, source, memos, is_remote=is_remote) if memos else None
        return Work(spec, compiler, source, key)

    def cached(self, work: Work, repeat: int) -> CompileResult | None:
        """The stored result, if it has all that is asked for and kept within the limits."""
        if not self._cache or not work.key or not (facts := self._cache.find(work.key.digest)):
            return None
        known, passes = facts.measurement, work.spec.watch.passes
        _, timeout, memory_limit = self.bounds
        has_passes = known.passes or any(each.passes for each in facts.profiles)
        if (
            len(known.wall_ms) < repeat
            or (passes and not has_passes)
            or not work.spec.watch.is_served_by(facts)
            or (timeout and any(ms > timeout * 1000 for ms in known.wall_ms))
            or (memory_limit and any(peak > memory_limit for peak in known.peak_rss_bytes))
        ):
            return None
        facts = _cut_down(facts, repeat, passes=passes)
        facts = replace(facts, measurement=replace(facts.measurement, cached=True))
        folder = self._cache.files_of(work.key.digest)
        try:
            entry = results.read_entry(work.spec, own := self._kept(folder, shutil.copytree), facts)
        except (FileError, OSError):
            return None  # Another process evicted it just now.
        result = self._success(work.spec, entry, facts, own, folder)
        return result if folder.exists() else None

    def compile_once(self, work: Work, repeat: int) -> CompileResult:
        """Compiles, unless another thread or process has done so by the time that it may."""
        with self._locked(work):
            self._catch_up(work, repeat)
            return self.cached(work, repeat) or self.compile_together([work], max(repeat, 1))[0]

    def compile_together(
        self, works: Sequence[Work], repeat: int, *, is_compared: bool = False
    ) -> list[CompileResult]:
        """Compiles afresh, in turns. One whose import fails does not stop the others."""
        if self.bounds.stop.is_set():
            raise CancelledError
        done: dict[int, CompileResult] = {}
        compiles = {}
        for index, work in enumerate(works):
            try:
                compiles[index] = (self.invocation(work), work.spec.watch)
            except (CollectStatsError, OSError) as error:
                done[index] = self.failure(work.spec, error)
        timeouts = filter(None, [self.bounds.timeout, *(work.spec.timeout for work in works)])
        limits = (min(timeouts, default=None), self.bounds.memory_limit)
        task = Task(tuple(compiles.values()), repeat, *limits)
        with self.workspace() as scratch:
            outcomes = self._measure(task, scratch, self.bounds.stop) if compiles else []
            places = task.placed_in(scratch)
            for index, placed, outcome in zip(compiles, places, outcomes, strict=True):
                done[index] = self._result(works[index], placed, outcome, is_compared)
        return [done[index] for index in range(len(works))]

    def invocation(self, work: Work) -> Invocation:
        """The compiler's command line. The model is imported, if that has not been done."""
        spec, name = work.spec, work.source.mlir_name
        flags = tuple(spec.toolchain.spelt(flag.staged for flag in spec.flags))
        inputs = spec.inputs | {name: str(self._imports.mlir_of(work.source, work.compiler))}
        folders = tuple(each for f in spec.flags for each in (*f.folders, *f.output_folders))
        return Invocation(work.compiler, name, flags, inputs, folders, spec.programs)

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder)

    def failure(self, spec: CompileSpec, error: Exception) -> CompileResult:
        """The result of a spec for which a step raised `error`."""
        self.discard_older(spec)
        if isinstance(error, ImportFailed):
            log = out_dir.keep_log(error.log, None, self._cache)
            return results.failure(spec, str(error), error.command, log)
        return results.failure(spec, results.describe(spec, error))

    def discard_older(self, spec: CompileSpec) -> None:
        """Removes an earlier run's module from `--out-dir`, for a spec that now yields none."""
        if folder := self._out_folder(spec):
            try:
                out_dir.discard(folder)
            except OSError as error:
                self._warn(f"{as_text(folder)}: an older module is left in it: {error.strerror}")

    def _result(
        self, work: Work, placed: Placed, outcome: Outcome, is_compared: bool
    ) -> CompileResult:
        spec = work.spec
        outcome = replace(outcome, facts=spec.watch.settled(outcome.facts, spec.model.path))
        if outcome.failure:
            return self._failed_compile(work, placed, outcome)
        mlir = Path(placed.invocation.inputs[placed.invocation.model])
        folder = self._kept(placed.files, os.rename)
        add_parameter_file(work.source, mlir, folder)
        facts = replace(outcome.facts, model_shapes=shapes_of_model(mlir))
        try:
            entry = results.read_entry(spec, folder, facts)
        except FileError as error:
            failure = f"wrote a {os.path.basename(error.path)} that {error.cause}"
            return self._failed_compile(
                work, placed, replace(outcome, failure=failure, site=FailureSite())
            )
        facts = replace(facts, naming=results.own_weights(entry, spec, folder))
        cached_in = None
        if not is_compared:
            cached_in = self._store(work, folder, facts, outcome.worker_surroundings)
        else:
            self._store_untimed(work, folder, facts, outcome.worker_surroundings)
        if outcome.warning and is_compared:
            self._warn(f"{spec.info.name}: {outcome.warning}")
        elif outcome.warning and entry.module:  # The report keeps it, so that its page can say it.
            warnings = (*entry.module.warnings, outcome.warning)
            entry = replace(entry, module=replace(entry.module, warnings=warnings))
        return self._success(spec, entry, facts, folder, cached_in)

    def _kept(self, folder: Path, transfer: Callable[[Path, Path], object]) -> Path:
        """The folder, or under `keeps_files` a place for its files that nothing else removes."""
        if not self._settings.keeps_files:
            return folder
        transfer(folder, kept := Path(tempfile.mkdtemp(dir=self._scratch), "files"))
        return kept

    def _success(
        self, spec: CompileSpec, entry: Entry, facts: Facts, folder: Path, cached_in: Path | None
    ) -> CompileResult:
        entry, facts, evidence = results.inquired(spec, entry, facts, folder)
        result = results.success(spec, entry, facts, folder, cached_in, self._out_folder(spec))
        result = replace(result, evidence=evidence)
        return replace(result, at_hand=entry) if self._settings.keeps_files else result

    def _failed_compile(self, work: Work, placed: Placed, outcome: Outcome) -> CompileResult:
        if advice := advice_on(work.source.path, placed.log):
            outcome = replace(outcome, failure=f"{outcome.failure}; {advice}")
        log = out_dir.keep_log(placed.log, self._out_folder(work.spec), self._cache)
        return results.failed_compile(work.spec, outcome, _by_hand(work), log)

    def _catch_up(self, work: Work, repeat: int) -> None:
        """Adds to a cached compile what the spec's watch misses in it, for less than a new one."""
        if not self._cache or not work.key or self._settings.scheduler:
            return
        facts, watch = self._cache.find(work.key.digest), work.spec.watch
        if facts and len(facts.measurement.wall_ms) >= repeat and not watch.is_served_by(facts):
            with self.workspace() as workspace:
                facts = watch.caught_up(
                    facts, Placed(self.invocation(work), workspace), self.bounds
                )
            if watch.is_served_by(facts):
                facts = watch.settled(facts, work.spec.model.path)
                self._store(work, self._cache.files_of(work.key.digest), facts, None)

    def _locked(self, work: Work) -> contextlib.AbstractContextManager[None]:
        if self._cache and work.key:
            return self._cache.locked(work.key.digest, self.bounds.stop)
        return contextlib.nullcontext()

    def _store_untimed(self, work: Work, folder: Path, facts: Facts, worker: str | None) -> None:
        """Keeps a module for its sizes. Times taken in turns hold only against each other."""
        with self._locked(work):
            if self._cache and work.key and not self._cache.find(work.key.digest):
                self._store(work, folder, _cut_down(facts, 0, passes=False), worker)

    def _store(self, work: Work, folder: Path, facts: Facts, worker: str | None) -> Path | None:
        """Puts a result into the cache. `worker` is the digest of a remote one's surroundings."""
        if not self._cache or not work.key:
            return None
        name = work.spec.info.name
        if not work.key.still_holds:
            self._warn(f"{name}: not cached; its inputs changed meanwhile")
            return None
        if worker not in (None, work.key.surroundings_digest):
            self._warn(f"{name}: not cached; the worker has other linkers, tools or variables")
            return None
        try:
            self._cache.store(work.key.digest, folder, facts)
        except (OSError, FileError) as error:
            self._warn(f"{as_text(self._cache.folder)}: the result is not cached: {error}")
            return None
        stored = self._cache.files_of(work.key.digest)
        return stored if stored.exists() else None

    def _out_folder(self, spec: CompileSpec) -> Path | None:
        root = self._settings.out_dir
        return Path(root, spec.folder) if root and spec.folder else None


def _cut_down(facts: Facts, repeat: int, *, passes: bool) -> Facts:
    """The facts as a compile with fewer repeats, or without passes, would have given them."""
    measurement, profiles = first_samples(facts.measurement, repeat), facts.profiles[:repeat]
    if not passes:
        measurement = replace(measurement, passes=None)
        profiles = tuple(replace(each, passes=None) for each in profiles)
    return replace(facts, measurement=measurement, profiles=profiles)


def _by_hand(work: Work) -> str:
    """The commands with which a user gets the same compile."""
    spec, source = work.spec, work.source
    flags = spec.toolchain.spelt(flag.absolute for flag in spec.flags)
    mlir = source.mlir_name if source.importer else str(source.path)
    commands = [[*source.import_argv, "-o", mlir]] if source.importer else []
    commands.append([spec.toolchain.compiler, mlir, *flags, "-o", MODULE_FILENAME])
    return " && ".join(map(shlex.join, commands))
