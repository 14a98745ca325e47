"""`run`"""

from typing import Any

import click

from collect_stats.cli import options
from collect_stats.cli.compiling import compile_and_finish, compile_options


@click.command("run", short_help="Compile now and measure, optionally against a baseline.")
@compile_options("Add the slowest passes, from a separate run.")
@options.source_options
@options.advice_option
@options.output_options("table", *options.DASHBOARD_FORMATS)
def command(**chosen: Any) -> None:
    """\b
    Example:
      collect-stats run model.mlir --target x86_64 --target vulkan
      collect-stats run small --target x86_64
      collect-stats run model.mlir --baseline-compiler old/bin/iree-compile --repeat 10

    Compiles a suite or models (.mlir, .mlirbc, .onnx, .pt2, .tflite), and reports CPU time, wall
    time, compiler memory and sizes. With a baseline it compiles both sides in turn and
    prints their diff.

    SUITE is a .toml file, or a built-in one: small (the default) or real, which
    downloads MiniLM.
    """
    from collect_stats.api.compiling import compile_models

    compile_and_finish(compile_models, **chosen)
