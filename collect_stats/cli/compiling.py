"""What `run` and `profile` share: their options, and the way from these to a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.compile.run import RunResult
    from collect_stats.model.report import Report


def compile_options(passes_help: str) -> options.Decorator:
    return options.stacked(
        click.argument("inputs", metavar="[SUITE | MODEL...]", type=options.PATH, nargs=-1),
        click.option(
            "--target",
            "targets",
            multiple=True,
            metavar="T",
            help="x86_64, aarch64, arm32, riscv64, riscv32, cortex-m4, android, wasm32, "
            "vulkan, cuda, "
            "rocm, metal, vmvx, custom, or one of the suite's. Repeatable.",
        ),
        click.option(
            "--flag", "flags", multiple=True, metavar="F", help="For iree-compile. Repeatable."
        ),
        click.option(
            "--import-flag",
            "import_flags",
            multiple=True,
            metavar="F",
            help="For iree-import-onnx, such as --externalize-params. Repeatable.",
        ),
        options.compiler_option,
        click.option(
            "--jobs", "-j", type=click.IntRange(1), metavar="N", help="[default: one per core]"
        ),
        click.option(
            "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Samples to take."
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            metavar="S",
            help="For each compile.",
        ),
        click.option(
            "--memory-limit",
            metavar="SIZE",
            callback=options.parse_size,
            help="For each compile, such as 8GiB.",
        ),
        click.option("--passes", is_flag=True, help=passes_help),
        click.option("--out-dir", type=options.PATH, metavar="DIR", help="Keep the modules there."),
        options.cache_options,
        click.option("--no-cache", is_flag=True, help="Neither read nor write cached compiles."),
        click.option(
            "--baseline-compiler", type=options.PATH, metavar="PATH", help="Compare with it."
        ),
        click.option(
            "--baseline-flag",
            "baseline_flags",
            multiple=True,
            metavar="F",
            help="Compare with these flags, which the baseline gets in place of --flag. "
            "'' for none.",
        ),
        options.threshold_options,
        options.budgets_option("Exit with 1 unless within them.", required=False),
        click.option("--scheduler", metavar="ADDRESS", help="Compile on this dask cluster."),
        options.commit_option,
    )


def compile_and_finish(
    output: Output,
    inputs: Sequence[str],
    targets: Sequence[str],
    flags: Sequence[str],
    import_flags: Sequence[str],
    baseline_flags: Sequence[str],
    cache_dir: str | None,
    cache_limit: int | None,
    no_cache: bool,
    thresholds: Sequence[str],
    threshold_files: Sequence[str],
    fail_on_regression: bool,
    budget_files: Sequence[str],
    commit: str | None,
    **chosen: Any,
) -> None:
    """`chosen` are the fields of `Settings`."""
    from collect_stats.cli.console import console
    from collect_stats.compile.cache.store import Cache
    from collect_stats.compile.downloads import ModelStore
    from collect_stats.compile.jobs import plan_jobs, with_models
    from collect_stats.compile.run import run
    from collect_stats.compile.settings import Settings
    from collect_stats.read.settings.budgets import read_budgets
    from collect_stats.read.settings.thresholds import read_thresholds
    from collect_stats.render.finished import FinishedLines

    if chosen["baseline_compiler"] == "":
        raise click.BadParameter("the file's name is empty", param_hint="--baseline-compiler")
    compares = bool(chosen["baseline_compiler"] or baseline_flags)
    if compares and output.formats & set(options.DASHBOARD_FORMATS):
        raise click.UsageError("a comparison cannot be written in a dashboard's format")
    if compares and "trace" in output.formats:
        raise click.UsageError("a comparison has no trace; profile each side for one")
    if compares and chosen["passes"]:
        raise click.UsageError("a comparison does not show passes; run each side with --passes")
    if not compares and (fail_on_regression or thresholds or threshold_files):
        raise click.UsageError("a regression needs --baseline-compiler or --baseline-flag")

    baseline = (baseline_flags or flags) if compares else None
    modules = plan_jobs(inputs, targets, flags, baseline, import_flags, console.say)
    limits = read_thresholds(thresholds, threshold_files)
    budgets = [budget for path in budget_files for budget in read_budgets(path)]
    cache = Cache(cache_dir, cache_limit)
    modules = with_models(modules, ModelStore(cache, console.say, console.progress).path_of)
    for jobs in modules:
        for job in jobs:
            output.spare([job.model, *job.inputs.values()])
    lines = FinishedLines(jobs[0].info.name for jobs in modules)

    def announce(sides: Sequence[Report]) -> None:
        console.say(lines.line_for(sides))

    result = run(
        modules,
        Settings(compares=compares, cache=None if no_cache else cache, **chosen),
        thresholds=limits,
        budgets=budgets or None,
        commit=commit,
        warn=console.warn,
        progress=console.progress,
        announce=announce,
    )
    _finish(result, output, fail_on_regression)


def _finish(run: RunResult, output: Output, fail_on_regression: bool) -> NoReturn:
    from collect_stats.api.results import Result, report_result
    from collect_stats.api.verdicts import diff_result, warn_of_bounds
    from collect_stats.cli.console import console, diagnostics

    result: Result = report_result(run.report)
    if run.diff:
        result = diff_result(
            run.diff, run.problems, diagnostics, fail_on_regression=fail_on_regression
        )
    if run.interruption:
        console.say("interrupted; the finished results follow")
        output.write(result)
        raise click.exceptions.Exit(128 + run.interruption)
    if budgets := run.report.budgets:
        warn_of_bounds(budgets, diagnostics)
        if not budgets.passed:
            console.say("not within the budgets")
    output.finish(result)
