"""`ninja-log`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output


@click.command("ninja-log", short_help="How long did each module take to compile?")
@click.argument("log", type=options.PATH)
@click.option("--all", "every_command", is_flag=True, help="List every command, not just modules.")
@click.option("--summary", is_flag=True, help="Wall time, parallelism and weighted time.")
@options.top_option("List the N slowest.  [default: 1,000 in a table]")
@options.output_options("table", *options.TIMELINE_FORMATS)
def command(log: str, every_command: bool, summary: bool, top: int | None, output: Output) -> None:
    """\b
    Example:
      collect-stats ninja-log build --top 10
      collect-stats ninja-log build/.ninja_log --format trace -o trace.json

    Lists the commands that write a .vmfb, slowest first. LOG is a .ninja_log,
    a build folder, or - for standard input. The trace opens in Perfetto.
    """
    from collect_stats.analyse.timeline import timeline
    from collect_stats.cli.console import console
    from collect_stats.collect.log_devices import devices_of
    from collect_stats.read.ninja.log import read_log
    from collect_stats.render.views.log import LogView

    build = read_log(log, console.warn, console.progress)
    commands = [each for each in build.commands if every_command or each.modules]
    commands.sort(key=lambda each: -(each.duration_ms or 0))
    whole = timeline(build) if summary or output.formats & {"trace", "html"} else None
    if whole and not whole.sound:
        console.warn(f"{log}: {whole.reason}; wall time and parallelism are left out")
    if not whole and not commands:
        hint = "--all lists its other commands" if build.commands else "--all finds no others"
        console.say(f"{log}: no command in this log writes a .vmfb module; {hint}")
    devices = devices_of(build, log) if output.formats & {"table", "markdown", "html"} else {}
    output.finish(LogView(build, commands, whole, devices, summary=summary, top=top))
