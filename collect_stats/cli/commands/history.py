"""`history`"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from collect_stats.cli import options

if TYPE_CHECKING:
    from collect_stats.cli.output import Output
    from collect_stats.model.history import Changes, History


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
    import contextlib

    from collect_stats.cli.console import console
    from collect_stats.errors import EXIT_INPUT, FileError
    from collect_stats.files import as_text, naming
    from collect_stats.history import doubts
    from collect_stats.history.branches import Checkout, own_branch
    from collect_stats.history.database import transaction
    from collect_stats.history.packing import pack
    from collect_stats.history.store import Store
    from collect_stats.read.commit import find_commit

    if branch == "":
        raise click.BadParameter("is empty", param_hint="--branch")
    chosen = find_commit(commit) if commit else None
    statuses, store, checkout = [], None, Checkout()
    commits: dict[str, set[str]] = {}  # By branch.
    with contextlib.ExitStack() as stack:
        for done, path in enumerate(reports):
            console.progress(done, len(reports))
            try:
                packed = pack(path, chosen)
                with naming(path):
                    own = as_text(branch) if branch else own_branch(packed, checkout)
            except FileError as error:
                console.error(str(error))
                continue
            store = store or Store(stack.enter_context(transaction(db, write=True)))
            filed = own if branch and own else store.branch_for(own, checkout)
            if not branch:
                _warn(path, doubts.of_split(filed, store.may_split_from(filed, checkout)))
            added = store.add(packed, filed)
            statuses.append(added.status)
            commits.setdefault(filed, set()).add(packed.commit.id)
            _warn(path, [*doubts.of_report(packed.report), *doubts.of_overruling(added.overruled)])
        for name, ids in commits.items():
            assert store
            _warn(db, doubts.of_ties(store.commits.ties_of(ids, name)))
    console.say(_summary(statuses, db, commits))
    if len(statuses) < len(reports):
        raise click.exceptions.Exit(EXIT_INPUT)


def _summary(statuses: Sequence[str], db: str, branches: Collection[str]) -> str:
    from collect_stats.model.quantities import plural

    summary = f"added {plural(statuses.count('new'), 'report')} to {db}"
    if branches:
        summary += f", on {', '.join(branches)}"
    if known := statuses.count("known"):
        summary += f"; {known:,} already there"
    if again := statuses.count("latest again"):
        summary += f"; {again:,} already there, and now the latest again"
    return summary


def _warn(path: str, messages: Iterable[str]) -> None:
    from collect_stats.cli.console import console

    for message in messages:
        console.warn(f"{path}: {message}")


@command.command(short_help="Trends, as sparklines, CSV, JSON or charts.")
@_selection_options
@options.top_option(
    "Of each metric, the N modules that changed most; on a page, the N largest changes."
)
@options.output_options("table")
def show(db: str, top: int | None, output: Output, **selection: Any) -> None:
    """\b
    Example:
      collect-stats history show --db history.db --match '*riscv*' --metric file_bytes
      collect-stats history show --db history.db -o history.html

    Shows each module's metrics over the commits. Without --metric: what ships,
    file and dispatch bytes, dispatch count, compile time, CPU time and peak memory.
    """
    from collect_stats.analyse.history.trends import most_changed
    from collect_stats.model.metrics import METRICS
    from collect_stats.render.views.history.view import ChangesView, TrendView, changes_shown

    usual = [key for key, metric in METRICS.items() if metric.in_trends]
    on_page = "html" in output.formats
    explained = changes_shown(["html"], top)
    history, found = _read(db, selection, usual, with_changes=on_page, explained=explained)
    shown = most_changed(history, top)
    for_page = ChangesView(history, found, top) if found else None
    output.finish(TrendView(shown, for_page, len(history.series) - len(shown.series)))


@command.command(short_help="The commits at which something really changed.")
@_selection_options
@options.top_option("Show the N largest changes.  [default: 30 in a table, 500 on a page]")
@options.output_options("table")
def changes(db: str, top: int | None, output: Output, **selection: Any) -> None:
    """\b
    Example:
      collect-stats history changes --db history.db --last 100

    Lists where each failure began and ended, every step of a size or count with
    the kernels behind it, and each lasting shift of a time. Then the total change
    over the range, for slow creep.
    """
    from collect_stats.model.metrics import METRICS
    from collect_stats.render.views.history.view import ChangesView, changes_shown

    metrics = [key for key, metric in METRICS.items() if not metric.redundant]
    explained = changes_shown([each for each in output.formats if each != "csv"], top)
    history, found = _read(db, selection, metrics, with_changes=True, explained=explained)
    assert found
    output.finish(ChangesView(history, found, top))


@command.command(short_help="Give a stored report back.")
@click.argument("commit")
@_db_option
@click.option("--branch", metavar="NAME", help="[default: any]")
@click.option("--number", type=click.IntRange(1), metavar="N", help="The commit's Nth report.")
@options.output_options("json")
def export(commit: str, db: str, branch: str | None, number: int | None, output: Output) -> None:
    """\b
    Example:
      collect-stats history export 4f2a9c --db history.db -o base.json

    Gives back the report for COMMIT, whole. That is a hash, its start, or a name
    such as HEAD~1. Where a commit has several reports, each module comes from the
    latest one that names it.
    """
    import msgspec

    from collect_stats.history import doubts
    from collect_stats.history.database import transaction
    from collect_stats.history.store import Store
    from collect_stats.read.report import parse_report
    from collect_stats.render.views.sizes.report import ReportView

    with transaction(db) as connection:
        document = Store(connection).export(commit, branch, number)
        report = parse_report(msgspec.json.encode(document))
    _warn(f"the report for {commit}", doubts.of_report(report))
    output.finish(ReportView(report, verbatim=document))


def _read(
    db: str,
    chosen: dict[str, Any],
    metrics: Collection[str],
    *,
    with_changes: bool,
    explained: int | None,
) -> tuple[History, Changes | None]:
    """The history and its changes. Only the `explained` largest get causes, which take long."""
    from collect_stats.analyse.history.trends import find_changes, with_causes, without_repeats
    from collect_stats.cli.console import console
    from collect_stats.errors import UsageError, unknown_name
    from collect_stats.history import doubts
    from collect_stats.history.database import transaction
    from collect_stats.history.store import Selection, Store
    from collect_stats.model.metrics import METRICS

    for metric in chosen["metrics"]:
        if metric not in METRICS:
            raise UsageError(unknown_name("metric", metric, METRICS))
    selection = Selection(**chosen)._replace(metrics=set(chosen["metrics"] or metrics))
    with transaction(db) as connection:
        store = Store(connection)
        history = store.history(selection, console.progress)
        _warn(db, doubts.of_history(history))
        if not chosen["metrics"]:
            history = without_repeats(history)
        if not (history.series or history.failures):
            console.warn(f"{db}: no module named {selection.match!r} has such a metric")
        if not with_changes:
            return history, None
        return history, with_causes(
            find_changes(history), explained, store.detail_at, console.progress
        )
