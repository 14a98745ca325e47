"""`collect`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.collect.extras import Extras


def _retired_option(name: str, variable: str, metavar: str, text: str) -> options.Decorator:
    spellings = (f"--{name.replace('_', '-')}", f"--{name}")
    return click.option(*spellings, variable, type=options.PATH, metavar=metavar, help=text)


@click.command("collect", short_help="Times and sizes of a build: the CI step.")
@click.argument("build_dir", type=options.PATH, required=False)
@_retired_option("compilation_benchmark_config", "config", "FILE", "The benchmark config.")
@_retired_option("build_log", "log", "FILE", "The ninja log.")
@_retired_option("e2e_test_artifacts_dir", "artifacts_dir", "DIR", "The modules' folder.")
@options.commit_option
@options.detail_option
@options.own_weights_option
@options.extras_options
@options.output_options("json", *options.DASHBOARD_FORMATS)
def command(
    build_dir: str | None,
    config: str | None,
    log: str | None,
    artifacts_dir: str | None,
    commit: str | None,
    extras: Extras,
    output: Output,
) -> None:
    """\b
    Example:
      collect-stats collect build -o report.json -o report.csv

    Joins the modules of a build with its ninja log and its benchmark config, if
    it has them, and the compiler's statistics. Whatever is not named is looked
    for in BUILD_DIR, which defaults to the current folder.
    """
    from collect_stats.api.results import broken_down
    from collect_stats.cli.console import diagnostics
    from collect_stats.collect.inputs import build_dir_of
    from collect_stats.collect.reports import report_on_build

    build_dir = build_dir or build_dir_of(log, artifacts_dir)
    report = report_on_build(
        build_dir,
        diagnostics,
        extras=extras,
        config=config,
        log=log,
        artifacts_dir=artifacts_dir,
        commit=commit,
    )
    output.finish(broken_down(report))
