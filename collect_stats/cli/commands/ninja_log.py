"""`ninja-log`"""

from typing import Any

import click

from collect_stats.cli import options


@click.command("ninja-log", short_help="How long did each module take to compile?")
@click.argument("log", type=options.PATH)
@click.option("--all", is_flag=True, help="List every command, not just modules.")
@click.option("--summary", is_flag=True, help="Wall time, parallelism and weighted time.")
@click.option("--last-build", is_flag=True, help="Only the latest build of a log that has several.")
@click.option(
    "--critical-path",
    is_flag=True,
    help="The chain of commands that bounds the build, then the summary. Needs build.ninja.",
)
@options.top_option("List the N slowest.  [default: 1,000 in a table]")
@options.output_options("table", *options.TIMELINE_FORMATS)
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats ninja-log build --top 10
      collect-stats ninja-log build --last-build --summary
      collect-stats ninja-log build --critical-path
      collect-stats ninja-log build/.ninja_log --format trace -o trace.json

    Lists the commands that write a .vmfb, slowest first. LOG is a .ninja_log,
    a build folder, or - for standard input. The trace opens in Perfetto.
    """
    from collect_stats.api.ninja_log import read_ninja_log

    output.finish(read_ninja_log(**chosen, diagnostics=output.diagnostics, _formats=output.formats))
