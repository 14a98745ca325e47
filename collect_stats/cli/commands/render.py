"""`render`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output


@click.command("render", short_help="A saved report in another format.")
@click.argument("report", type=options.PATH)
@options.breakdown_options
@options.output_options("table", *options.DASHBOARD_FORMATS, *options.TIMELINE_FORMATS)
def command(report: str, by: str | None, tree: bool, top: int | None, output: Output) -> None:
    """\b
    Example:
      collect-stats render report.json -o report.html
      collect-stats render report.json --format github-benchmark
      collect-stats render profile.json --format trace -o trace.json

    Shows a report, ours or the retired IREE collector's, in any format. Of a
    profile, --top says how many kernels and passes are listed.
    """
    from collect_stats.api.results import broken_down
    from collect_stats.read.report import read_report

    output.finish(broken_down(read_report(report), by, tree, top)._view)
