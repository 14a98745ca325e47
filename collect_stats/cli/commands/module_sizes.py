"""`module-sizes`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.collect.extras import Extras


@click.command("module-sizes", short_help="Where do the bytes of these modules go?")
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.breakdown_options
@click.option("--advice", is_flag=True, help="Say what could be stripped, and with which flag.")
@options.detail_option
@options.extras_options
@options.output_options("table")
def command(
    paths: tuple[str, ...],
    by: str | None,
    tree: bool,
    top: int | None,
    advice: bool,
    extras: Extras,
    output: Output,
) -> None:
    """\b
    Example:
      collect-stats module-sizes model.vmfb
      collect-stats module-sizes build --by kernel --top 20

    Takes modules apart. A PATH is a file, or a folder to search for *.vmfb.
    One module shows its tree; many show a row each.
    """
    from collect_stats.api.results import broken_down
    from collect_stats.cli.console import diagnostics
    from collect_stats.collect.reports import report_on_files

    report = report_on_files(paths, diagnostics, extras=extras, advice=advice)
    output.finish(broken_down(report, by, tree, top, with_advice=advice))
