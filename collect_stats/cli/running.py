"""The steps of `run`: start the compiles, show each as it ends, and give the verdict."""

import contextlib
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple, NoReturn

import click
from msgspec.structs import replace

from collect_stats.cli.console import console
from collect_stats.cli.options import DASHBOARD_FORMATS
from collect_stats.cli.output import Output
from collect_stats.compile import results
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.engine import Engine
from collect_stats.compile.jobs import Job, model_jobs, suite_jobs
from collect_stats.compile.steps import Settings
from collect_stats.model.budget import Budget
from collect_stats.model.metrics import median
from collect_stats.model.quantities import show
from collect_stats.model.report import Report
from collect_stats.read.commit import find_commit
from collect_stats.read.settings.budgets import read_budgets
from collect_stats.read.settings.suite import read_suite
from collect_stats.read.settings.thresholds import read_thresholds
from collect_stats.render.view import View
from collect_stats.render.views.report import ReportView

_TICK_SECONDS = 0.2


class Request(NamedTuple):
    inputs: Sequence[str]
    targets: Sequence[str]
    flags: Sequence[str]
    compiler: str | None
    jobs: int | None
    repeat: int
    timeout: float | None
    passes: bool
    out_dir: str | None
    cache_dir: str | None
    cache_limit: int | None
    no_cache: bool
    baseline_compiler: str | None
    baseline_flags: Sequence[str]
    thresholds: Sequence[str]
    thresholds_file: str | None
    fail_on_regression: bool
    budgets: str | None
    scheduler: str | None
    commit: str | None

    @property
    def compares(self) -> bool:
        return bool(self.baseline_compiler or self.baseline_flags)


def run(request: Request, output: Output) -> NoReturn:
    if request.compares and output.formats & set(DASHBOARD_FORMATS):
        raise click.UsageError("a comparison cannot be written in a dashboard's format")
    if request.compares and request.passes:
        raise click.UsageError("a comparison does not show passes; run each side with --passes")
    gates = request.fail_on_regression or request.thresholds or request.thresholds_file
    if gates and not request.compares:
        raise click.UsageError("a regression needs --baseline-compiler or --baseline-flag")
    thresholds = read_thresholds(request.thresholds, request.thresholds_file)
    budgets = read_budgets(request.budgets) if request.budgets else None

    sides, interruption = _compile_all(request)
    report = sides[-1]
    if commit := find_commit(request.commit):
        report = replace(report, commit=commit.id, commit_time=commit.time)
    view: View = ReportView(report)
    failed = False
    if request.compares:
        from collect_stats.analyse.compare import compare
        from collect_stats.render.views.diff import DiffView

        base = replace(sides[0], commit=report.commit, commit_time=report.commit_time)
        sources = (
            request.baseline_compiler or "the baseline flags",
            request.compiler or "this run",
        )
        diff = compare(base, report, thresholds, sources=sources, interleaved=True)
        view, failed = DiffView(diff), request.fail_on_regression and diff.regressed
    if budgets is not None:
        view, passed = _with_budgets(view, report, budgets)
        failed = failed or not passed
    if interruption:
        output.write(view)
        raise click.exceptions.Exit(128 + interruption)
    output.finish(view, results.joined(sides).problems, verdict_failed=failed)


def _with_budgets(view: View, report: Report, budgets: list[Budget]) -> tuple[View, bool]:
    from collect_stats.analyse.budgets import check
    from collect_stats.render.views.check import BudgetedView

    result = check(report, budgets)
    if not result.passed:
        console.say("not within the budgets")
    return BudgetedView(view, result), result.passed


def _jobs(request: Request) -> list[list[Job]]:
    """For each module, a job for each side."""
    suites = [path for path in request.inputs if path.lower().endswith((".toml", ".toml.gz"))]
    if suites and len(request.inputs) > 1:
        raise click.UsageError("give one suite, or models, but not both")
    if suites or not request.inputs:
        jobs = suite_jobs(read_suite(suites[0] if suites else None, request.targets))
    else:
        jobs = model_jobs(request.inputs, request.targets, request.flags)
    sides = [request.baseline_flags or request.flags] * request.compares + [request.flags]
    return [[job.with_flags([flag for flag in flags if flag]) for flags in sides] for job in jobs]


def _compile_all(request: Request) -> tuple[list[Report], int | None]:
    """A report for each side, and the signal that cut the run short, if one did."""
    jobs = _jobs(request)
    compilers = [request.baseline_compiler or request.compiler] * request.compares
    settings = Settings(
        [*compilers, request.compiler],
        request.jobs,
        request.repeat,
        request.timeout,
        request.passes,
        None if request.no_cache else Cache(request.cache_dir, request.cache_limit),
        request.out_dir,
        request.scheduler,
    )
    engine = Engine(settings, console.warn)
    with _stopping_on_signals(engine) as received, contextlib.closing(engine):
        try:
            futures = [engine.submit(sides, list) for sides in jobs]
            _watch(futures)
        except BaseException:
            engine.cancel()
            raise
    reports = [
        [results.failure(job, "interrupted") for job in sides]
        if future.cancelled()
        else future.result()
        for sides, future in zip(jobs, futures, strict=True)
    ]
    if received:
        console.say("interrupted; the finished results follow")
    return [results.joined(list(side)) for side in zip(*reports, strict=True)], next(
        iter(received), None
    )


@contextlib.contextmanager
def _stopping_on_signals(engine: Engine) -> Iterator[list[int]]:
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if not received:
            received.append(number)
            engine.cancel()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _watch(futures: Sequence[Future[list[Report]]]) -> None:
    waiting = set(futures)
    while waiting:
        done, waiting = wait(waiting, _TICK_SECONDS, FIRST_COMPLETED)
        for future in (each for each in futures if each in done and not each.cancelled()):
            _announce(future.result())
        console.progress(len(futures) - len(waiting), len(futures))


def _announce(sides: list[Report]) -> None:
    for name in {problem.name for problem in results.joined(sides).problems if problem.name}:
        console.say(f"failed    {name}")
    for entry in sides[-1].compilation_statistics:
        assert entry.measurement
        assert entry.module
        for warning in entry.module.warnings:
            console.warn(f"{entry.name}: {warning}")
        state = "cached  " if entry.measurement.cached else "compiled"
        size, cpu = entry.module_component_sizes.file_bytes, median(entry.measurement.cpu_ms)
        console.say(f"{state}  {entry.name}: {show(size)}, {show(cpu, 'ms')} CPU")
