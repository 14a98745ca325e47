"""`run`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output


@click.command("run", short_help="Compile now and measure, optionally against a baseline.")
@click.argument("inputs", metavar="[SUITE | MODEL...]", type=options.PATH, nargs=-1)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="T",
    help="x86_64, aarch64, arm32, riscv64, riscv32, wasm32, vulkan, cuda, rocm, metal, vmvx, "
    "custom, or one of the suite's. Repeatable.",
)
@click.option("--flag", "flags", multiple=True, metavar="F", help="For iree-compile. Repeatable.")
@options.compiler_option
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="[default: one per core]")
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Samples to take.")
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="S", help="For each compile."
)
@click.option("--passes", is_flag=True, help="Add the slowest passes, from a separate run.")
@click.option("--out-dir", type=options.PATH, metavar="DIR", help="Keep the modules there.")
@options.cache_options
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--baseline-compiler", type=options.PATH, metavar="PATH", help="Compare with it.")
@click.option(
    "--baseline-flag",
    "baseline_flags",
    multiple=True,
    metavar="F",
    help="Compare with these flags, which the baseline gets in place of --flag. '' for none.",
)
@options.threshold_options
@click.option(
    "--budgets", type=options.PATH, metavar="FILE", help="Exit with 1 unless within them."
)
@click.option("--scheduler", metavar="ADDRESS", help="Compile on this dask cluster.")
@options.commit_option
@options.output_options("table", *options.DASHBOARD_FORMATS)
def command(output: Output, **arguments: Any) -> None:
    """\b
    Example:
      collect-stats run model.mlir --target x86_64 --target vulkan
      collect-stats run model.mlir --baseline-compiler old/bin/iree-compile --repeat 10

    Compiles a suite (a .toml file, or the built-in one) or models (.mlir, .mlirbc,
    .onnx), and reports CPU time, wall time, peak memory and sizes. With a baseline
    it compiles both sides in turn and prints their diff.
    """
    from collect_stats.cli.running import Request, run

    run(Request(**arguments), output)
