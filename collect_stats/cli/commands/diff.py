"""`diff`"""

from typing import Any

import click

from collect_stats.cli import options


@click.command("diff", short_help="What changed, and which kernels explain it?")
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH)
@options.threshold_options
@options.regression_option
@click.option(
    "--fail-on-missing", is_flag=True, help="Exit with 1 if a module of the base is gone."
)
@options.top_option("Show the N kernels or keys that changed most in each part.  [default: 10]")
@options.own_weights_option
@options.extras_options
@options.execute_files_options
@options.output_options("table")
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats diff before.vmfb after.vmfb
      collect-stats diff base.json build --threshold file_bytes=4KiB --fail-on-regression

    Compares two reports, modules or folders. By default a size counts as changed
    past 5%, the dispatch count on any change, and a time from a ninja log past
    100% and one second.
    """
    from collect_stats.api.verdicts import diff_reports

    output.finish(diff_reports(**chosen, diagnostics=output.diagnostics))
