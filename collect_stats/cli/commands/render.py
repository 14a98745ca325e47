"""`render`"""

from typing import Any

import click

from collect_stats.cli import options


@click.command("render", short_help="A saved result in another format.")
@click.argument("path", metavar="RESULT", type=options.PATH)
@options.breakdown_options
@options.output_options("table", *options.DASHBOARD_FORMATS, *options.TIMELINE_FORMATS)
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats render report.json -o report.html
      collect-stats render report.json --format github-benchmark
      collect-stats render profile.json --format trace -o trace.json

    Shows what a command saved as JSON, or a report of the retired IREE collector,
    in any format. Of a profile, --top says how many kernels and passes are listed.
    """
    from collect_stats.api.saved import load_result

    output.show(load_result(**chosen))
