"""`tune`"""

from typing import Any

import click

from collect_stats.cli import options
from collect_stats.cli.compiling import compile_and_finish, engine_options, try_option


@click.command("tune", short_help="Find the flags for the best build that keeps the budgets.")
@click.argument("models", metavar="MODEL", type=options.PATH)
@click.option(
    "--minimize",
    required=True,
    metavar="METRIC",
    help="Such as latency_us, shipped_bytes, total_dispatch_component_bytes, loaded_peak_bytes "
    "or cpu_ms.",
)
@options.budgets_option("The winner keeps them; exit with 1 if nothing does.", required=False)
@try_option("One more candidate: flags, as one word.")
@click.option(
    "--allow",
    type=click.Choice(["hardware", "precision"]),
    multiple=True,
    help="Also try flags that need a newer processor, or that lower precision. Repeatable.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Search for this long.  [default: until nothing more helps, and at most 600]",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For the search.")
@click.option("--save-flags", metavar="FILE", help="Write the winner's flags, as an @FILE.")
@options.compiler_option
@engine_options("Every variant is run; --no-execute is refused.", repeats=False)
@options.output_options("table")
def command(**chosen: Any) -> None:
    """\b
    Example:
      collect-stats tune model.mlir --target host --minimize latency_us --save-flags best.flags

    Tries compiler flags, alone and together. The winner loads, gives the right
    outputs, keeps every budget, and beats the default when both are measured again.
    Ctrl-C gives the best so far, and a second run goes on from the cache.
    """
    from collect_stats.api.tuning import tune_flags

    compile_and_finish(tune_flags, **chosen)
