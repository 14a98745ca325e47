"""`compare`"""

from typing import Any

import click

from collect_stats.cli import options
from collect_stats.cli.compiling import compile_and_finish, engine_options, try_option


@click.command("compare", short_help="Try flags, releases or exports side by side.")
@click.argument("models", metavar="[SUITE | MODEL...]", type=options.PATH, nargs=-1)
@try_option("A variant: flags to add, as one word.")
@click.option(
    "--compiler",
    type=options.PATH,
    multiple=True,
    metavar="PATH|RELEASE",
    help="An iree-compile, a release such as 3.10, or a range such as 3.5..3.14. Repeatable.",
)
@options.budgets_option("Say which variants keep them; exit with 1 if none does.", required=False)
@options.threshold_options
@engine_options("Run each variant.  [default: yes]")
@options.output_options("table")
def command(**chosen: Any) -> None:
    """\b
    Example:
      collect-stats compare model.mlir --try=--iree-opt-level=O2 --try='--iree-opt-data-tiling'
      collect-stats compare model.onnx --compiler 3.5..3.14

    Compiles and runs each model as it is and with each --try, under each compiler.
    It gives the shipped size, RAM, latency, error and compile time of each variant
    against the first, and names the release behind each step in a metric.
    """
    from collect_stats.api.comparing import compare_variants

    compile_and_finish(compare_variants, **chosen)
