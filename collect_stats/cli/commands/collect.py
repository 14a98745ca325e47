"""`collect`"""

from typing import Any

import click

from collect_stats.cli import options


def _retired_option(name: str, metavar: str, text: str) -> options.Decorator:
    spellings = (f"--{name.replace('_', '-')}", f"--{name}")
    return click.option(*spellings, type=options.PATH, metavar=metavar, help=text)


@click.command("collect", short_help="Times and sizes of a build: the CI step.")
@click.argument("build_dir", type=options.PATH, required=False)
@_retired_option("compilation_benchmark_config", "FILE", "The benchmark config.")
@_retired_option("build_log", "FILE", "The ninja log.")
@_retired_option("e2e_test_artifacts_dir", "DIR", "The modules' folder.")
@options.commit_option
@options.detail_option
@options.own_weights_option
@options.extras_options
@options.execute_files_options
@options.output_options("json", *options.DASHBOARD_FORMATS)
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats collect build -o report.json -o report.csv

    Joins the modules of a build with its ninja log and its benchmark config, if
    it has them, and the compiler's statistics. Whatever is not named is looked
    for in BUILD_DIR, which defaults to the current folder.
    """
    from collect_stats.api.reports import collect_build

    output.finish(collect_build(**chosen, diagnostics=output.diagnostics))
