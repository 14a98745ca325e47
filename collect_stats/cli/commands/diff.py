"""`diff`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.collect.extras import Extras


@click.command("diff", short_help="What changed, and which kernels explain it?")
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.threshold_options
@click.option(
    "--fail-on-missing", is_flag=True, help="Exit with 1 if a module of the base is gone."
)
@options.top_option("Show the N kernels or keys that changed most in each part.  [default: 10]")
@options.own_weights_option
@options.extras_options
@options.output_options("table")
def command(
    base: str,
    new: str,
    thresholds: tuple[str, ...],
    threshold_files: tuple[str, ...],
    fail_on_regression: bool,
    fail_on_missing: bool,
    top: int | None,
    extras: Extras,
    output: Output,
) -> None:
    """\b
    Example:
      collect-stats diff before.vmfb after.vmfb
      collect-stats diff base.json build --threshold file_bytes=4KiB --fail-on-regression

    Compares two reports, modules or folders. By default a size counts as changed
    past 5%, the dispatch count on any change, and a time from a ninja log past
    100% and one second.
    """
    from collect_stats.analyse.diff.compare import compare
    from collect_stats.api.verdicts import diff_result
    from collect_stats.cli.console import diagnostics
    from collect_stats.cli.shared import load_input
    from collect_stats.files import as_text
    from collect_stats.read.settings.thresholds import read_thresholds

    limits = read_thresholds(thresholds, threshold_files)
    before, after = load_input(base, extras, is_base=True), load_input(new, extras)
    diff = compare(before, after, limits, sources=(as_text(base), as_text(new)))
    problems = [*before.problems, *after.problems]
    output.finish(
        diff_result(
            diff,
            problems,
            diagnostics,
            fail_on_regression=fail_on_regression,
            fail_on_missing=fail_on_missing,
            top=top,
        )
    )
