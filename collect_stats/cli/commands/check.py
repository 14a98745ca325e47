"""`check`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.collect.extras import Extras
    from collect_stats.collect.merged import Merged


@click.command("check", short_help="Is everything within its budget?")
@click.argument("sources", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@options.budgets_option("A TOML file.", required=True)
@click.option("--update", is_flag=True, help="Write the file, or its numbers, from today's values.")
@click.option("--headroom", metavar="PERCENT", help="With --update, the room to leave, as 5%.")
@options.own_weights_option
@options.extras_options
@options.output_options("table")
def command(
    sources: tuple[str, ...],
    budget_files: tuple[str, ...],
    update: bool,
    headroom: str | None,
    extras: Extras,
    output: Output,
) -> None:
    """\b
    Example:
      collect-stats check build --budgets budgets.toml --update --headroom 5%
      collect-stats check build --budgets budgets.toml

    Holds reports, modules or folders against ceilings on their metrics. Exits
    with 1 if one is exceeded, matches no module or has no value to check, if a
    module cannot load a parameter, or if it is not in a file that --update wrote.
    """
    from collect_stats.analyse.budgets import check
    from collect_stats.api.overwriting import refuse_precious
    from collect_stats.api.verdicts import CheckResult, warn_of_bounds
    from collect_stats.cli.console import diagnostics
    from collect_stats.cli.shared import load_input
    from collect_stats.collect.merged import merged
    from collect_stats.read.settings.budgets import read_budgets

    if headroom and not update:
        raise click.UsageError("--headroom goes with --update")
    if update:
        for path in budget_files:
            refuse_precious(path)
    reports = {source: load_input(source, extras) for source in sources}
    inputs = merged(reports, is_rechecked=bool(extras.parameter_files))
    if update:
        for path in budget_files:
            _update(path, inputs, headroom or "0%")
    budgets = [budget for path in budget_files for budget in read_budgets(path)]
    result = check(inputs.report, budgets, inputs.own_names)
    warn_of_bounds(result, diagnostics)
    output.finish(CheckResult._of(result, problems=inputs.report.problems))


def _update(path: str, inputs: Merged, headroom: str) -> None:
    import os

    from collect_stats.analyse.budgets import refitted
    from collect_stats.cli.console import console
    from collect_stats.cli.output import show_problems
    from collect_stats.errors import FileError, FormatError
    from collect_stats.files import as_text, write_whole
    from collect_stats.model.quantities import parse_percent
    from collect_stats.read.settings.budgets import read_budgets
    from collect_stats.read.text import read_toml
    from collect_stats.render.budget_file import budget_file

    try:
        percent = parse_percent(headroom)
    except FormatError as error:
        raise click.BadParameter(str(error), param_hint="--headroom") from error
    report = inputs.report
    if report.problems or not report.compilation_statistics:
        show_problems(report.problems)
        raise FileError(as_text(path), "is not updated, since the input is incomplete or empty")
    text, document = read_toml(path) if os.path.exists(path) else ("", {})
    fitted = refitted(report, read_budgets(path) if document else None, percent, inputs.own_names)
    write_whole(path, budget_file(fitted, text).encode())
    console.say(f"wrote {path}")
