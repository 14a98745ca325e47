"""The commands of `history`, and their results."""

import contextlib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, TypedDict, Unpack

import msgspec

from collect_stats.analyse.history.trends import (
    find_changes,
    most_changed,
    with_causes,
    without_repeats,
)
from collect_stats.api import arguments
from collect_stats.api.arguments import Source, Texts
from collect_stats.api.results import ReportResult, Result, report_result
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, UsageError, python_warning, unknown_name
from collect_stats.files import StrPath, as_text, naming
from collect_stats.history import doubts
from collect_stats.history.branches import GitBranches, own_branch
from collect_stats.history.database import transaction
from collect_stats.history.packing import pack
from collect_stats.history.store import HistoryStore, Selection
from collect_stats.model.history import POINT_COLUMNS, Change, Changes, Creep, Failure
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Problem, Report
from collect_stats.read.commit import find_commit
from collect_stats.read.report import parse_report
from collect_stats.render.formats import FORMATS
from collect_stats.render.views.history.view import ChangesView, TrendView, changes_shown
from collect_stats.render.views.sizes.report import ReportView

if TYPE_CHECKING:
    import pandas


class HistoryUpdate(msgspec.Struct, frozen=True):
    """How many reports were stored, were there already, or became the latest again."""

    added: int
    known: int
    latest_again: int
    branches: tuple[str, ...]
    problems: tuple[Problem, ...]

    @property
    def passed(self) -> bool:
        return not self.problems


class HistoryResult(Result):
    """The trends or the changes of a history."""

    problems = ()
    _view: TrendView | ChangesView

    @property
    def changes(self) -> tuple[Change, ...]:
        """Each step, largest first."""
        return self._view.found.changes

    @property
    def creep(self) -> tuple[Creep, ...]:
        """The total change of each series that has a step."""
        return self._view.found.creep

    @property
    def failures(self) -> tuple[Failure, ...]:
        return self._view.history.failures


class SelectionOptions(TypedDict, total=False):
    """Which part of a history to look at."""

    branch: str | None
    match: str
    metrics: Texts
    since: str | None
    until: str | None
    last: int | None


def add_to_history(
    reports: Source | Iterable[Source],
    db: StrPath,
    *,
    branch: str | None = None,
    commit: str | None = None,
    diagnostics: Diagnostics | None = None,
) -> HistoryUpdate:
    """Stores reports in one transaction, as `history add` does."""
    named, db = arguments.sources(reports, "reports"), arguments.path(db, "db")
    if arguments.optional_text(branch, "branch") == "":
        raise UsageError("--branch is empty")
    tell = (diagnostics or Diagnostics()).for_one_report()
    chosen = find_commit(arguments.text(commit, "commit")) if commit else None
    store, checkout = None, GitBranches()
    statuses: list[str] = []
    commits: dict[str, set[str]] = {}  # By branch.
    with contextlib.ExitStack() as stack:
        for done, (name, source) in enumerate(named):
            tell.progress(done, len(named))
            try:
                packed = pack(name, chosen, _as_saved(source))
                with naming(name):
                    own = as_text(branch) if branch else own_branch(packed, checkout)
            except FileError as error:
                tell.fail(error)
                if diagnostics is None:  # A caller has little reason to look at the result.
                    python_warning(str(error))
                continue
            store = store or HistoryStore(stack.enter_context(transaction(db, write=True)))
            filed = own if branch and own else store.branch_for(own, checkout)
            if not branch:
                _warn(tell, name, doubts.of_split(filed, store.may_split_from(filed, checkout)))
            added = store.add(packed, filed)
            statuses.append(added.status)
            commits.setdefault(filed, set()).add(packed.commit.id)
            _warn(tell, name, doubts.of_report(packed.report))
            _warn(tell, name, doubts.of_overruling(added.overruled))
        for filed, ids in commits.items():
            assert store
            _warn(tell, db, doubts.of_ties(store.commits.ties_of(ids, filed)))
    new, known, again = map(statuses.count, ("new", "known", "latest again"))
    return HistoryUpdate(new, known, again, tuple(commits), tuple(tell.problems))


def _as_saved(source: Source) -> bytes | None:
    """The JSON of a report in memory, which the history knows again if its file is added too."""
    return msgspec.json.encode(ReportView(source).data()) if isinstance(source, Report) else None


def history_trends(
    db: StrPath,
    *,
    top: int | None = None,
    diagnostics: Diagnostics | None = None,
    _formats: Collection[str] = FORMATS,
    **selection: Unpack[SelectionOptions],
) -> HistoryResult:
    """Each module's metrics over the commits, as `history show` gives them."""
    usual = [key for key, metric in METRICS.items() if metric.in_trends]
    # The page shows the changes too, and the JSON holds them for a later page.
    changes_in = ["html"] if {"html", "json"} & {*_formats} else None
    return trends_result(_read(db, selection, usual, changes_in, top, diagnostics), top)


def trends_result(changes: ChangesView, top: int | None, left_out: int = 0) -> HistoryResult:
    """The `top` series of the changes' history, which lacks `left_out` series already."""
    shown = most_changed(changes.history, top)
    left_out += len(changes.history.series) - len(shown.series)
    return HistoryResult()._keeping(_view=TrendView(shown, changes, left_out))


def history_changes(
    db: StrPath,
    *,
    top: int | None = None,
    diagnostics: Diagnostics | None = None,
    _formats: Collection[str] = FORMATS,
    **selection: Unpack[SelectionOptions],
) -> HistoryResult:
    """The commits at which something really changed, as `history changes` lists them."""
    usual = [key for key, metric in METRICS.items() if not metric.redundant]
    with_causes_in = [each for each in _formats if each != "csv"]
    return HistoryResult()._keeping(
        _view=_read(db, selection, usual, with_causes_in, top, diagnostics)
    )


def _read(
    db: StrPath,
    chosen: SelectionOptions,
    usual_metrics: Collection[str],
    formats: Collection[str] | None,
    top: int | None,
    diagnostics: Diagnostics | None,
) -> ChangesView:
    """The history, and its changes unless `formats` is None.

    Only the changes that those formats list get their causes, which take long.
    """
    db, tell = arguments.path(db, "db"), diagnostics or Diagnostics()
    explained = changes_shown(formats or (), arguments.count(top, "top"))
    for name in chosen.keys() - Selection._fields:
        raise UsageError(unknown_name("argument", name, Selection._fields))
    metrics = arguments.texts(chosen.get("metrics"), "metrics")
    for metric in metrics:
        if metric not in METRICS:
            raise UsageError(unknown_name("metric", metric, METRICS))
    selection = Selection(
        branch=arguments.optional_text(chosen.get("branch"), "branch"),
        match=arguments.text(chosen.get("match", "*"), "match"),
        metrics=set(metrics or usual_metrics),
        since=arguments.optional_text(chosen.get("since"), "since"),
        until=arguments.optional_text(chosen.get("until"), "until"),
        last=arguments.count(chosen.get("last"), "last", 1),
    )
    with transaction(db) as connection:
        store = HistoryStore(connection)
        history = store.history(selection, tell.progress)
        _warn(tell, db, doubts.of_history(history))
        if not metrics:
            history = without_repeats(history)
        if not (history.series or history.failures):
            tell.warn(f"{db}: no module named {selection.match!r} has such a metric")
        if formats is None:
            return ChangesView(history, Changes(branch=history.branch, changes=(), creep=()), top)
        found = with_causes(find_changes(history), explained, store.detail_at, tell.progress)
        return ChangesView(history, found, top)


def export_from_history(
    commit: str,
    db: StrPath,
    *,
    branch: str | None = None,
    number: int | None = None,
    diagnostics: Diagnostics | None = None,
) -> ReportResult:
    """The stored report for a commit, as `history export` gives it back."""
    commit, branch = arguments.text(commit, "commit"), arguments.optional_text(branch, "branch")
    with transaction(arguments.path(db, "db")) as connection:
        document = HistoryStore(connection).export(
            commit, branch, arguments.count(number, "number", 1)
        )
        report = parse_report(msgspec.json.encode(document))
    _warn(diagnostics or Diagnostics(), f"the report for {commit}", doubts.of_report(report))
    return report_result(report)._keeping(_view=ReportView(report, verbatim=document))


def load_history(db: StrPath, *, branch: str | None = None) -> "pandas.DataFrame":
    """A whole history, with a row for each commit, module and metric."""
    import pandas

    with transaction(db := arguments.path(db, "db")) as connection:
        history = HistoryStore(connection).history(
            Selection(arguments.optional_text(branch, "branch"))
        )
    _warn(Diagnostics(), as_text(db), doubts.of_history(history))
    frame = pandas.DataFrame(list(history.rows()), columns=list(POINT_COLUMNS))
    frame["commit_time"] = pandas.to_datetime(frame["commit_time"], utc=True)
    return frame


def _warn(diagnostics: Diagnostics, subject: str, messages: Iterable[str]) -> None:
    for message in messages:
        diagnostics.warn(f"{subject}: {message}")
