"""`module-sizes`"""

from typing import Any

import click

from collect_stats.cli import options


@click.command("module-sizes", short_help="Where do the bytes of these modules go?")
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.breakdown_options
@options.advice_option
@options.detail_option
@options.extras_options
@options.execute_files_options
@options.output_options("table")
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats module-sizes model.vmfb
      collect-stats module-sizes build --by kernel --top 20

    Takes modules apart. A PATH is a file, or a folder to search for *.vmfb.
    One module shows its tree; many show a row each.
    """
    from collect_stats.api.reports import size_modules

    output.finish(size_modules(**chosen, diagnostics=output.diagnostics))
