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
@click.option("--last-build", is_flag=True, help="Only the latest build of a log that has several.")
@options.top_option("List the N slowest.  [default: 1,000 in a table]")
@options.output_options("table", *options.TIMELINE_FORMATS)
def command(
    log: str, every_command: bool, summary: bool, last_build: bool, top: int | None, output: Output
) -> None:
    """\b
    Example:
      collect-stats ninja-log build --top 10
      collect-stats ninja-log build --last-build --summary
      collect-stats ninja-log build/.ninja_log --format trace -o trace.json

    Lists the commands that write a .vmfb, slowest first. LOG is a .ninja_log,
    a build folder, or - for standard input. The trace opens in Perfetto.
    """
    from collect_stats.cli.console import console
    from collect_stats.files import naming
    from collect_stats.ninja import builds
    from collect_stats.ninja.log import read_log
    from collect_stats.ninja.timeline import slowest_first, timeline
    from collect_stats.read.settings.config import devices_of
    from collect_stats.render.views.log import LogView

    name = "standard input" if log == "-" else log
    build = read_log(log, console.warn, console.progress)
    notes = []
    if last_build:
        with naming(name):
            build, caveats = builds.last_build(build)
        for caveat in caveats:
            console.warn(f"{name}: {caveat}")
            notes.append(f"About this log: {caveat}.")
    commands = slowest_first(build.commands if every_command else build.commands.of_modules())
    whole = None
    if summary or output.formats & {"trace", "html"}:
        whole = timeline(build, None if last_build else builds.doubt_about(build))
    if whole and not whole.sound:
        message = f"{log}: {whole.reason}; wall time and parallelism are left out"
        if not last_build and builds.last_has_timeline(build):
            message += "; --last-build gives them for the latest build"
            notes.append("--last-build gives them for the latest build.")
        else:
            notes.append("The log of one clean build gives them.")
        console.warn(message)
    if not whole and not commands:
        hint = "--all lists its other commands" if build.commands else "--all finds no others"
        scope = "the last build" if last_build else "this log"
        console.say(f"{log}: no command in {scope} writes a .vmfb module; {hint}")
    devices = devices_of(build, log) if output.formats & {"table", "markdown", "html"} else {}
    output.finish(LogView(build, commands, whole, devices, summary=summary, top=top, notes=notes))
