"""`diff`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output


@click.command("diff", short_help="What changed, and which kernels explain it?")
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.threshold_options
@options.top_option("Show the N kernels that changed most in each module.  [default: 10]")
@options.output_options("table")
def command(
    base: str,
    new: str,
    thresholds: tuple[str, ...],
    thresholds_file: str | None,
    fail_on_regression: bool,
    top: int | None,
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
    from collect_stats.analyse.compare import compare
    from collect_stats.cli.console import console
    from collect_stats.cli.shared import load_input
    from collect_stats.files import as_text
    from collect_stats.read.settings.thresholds import read_thresholds
    from collect_stats.render.views.diff import DiffView

    limits = read_thresholds(thresholds, thresholds_file)
    (before, base_problems), (after, new_problems) = load_input(base), load_input(new)
    diff = compare(before, after, limits, sources=(as_text(base), as_text(new)))
    if not diff.compared:
        console.warn("no module is on both sides, so nothing was compared")
    output.finish(
        DiffView(diff, top),
        [*base_problems, *new_problems],
        verdict_failed=fail_on_regression and (diff.regressed or not diff.compared),
    )
