"""Compiles specs in the background: from the cache where it can, else here or on a cluster."""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from collect_stats.compile.invocation import Placed
from collect_stats.compile.pipeline import Pipeline, Settings, Work
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.compile.task import measure
from collect_stats.errors import CollectStatsError, UsageError, Warn
from collect_stats.process.scratch import scratch_folder
from collect_stats.toolchain.compiler import Compiler, Toolchain, identify

T = TypeVar("T")

_LEAST_MEMORY_LIMIT = 1 << 20


class Engine:
    """Takes any number of specs, each with a toolchain of its own."""

    def __init__(self, settings: Settings, warn: Warn, expected: Iterable[Toolchain] = ()) -> None:
        """Fails now, and not in each result, if a cluster lacks the `expected` toolchains."""
        check_memory_limit(settings.memory_limit, is_local=not settings.scheduler)
        self._cache, self._is_shared = settings.cache, bool(settings.cache or settings.scheduler)
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._compilers: dict[Toolchain, Compiler] = {}
        compilers = [self._compiler_of(each) for each in expected]
        with contextlib.ExitStack() as stack:
            measurer, slots = measure, usable_cores()
            if settings.scheduler:
                from collect_stats.compile.cluster.client import Cluster

                cluster = stack.enter_context(contextlib.closing(Cluster(settings.scheduler, warn)))
                measurer = cluster.measure
                slots = sum(cluster.workers_with(compilers, self._stop).values())
            folder = stack.enter_context(scratch_folder())
            self._pipeline = Pipeline(settings, measurer, folder, self._stop, warn)
            self.bounds, self.slots = self._pipeline.bounds, settings.jobs or slots
            # Looking up has a thread of its own, so a cached result never waits for a compile.
            self._compiling = stack.enter_context(ThreadPoolExecutor(self.slots))
            self._looking = stack.enter_context(ThreadPoolExecutor(1))
            self._cleanup = stack.pop_all()

    def submit(self, spec: CompileSpec, repeat: int = 1) -> Future[CompileResult]:
        """Compiles a spec, unless the cache has it with `repeat` samples of its cost.

        With 0, any stored module serves, also one from `measure_together`.
        """
        future: Future[CompileResult] = Future()

        def attempt(step: Callable[[], CompileResult | None]) -> None:
            self._settle(future, [spec], step, lambda error: self._pipeline.failure(spec, error))

        def look_up() -> CompileResult | None:
            work = self._prepared(spec)
            if found := self._pipeline.cached(work, repeat):
                return found
            compiling = functools.partial(self._pipeline.compile_once, work, repeat)
            self._compiling.submit(attempt, compiling)
            return None

        self._looking.submit(attempt, look_up)
        return future

    def measure_together(
        self, specs: Sequence[CompileSpec], repeat: int = 1
    ) -> Future[list[CompileResult]]:
        """Compiles the specs afresh and in turns on one machine, so that their times compare."""
        future: Future[list[CompileResult]] = Future()

        def prepared(spec: CompileSpec) -> Work | CompileResult:
            try:
                return self._prepared(spec)
            except (CollectStatsError, OSError) as error:
                return self._pipeline.failure(spec, error)

        def compile_all() -> list[CompileResult]:
            states = [prepared(spec) for spec in specs]
            works = [each for each in states if isinstance(each, Work)]
            done = iter(self._pipeline.compile_together(works, repeat, is_compared=True))
            return [next(done) if isinstance(each, Work) else each for each in states]

        def all_failed(error: Exception) -> list[CompileResult]:
            return [self._pipeline.failure(spec, error) for spec in specs]

        self._compiling.submit(self._settle, future, specs, compile_all, all_failed)
        return future

    @contextlib.contextmanager
    def placed(self, spec: CompileSpec) -> Iterator[Placed]:
        """The spec's compile in a workspace, for a caller that runs it here with other flags."""
        with self._pipeline.workspace() as workspace:
            yield Placed(self._pipeline.invocation(self._prepared(spec)), workspace)

    def _compiler_of(self, toolchain: Toolchain) -> Compiler:
        with self._lock:
            if toolchain not in self._compilers:
                memos = self._cache.memos if self._cache else None
                found = identify(toolchain.compiler, memos, by_content=self._is_shared)
                self._compilers[toolchain] = found
            return self._compilers[toolchain]

    def _prepared(self, spec: CompileSpec) -> Work:
        return self._pipeline.prepare(spec, self._compiler_of(spec.toolchain))

    def _settle(
        self,
        future: Future[T],
        specs: Sequence[CompileSpec],
        step: Callable[[], T | None],
        on_error: Callable[[Exception], T],
    ) -> None:
        """Gives `future` what comes of `step`, unless that leaves it to a later one."""
        try:
            if future.cancelled():
                raise CancelledError
            try:
                result = step()
            except (CollectStatsError, OSError) as error:
                result = on_error(error)
            if result is not None and future.set_running_or_notify_cancel():
                future.set_result(result)
        except CancelledError:
            for spec in specs:
                self._pipeline.discard_older(spec)
            future.cancel()
            future.set_running_or_notify_cancel()
        except BaseException as error:
            future.set_exception(error)

    @contextlib.contextmanager
    def until_signalled(self) -> Iterator[list[int]]:
        """Closes the engine after the block. A signal cancels it, and is noted in the list."""
        received: list[int] = []

        def stop(number: int, _: object) -> None:
            received.append(number)
            self.cancel()

        numbers = []
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            numbers = [signal.SIGINT, signal.SIGTERM]
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
                numbers.append(signal.SIGHUP)
        with contextlib.ExitStack() as stack:
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, stop))
            stack.callback(self.close)
            try:
                yield received
            except BaseException:
                self.cancel()
                raise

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


def check_memory_limit(limit: int | None, *, is_local: bool = True) -> None:
    if limit is None:
        return
    if limit < _LEAST_MEMORY_LIMIT:
        raise UsageError("the memory limit must be 1MiB or more; is a unit missing, as in 8GiB?")
    if is_local and not os.path.exists("/proc/self/statm"):
        raise UsageError("a memory limit needs Linux, where a running program's memory can be read")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
