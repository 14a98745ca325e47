"""Trends, and the commits at which they changed."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import asdict

from collect_stats.model.history import (
    ENOUGH_TO_JUDGE,
    FAILURE,
    POINT_COLUMNS,
    SHORTEST_LEVEL,
    Change,
    Changes,
    Creep,
    Failure,
    History,
)
from collect_stats.model.metrics import IN_READING_ORDER, METRICS, median, percent_change
from collect_stats.model.quantities import (
    plural,
    show,
    show_percent,
)
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller
from collect_stats.render.page import Page, by_label, folded_after
from collect_stats.render.view import Cell, Records, View, records_of
from collect_stats.render.views.history.causes import cause_lines, new_causes
from collect_stats.render.views.history.charts import charts_of, corners
from collect_stats.render.views.history.commit_labels import commit_labeller
from collect_stats.render.views.history.notes import range_notes, shortness_notes
from collect_stats.render.views.history.saved import Line, Point, SavedHistory, SavedSeries

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_SPARKLINE_WIDTH = 24
# Without `--top`: how many rows a page's table has, and how many of them are in sight.
_MOST_ROWS_ON_A_PAGE, _ROWS_UNFOLDED = 500, 6
_MOST_ROWS_IN_A_TABLE = 30
_WHY_UNCONFIRMED = (
    f"A change must hold for {SHORTEST_LEVEL} commits; until then it may be a slow run."
)


def changes_shown(formats: Iterable[str], top: int | None) -> int | None:
    """The most changes that any of the formats lists. None stands for all."""
    usual = dict.fromkeys(("table", "markdown"), _MOST_ROWS_IN_A_TABLE)
    usual["html"] = _MOST_ROWS_ON_A_PAGE
    counts = [usual.get(each) if top is None else top or None for each in formats]
    return None if None in counts else max(filter(None, counts), default=0)


def sparkline(values: Sequence[float]) -> str:
    count = min(len(values), _SPARKLINE_WIDTH)
    edges = [len(values) * index // count for index in range(count + 1)]
    points = [median(values[start:end]) for start, end in itertools.pairwise(edges)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BARS[int((point - low) * (len(_BARS) - 1) / span)] for point in points)


def _module_names(history: History) -> list[str]:
    names = (each.name for own in (history.series, history.failures) for each in own)
    return list(dict.fromkeys(filter(None, names)))


def _with_failures(headline: str, history: History) -> str:
    count = len(history.failures)
    return f"{headline}, and {plural(count, 'failure')}" if count else headline


def _failure_table(
    history: History, label: Callable[[str], str], short: Callable[[str], str], top: int | None
) -> Table:
    """The table of failures: those that are not mended first, and then the latest."""
    failures = sorted(history.failures, key=lambda each: not each.fixed_commit)[::-1]
    rows = [
        TableRow(
            label(each.name) if each.name else each.subject,
            [
                short(each.first_commit),
                short(each.last_commit),
                show(len(each.commits), "count"),
                short(each.fixed_commit) if each.fixed_commit else "not yet",
            ],
            tone=None if each.fixed_commit else "bad",
            details=each.message.splitlines()[:1],
        )
        for each in failures[:top]
    ]
    first, last, fixed = (Column(title, "name") for title in ("first", "last", "fixed"))
    more = len(failures) - len(rows)
    footnote = f"{more:,} more are not shown; --top 0 shows all." if more else ""
    return Table(
        "Failures", "module", [first, last, Column("commits"), fixed], rows, footnote=footnote
    )


def _failure_data(history: History) -> list[dict[str, object]]:
    keys = ("name", "path", "message", "first_commit", "last_commit", "fixed_commit", "commits")
    return [{key: getattr(each, key) for key in keys} for each in history.failures]


class TrendView(View):
    """Shows the series of a history, or of its top. The page is that of the `changes` in all."""

    def __init__(self, history: History, changes: "ChangesView", left_out: int) -> None:
        self.history, self.found = history, changes.found
        self._changes, self._left_out = changes, left_out

    def data(self) -> object:
        commits = self.history.commits
        series = [
            SavedSeries(
                each.name,
                each.metric,
                [Point(commits[at].id, commits[at].time, v, own) for at, v, own in each.points()],
                each.bounds,
            )
            for each in self.history.series
        ]
        own = {"schema_version": 1, "branch": self.history.branch, "series": series}
        return own | self._changes.shared_data() | {"series_left_out": self._left_out}

    def tables(self) -> dict[str, Records]:
        return self._changes.tables() | {"modules": self._modules(), "points": self.records()}

    def _modules(self) -> Records:
        values: dict[tuple[int, str], dict[str, float]] = {}
        for series in self.history.series:
            for at, value, _ in series.points():
                values.setdefault((at, series.name), {})[series.metric] = value
        yield "commit", "commit_time", "name", *METRICS
        for (at, name), own in sorted(values.items()):
            commit = self.history.commits[at]
            yield commit.id, commit.time, name, *map(own.get, METRICS)

    def records(self) -> Iterator[Sequence[Cell]]:
        yield POINT_COLUMNS
        yield from self.history.rows()
        times = {commit.id: commit.time for commit in self.history.commits}
        for each in self.history.failures:
            for commit in filter(times.__contains__, each.commits):
                yield commit, times[commit], self.history.branch, each.subject, FAILURE, None, None

    def document(self, full_names: bool) -> Document:
        names = _module_names(self.history)
        label = labeller(names, full_names)
        rows: dict[str, list[TableRow]] = {metric.key: [] for metric in IN_READING_ORDER}
        for series in self.history.series:
            values = _values(series.metric, series.values[0], series.values[-1])
            row = TableRow(label(series.name), [*values, sparkline(series.values)])
            rows[series.metric].append(row)
        columns = [Column("first"), Column("last"), Column("change"), Column("trend", "text")]
        tables = [Table(METRICS[key].title, "module", columns, own) for key, own in rows.items()]
        short = commit_labeller(self.history, narrow=not full_names)
        tables.insert(0, _failure_table(self.history, label, short, None))
        headline = _with_failures(f"Trends of {plural(len(names), 'module')}", self.history)
        notes = range_notes(self.history)
        if self._left_out:
            notes.append(f"This leaves out {self._left_out:,} series; --top 0 shows all.")
        return Document(headline, notes, tables)

    def page(self) -> Page:
        return self._changes.page()


class ChangesView(View):
    """Shows the changes. `saved` is the JSON that they came from, which may hold only their top."""

    def __init__(
        self, history: History, found: Changes, top: int | None, saved: SavedHistory | None = None
    ) -> None:
        self.history, self.found, self._top = history, found, top
        self._change_count = len(found.changes) + (saved.changes_left_out if saved else 0)
        self._unconfirmed_count = _count_unconfirmed(found.changes)
        self._unconfirmed_count += saved.unconfirmed_left_out if saved else 0
        self._creep_count = len(found.creep) + (saved.creep_left_out if saved else 0)

    def data(self) -> object:
        lines = []
        for each in self.history.series:
            positions, values = zip(*corners(each), strict=True)
            lines.append(Line(each.name, each.metric, positions, values, each.bounds))
        return asdict(self.found) | self.shared_data() | {"lines": lines}

    def shared_data(self) -> dict[str, object]:
        """The keys of `SavedHistory` that both commands write."""
        history, top = self.history, self._top or None
        changes, creep = self.found.first_changes(top), self.found.creep[:top]
        return {
            "failures": _failure_data(history),
            "changes": iter(changes),
            "creep": creep,
            "compiler_changes": history.compiler_changes,
            "commits": [{"id": commit.id, "time": commit.time} for commit in history.commits],
            "other_branches": history.other_branches,
            "condition_changes": history.condition_changes,
            "changes_left_out": self._change_count - len(changes),
            "creep_left_out": self._creep_count - len(creep),
            "unconfirmed_left_out": self._unconfirmed_count - _count_unconfirmed(changes),
            "too_short": self.found.too_short,
        }

    def tables(self) -> dict[str, Records]:
        return {
            "modules": self._modules(),
            "changes": records_of(Change, self.found.first_changes(self._top or None)),
            "creep": records_of(Creep, self.found.creep[: self._top or None]),
            "failures": records_of(Failure, self.history.failures),
        }

    def _modules(self) -> Records:
        """Each module's latest values, and how they changed over the range."""
        last = {(each.name, each.metric): each.values[-1] for each in self.history.series}
        change: dict[tuple[str, str], float] = (
            dict.fromkeys(last, 0) if self._creep_count == len(self.found.creep) else {}
        )
        change |= {(each.name, each.metric): each.after - each.before for each in self.found.creep}
        yield "name", *METRICS, *(f"{key}_change" for key in METRICS)
        for name in self._names():
            yield name, *(values.get((name, key)) for values in (last, change) for key in METRICS)

    def _names(self) -> list[str]:
        changed = (each.name for own in (self.found.changes, self.found.creep) for each in own)
        return list(dict.fromkeys([*_module_names(self.history), *changed]))

    def records(self) -> Iterator[Sequence[Cell]]:
        of_changes = ("name", "metric", "commit", "before", "after", "percent", "previous_commit")
        yield (*of_changes, "last_commit", "fixed_commit", "message", "confirmed")
        for change in self.found.first_changes(self._top or None):
            yield (
                *(getattr(change, key) for key in of_changes),
                None,
                None,
                None,
                change.confirmed,
            )
        for each in self.history.failures:
            start = (each.subject, FAILURE, each.first_commit, None, None, None, None)
            yield (*start, each.last_commit, each.fixed_commit, each.message, None)

    def document(self, full_names: bool) -> Document:
        return self._document(changes_shown(["table"], self._top), full_names)

    def _document(self, top: int | None, full_names: bool, on_page: bool = False) -> Document:
        history, label = self.history, labeller(self._names(), full_names)
        short = commit_labeller(history, narrow=not (full_names or on_page))

        def row(each: Change | Creep, where: str) -> TableRow:
            values = _values(each.metric, each.before, each.after)
            return TableRow(label(each.name), [*values, where, METRICS[each.metric].title])

        def table(title: str, where: Column, rows: list[TableRow], count: int) -> Table:
            values = (Column("before", spare=1), Column("after"), Column("change"))
            columns = [*values, where, Column("metric", "text")]
            return Table(title, "module", columns, rows, footnote=_more(count - len(rows)))

        steps, new_steps = [], []
        told: set[tuple[str, str, str]] = set()
        for change in self.found.first_changes(top):
            step = row(change, short(change.commit))
            if not change.confirmed:
                new_steps.append(step._replace(tone="unsure"))
                continue
            # A page's rows are sorted and filtered, so there each has its own causes.
            details, further = cause_lines(change if on_page else new_causes(change, told), on_page)
            steps.append(step._replace(details=details, further_details=further))
        totals = [row(each, show(each.steps, "count")) for each in self.found.creep[:top]]
        commit = Column("commit", "name")
        new = table("Not yet confirmed", commit, new_steps, self._unconfirmed_count)
        tables = [
            _failure_table(history, label, short, top),
            new._replace(footnote=f"{_WHY_UNCONFIRMED} {new.footnote}".strip()),
            table("Changes", commit, steps, self._change_count - self._unconfirmed_count),
            table("Total change over the range", Column("steps"), totals, self._creep_count),
        ]
        notes = [*range_notes(history), *shortness_notes(history, self.found, label)]
        return Document(_with_failures(self._headline(), history), notes, tables)

    def _headline(self) -> str:
        headline, commits = plural(self._change_count, "change"), len(self.history.commits)
        if self._unconfirmed_count == self._change_count > 0:
            return f"{headline}, not yet confirmed"
        if self._unconfirmed_count:
            return f"{headline}, {self._unconfirmed_count:,} not yet confirmed"
        is_short = commits == 1 or (commits < ENOUGH_TO_JUDGE and self.found.too_short)
        if is_short and not self._change_count:
            return f"{headline} in a history too short to judge"
        return headline

    def page(self) -> Page:
        history = self.history
        top = changes_shown(["html"], self._top)
        document = self._document(top, full_names=False, on_page=True)
        if self._top is None:
            tables = [
                table._replace(rows=folded_after(table.rows, _ROWS_UNFOLDED))
                for table in document.tables
            ]
            document = document._replace(tables=tables)
        names = self._names()
        label = labeller(names, full_names=False)
        return Page(
            document,
            charts_of(history, self.found, label) if history.commits else {},
            leading=sum(1 for table in document.tables[:-1] if table.rows),
            full_names=by_label(names, label),
            aliases=by_label((commit.id for commit in history.commits), commit_labeller(history)),
        )


def _count_unconfirmed(changes: Iterable[Change]) -> int:
    return sum(not each.confirmed for each in changes)


def _more(count: int) -> str:
    return f"{count:,} smaller ones are not shown; --top 0 shows all." if count else ""


def _values(metric: str, before: float, after: float) -> list[str]:
    unit = METRICS[metric].unit
    return [show(before, unit), show(after, unit), show_percent(percent_change(before, after))]
