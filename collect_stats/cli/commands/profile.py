"""`profile`"""

from typing import Any

import click

from collect_stats.cli import options
from collect_stats.cli.compiling import compile_and_finish, compile_options


@click.command("profile", short_help="Find the kernel and the phase that make a compile slow.")
@compile_options("Add each pass's own time, from a separate run.")
@options.source_options
@options.advice_option
@click.option(
    "--reproducers",
    type=options.PATH,
    metavar="DIR",
    help="Write the slowest or failing kernels there, each with the command that compiles it.",
)
@click.option(
    "--slowest",
    type=click.IntRange(1),
    metavar="N",
    help="How many kernels of a module --reproducers writes.  [default: 3]",
)
@options.output_options("table", "trace", *options.DASHBOARD_FORMATS)
def command(**chosen: Any) -> None:
    """\b
    Example:
      collect-stats profile model.onnx --target x86_64
      collect-stats profile model.mlir --reproducers kernels --timeout 600
      collect-stats profile model.mlir --format trace -o trace.json

    Watches one single-threaded compile, and reports its CPU time by phase and by
    kernel, the source line of each kernel, and the memory that the module needs at
    run time. If the compile fails or hangs, it names the kernel and the phase.

    It takes the same suites, models and options as run.
    """
    from collect_stats.api.compiling import profile_models

    compile_and_finish(profile_models, **chosen)
