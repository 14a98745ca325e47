"""A whole run: compile every job until done or interrupted, then compare and check budgets."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.compile import results
from collect_stats.compile.engine import Engine
from collect_stats.compile.jobs import Job
from collect_stats.compile.settings import Settings
from collect_stats.errors import Progress, Warn, no_progress
from collect_stats.files import as_text
from collect_stats.model.budget import Budget
from collect_stats.model.diff import Diff
from collect_stats.model.metrics import Threshold
from collect_stats.model.report import Problem, Report
from collect_stats.read.commit import commit_of_build, stamped

_TICK_SECONDS = 0.2

# Told of each module as it ends, with a report for each side.
Announce = Callable[[Sequence[Report]], None]


class RunResult(NamedTuple):
    report: Report  # In a comparison, the new side's.
    diff: Diff | None
    problems: tuple[Problem, ...]  # Of both sides.
    interruption: int | None  # The signal that cut the run short.


def run(
    modules: Sequence[Sequence[Job]],
    settings: Settings,
    *,
    thresholds: Mapping[str, Threshold],
    budgets: Sequence[Budget] | None = None,
    commit: str | None = None,
    warn: Warn,
    progress: Progress = no_progress,
    announce: Announce = lambda _: None,
) -> RunResult:
    """Each module has a job for each of the compilers in `settings`."""
    engine = Engine(settings, warn)
    with _stopping_on_signals(engine) as received, contextlib.closing(engine):
        try:
            futures = [engine.submit(jobs, list) for jobs in modules]
            for reports in _as_they_end(futures, progress):
                _warn_of_modules(reports[-1], warn)
                announce(reports)
        except BaseException:
            engine.cancel()
            raise

    sides = [results.joined(side) for side in zip(*map(_reports_of, modules, futures), strict=True)]
    found = commit_of_build(commit, note=warn)
    sides = [stamped(side, found) for side in sides]
    report, diff = sides[-1], None
    if budgets is not None:
        from collect_stats.analyse.budgets import check

        report = replace(report, budgets=check(report, budgets))
    if settings.compares:
        diff = replace(_compare(sides[0], report, settings, thresholds), budgets=report.budgets)
    return RunResult(report, diff, results.joined(sides).problems, next(iter(received), None))


def _compare(
    base: Report, new: Report, settings: Settings, thresholds: Mapping[str, Threshold]
) -> Diff:
    from collect_stats.analyse.diff.compare import compare

    sources = (
        as_text(settings.baseline_compiler or "the baseline flags"),
        as_text(settings.compiler or "this run"),
    )
    return compare(base, new, thresholds, sources=sources, interleaved=True)


def _reports_of(jobs: Sequence[Job], future: Future[list[Report]]) -> list[Report]:
    if future.cancelled():
        return [results.failure(job, "interrupted") for job in jobs]
    return future.result()


def _as_they_end(
    futures: Sequence[Future[list[Report]]], progress: Progress
) -> Iterator[list[Report]]:
    waiting = set(futures)
    while waiting:
        done, waiting = wait(waiting, _TICK_SECONDS, FIRST_COMPLETED)
        yield from (each.result() for each in futures if each in done and not each.cancelled())
        progress(len(futures) - len(waiting), len(futures))


def _warn_of_modules(report: Report, warn: Warn) -> None:
    for entry in report.compilation_statistics:
        assert entry.module
        for warning in entry.module.warnings:
            warn(f"{entry.name}: {warning}")


@contextlib.contextmanager
def _stopping_on_signals(engine: Engine) -> Iterator[list[int]]:
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if not received:
            received.append(number)
            engine.cancel()

    numbers = []
    if threading.current_thread() is threading.main_thread():  # No other may set a handler.
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
