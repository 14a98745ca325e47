"""`history`"""

from typing import Any

import click

from collect_stats.cli import options
from collect_stats.errors import EXIT_INPUT

_db_option = click.option(
    "--db",
    type=options.PATH,
    default="collect-stats.db",
    envvar="COLLECT_STATS_DB",
    show_default=True,
    metavar="FILE",
    help="The history's SQLite file.",
)
_selection_options = options.stacked(
    _db_option,
    click.option("--branch", metavar="NAME", help="[default: the only one, else the trunk]"),
    click.option("--match", default="*", metavar="GLOB", help="Only modules with such a name."),
    click.option("--metric", "metrics", multiple=True, metavar="M", help="Repeatable."),
    click.option("--since", metavar="COMMIT", help="The first commit to look at."),
    click.option("--until", metavar="COMMIT", help="The last commit to look at."),
    click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N commits."),
)


@click.group("history", short_help="How did it develop, and at which commit did it change?")
def command() -> None:
    """\b
    Example:
      collect-stats history add report.json --db history.db
      collect-stats history changes --db history.db

    Keeps reports in one SQLite file.
    """


@command.command(short_help="Store reports.")
@click.argument("reports", metavar="REPORT...", type=options.PATH, nargs=-1, required=True)
@_db_option
@click.option("--branch", metavar="NAME", help="[default: the report's own]")
@click.option("--commit", metavar="ID", help="The commit, in place of the report's own.")
@options.debug_option
def add(reports: tuple[str, ...], db: str, branch: str | None, commit: str | None) -> None:
    """\b
    Example:
      collect-stats history add report.json --db history.db

    Stores reports, in one transaction. Another report for the same commit adds
    samples, and its sizes hold. The same report again is not counted twice.
    A report of uncommitted edits is refused.
    """
    from collect_stats.api.history import add_to_history
    from collect_stats.cli.console import console, diagnostics
    from collect_stats.cli.output import show_problems
    from collect_stats.model.quantities import plural

    update = add_to_history(reports, db, branch=branch, commit=commit, diagnostics=diagnostics)
    show_problems(update.problems)
    summary = f"added {plural(update.added, 'report')} to {db}"
    if update.branches:
        summary += f", on {', '.join(update.branches)}"
    if update.known:
        summary += f"; {update.known:,} already there"
    if update.latest_again:
        summary += f"; {update.latest_again:,} already there, and now the latest again"
    console.say(summary)
    raise click.exceptions.Exit(0 if update.passed else EXIT_INPUT)


@command.command(short_help="Trends, as sparklines, CSV, JSON or charts.")
@_selection_options
@options.top_option(
    "Of each metric, the N modules that changed most; on a page, the N largest changes."
)
@options.output_options("table")
def show(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats history show --db history.db --match '*riscv*' --metric file_bytes
      collect-stats history show --db history.db -o history.html

    Shows each module's metrics over the commits. Without --metric: what ships,
    file and dispatch bytes, dispatch count, compile time, CPU time and compiler memory.
    """
    from collect_stats.api.history import history_trends

    output.finish(history_trends(**chosen, diagnostics=output.diagnostics, _formats=output.formats))


@command.command(short_help="The commits at which something really changed.")
@_selection_options
@options.top_option("Show the N largest changes.  [default: 30 in a table, 500 on a page]")
@options.output_options("table")
def changes(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats history changes --db history.db --last 100

    Lists where each failure began and ended, every step of a size or count with
    the kernels behind it, and each lasting shift of a time. Then the total change
    over the range, for slow creep.
    """
    from collect_stats.api.history import history_changes

    output.finish(
        history_changes(**chosen, diagnostics=output.diagnostics, _formats=output.formats)
    )


@command.command(short_help="Give a stored report back.")
@click.argument("commit")
@_db_option
@click.option("--branch", metavar="NAME", help="[default: any]")
@click.option("--number", type=click.IntRange(1), metavar="N", help="The commit's Nth report.")
@options.output_options("json")
def export(output: "options.Output", **chosen: Any) -> None:
    """\b
    Example:
      collect-stats history export 4f2a9c --db history.db -o base.json

    Gives back the report for COMMIT, whole. That is a hash, its start, or a name
    such as HEAD~1. Where a commit has several reports, each module comes from the
    latest one that names it.
    """
    from collect_stats.api.history import export_from_history

    output.show(export_from_history(**chosen, diagnostics=output.diagnostics))
