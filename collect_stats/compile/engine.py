"""Runs jobs in the background: from the cache where it can, else here or on a cluster."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from collect_stats.compile.jobs import Job
from collect_stats.compile.pipeline import Pipeline, Work
from collect_stats.compile.settings import Settings
from collect_stats.compile.task import measure
from collect_stats.errors import CollectStatsError, UsageError, Warn
from collect_stats.model.report import Report
from collect_stats.process.scratch import scratch_folder
from collect_stats.toolchain.compiler import find_compiler, identify

T = TypeVar("T")

_LEAST_MEMORY_LIMIT = 1 << 20


class Engine:
    def __init__(self, settings: Settings, warn: Warn) -> None:
        _check_memory_limit(settings)
        self._cache = settings.cache
        self._stop = threading.Event()
        paths = [find_compiler(path) for path in settings.compilers]
        memo_dir = self._cache.memos if self._cache else None
        is_shared = bool(self._cache or settings.scheduler)
        known = {
            path: identify(path, memo_dir, by_content=is_shared) for path in dict.fromkeys(paths)
        }
        compilers = [known[path] for path in paths]

        self._cleanup = contextlib.ExitStack()
        measurer, slots = measure, _usable_cores()
        if settings.scheduler:
            from collect_stats.compile.cluster.client import Cluster

            cluster = Cluster(settings.scheduler, list(known.values()), warn)
            self._cleanup.callback(cluster.close)
            measurer, slots = cluster.measure, cluster.slots
        folder = self._cleanup.enter_context(scratch_folder())
        self._pipeline = Pipeline(settings, compilers, measurer, folder, self._stop, warn)
        # Looking up has a thread of its own, so that a cached result never waits for a compile.
        self._compiling = self._cleanup.enter_context(ThreadPoolExecutor(settings.jobs or slots))
        self._looking = self._cleanup.enter_context(ThreadPoolExecutor(1))

    def submit(self, jobs: Sequence[Job], finish: Callable[[list[Report]], T]) -> "Future[T]":
        """`jobs` holds one for each compiler, and `finish` gets a report on each."""
        future: Future[T] = Future()

        def attempt(step: Callable[[], list[Report] | None]) -> None:
            try:
                try:
                    reports = step()
                except (CollectStatsError, OSError) as error:
                    reports = [self._pipeline.failure_of(job, error) for job in jobs]
                if reports is not None and future.set_running_or_notify_cancel():
                    future.set_result(finish(reports))
            except CancelledError:
                for job in jobs:
                    self._pipeline.discard_older(job)
                future.cancel()
                future.set_running_or_notify_cancel()
            except BaseException as error:
                future.set_exception(error)

        def compile_unless_cancelled(work: Work) -> list[Report]:
            if future.cancelled():
                raise CancelledError
            return self._pipeline.run(work)

        def look_up() -> list[Report] | None:
            work = self._pipeline.prepare(jobs)
            if found := self._pipeline.from_cache(work):
                return [found]
            self._compiling.submit(attempt, functools.partial(compile_unless_cancelled, work))
            return None

        self._looking.submit(attempt, look_up)
        return future

    def cancel(self) -> None:
        """Kills the running compilers and drops what has not started. Finished results stay."""
        self._stop.set()

    def close(self) -> None:
        """Waits for all that was submitted."""
        with self._cleanup:
            try:
                self._looking.shutdown()
                self._compiling.shutdown()
            except BaseException:
                self.cancel()
                raise
        if self._cache:
            with contextlib.suppress(OSError):
                self._cache.evict()


def _check_memory_limit(settings: Settings) -> None:
    if settings.memory_limit is None:
        return
    if settings.memory_limit < _LEAST_MEMORY_LIMIT:
        raise UsageError("the memory limit must be 1MiB or more; is a unit missing, as in 8GiB?")
    if not settings.scheduler and not os.path.exists("/proc/self/statm"):
        raise UsageError("a memory limit needs Linux, where a running compile's memory can be read")


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
