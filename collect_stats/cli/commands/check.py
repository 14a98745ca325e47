"""`check`"""

from typing import Any

import click

from collect_stats.cli import options


@click.command("check", short_help="Is everything within its budget?")
@click.argument("report", metavar="INPUT...", type=options.PATH, nargs=-1, required=True)
@options.budgets_option("A TOML file.", required=True)
@click.option("--update", is_flag=True, help="Write the file, or its numbers, from today's values.")
@click.option("--headroom", metavar="PERCENT", help="With --update, the room to leave, as 5%.")
@options.own_weights_option
@options.extras_options
@options.execute_files_options
@options.output_options("table")
def command(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats check build --budgets budgets.toml --update --headroom 5%
      collect-stats check build --budgets budgets.toml

    Holds reports, modules or folders against ceilings on their metrics. Exits
    with 1 if one is exceeded, matches no module or has no value to check, if a
    module cannot load a parameter, or if it is not in a file that --update wrote.
    """
    from collect_stats.api.verdicts import check_budgets

    budgets = chosen.pop("budget_files")
    output.finish(check_budgets(budgets=budgets, **chosen, diagnostics=output.diagnostics))
