"""What the commands that compile share: their options, and the way from these to a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.api.results import Result
    from collect_stats.cli.output import Output


_REPEAT = click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Samples to take."
)


def try_option(text: str) -> options.Decorator:
    return click.option(
        "--try", "tries", multiple=True, metavar="FLAGS", help=f"{text} Repeatable."
    )


def engine_options(execute_help: str, *, repeats: bool = True) -> options.Decorator:
    """The options of every command that compiles."""
    return options.stacked(
        click.option(
            "--target",
            "targets",
            multiple=True,
            metavar="T",
            help="host, x86_64, aarch64, arm32, riscv64, riscv32, cortex-m4, android, wasm32, "
            "vulkan, cuda, rocm, metal, vmvx, custom, or one of the suite's. Repeatable. "
            "host is this machine's CPU, and its module may not run on another; x86_64 is the "
            "generic CPU, which can be several times slower.",
        ),
        click.option(
            "--flag", "flags", multiple=True, metavar="F", help="For iree-compile. Repeatable."
        ),
        click.option(
            "--import-flag",
            "import_flags",
            multiple=True,
            metavar="F",
            help="For an .onnx or .pt2 model's importer, such as --externalize-params. Repeatable.",
        ),
        click.option(
            "--jobs", "-j", type=click.IntRange(1), metavar="N", help="[default: one per core]"
        ),
        *([_REPEAT] if repeats else []),
        options.execute_options(execute_help, "compile and call"),
        click.option("--out-dir", type=options.PATH, metavar="DIR", help="Keep the modules there."),
        options.cache_options,
        click.option("--no-cache", is_flag=True, help="Neither read nor write cached compiles."),
        click.option("--scheduler", metavar="ADDRESS", help="Compile on this dask cluster."),
    )


def compile_options(passes_help: str) -> options.Decorator:
    """The options of `run` and `profile`."""
    return options.stacked(
        click.argument("models", metavar="[SUITE | MODEL...]", type=options.PATH, nargs=-1),
        options.compiler_option,
        engine_options(
            "Run each module: are its outputs right, and how long does a call take?  "
            "[default: in a comparison, and for a limit on a run-time metric]"
        ),
        click.option("--passes", is_flag=True, help=passes_help),
        click.option(
            "--baseline-compiler",
            type=options.PATH,
            metavar="PATH|RELEASE",
            help="Compare with it.",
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
        options.regression_option,
        options.budgets_option("Exit with 1 unless within them.", required=False),
        options.commit_option,
    )


def compile_and_finish(
    function: Callable[..., Result],
    /,
    output: Output,
    models: Sequence[str],
    no_cache: bool,
    budget_files: Sequence[str],
    **chosen: Any,
) -> NoReturn:
    """Calls a function of the API that compiles, and writes its result, even a partial one."""
    from collect_stats.api.session import Interrupted
    from collect_stats.cli.console import console, diagnostics

    if chosen.get("baseline_flags") == ():
        del chosen["baseline_flags"]
    if chosen.get("baseline_compiler") or "baseline_flags" in chosen:
        if output.formats & set(options.DASHBOARD_FORMATS):
            raise click.UsageError("a comparison cannot be written in a dashboard's format")
        if "trace" in output.formats:
            raise click.UsageError("a comparison has no trace; profile each side for one")
    chosen |= {"cache": not no_cache, "budgets": budget_files, "on_inputs": output.spare}
    try:
        output.finish(function(models, diagnostics=diagnostics, **chosen))
    except Interrupted as interrupted:
        console.say("interrupted; the finished results follow")
        output.write(interrupted.result)
        raise click.exceptions.Exit(128 + interrupted.signal) from None
