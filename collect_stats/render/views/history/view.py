"""Trends, and the commits at which they changed."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import asdict, replace

from collect_stats.model.diff import KernelPair
from collect_stats.model.history import FAILURE, POINT_COLUMNS, Change, Changes, Creep, History
from collect_stats.model.metrics import IN_READING_ORDER, METRICS, median, percent_change
from collect_stats.model.parts import targets_with_variants
from collect_stats.model.quantities import (
    plural,
    show,
    show_change,
    show_compiler_change,
    show_percent,
)
from collect_stats.model.weights import WeightChange
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller, short_commit
from collect_stats.render.page import Page, by_label, folded_after
from collect_stats.render.view import Cell, View
from collect_stats.render.views.history.charts import charts_of
from collect_stats.render.views.sizes.weight_tables import what_happened

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_SPARKLINE_WIDTH = 24
_CAUSES_SHOWN = 3
# Without `--top`: how many rows a page's table has, and how many of them are in sight.
_MOST_ROWS_ON_A_PAGE, _ROWS_UNFOLDED = 500, 6
_MOST_ROWS_IN_A_TABLE = 30


def changes_shown(formats: Iterable[str], top: int | None) -> int | None:
    """The most changes that any of the formats lists. None stands for all."""
    usual = dict.fromkeys(("table", "markdown"), _MOST_ROWS_IN_A_TABLE)
    usual["html"] = _MOST_ROWS_ON_A_PAGE
    counts = [usual.get(each) if top is None else top or None for each in formats]
    return None if None in counts else max(filter(None, counts), default=0)


def sparkline(values: Sequence[int]) -> str:
    count = min(len(values), _SPARKLINE_WIDTH)
    edges = [len(values) * index // count for index in range(count + 1)]
    points = [median(values[start:end]) for start, end in itertools.pairwise(edges)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BARS[(point - low) * (len(_BARS) - 1) // span] for point in points)


def _range_note(history: History) -> list[str]:
    ends = [short_commit(commit.id) for commit in (*history.commits[:1], *history.commits[-1:])]
    count = plural(len(history.commits), "commit")
    notes = [f"{count} on {history.branch}, from {ends[0]} to {ends[1]}"] if ends else []
    for each in history.compiler_changes[-_CAUSES_SHOWN:]:
        change = show_compiler_change(each.before, each.after)
        notes.append(f"At {short_commit(each.commit)} the compiler changed {change}.")
    if earlier := len(history.compiler_changes[:-_CAUSES_SHOWN]):
        notes.append(f"It changed {plural(earlier, 'time')} before that.")
    if others := history.other_branches:
        more = f" and {len(others) - _CAUSES_SHOWN:,} more" if others[_CAUSES_SHOWN:] else ""
        notes.append(f"Other branches, for --branch: {', '.join(others[:_CAUSES_SHOWN])}{more}")
    return notes


def _module_names(history: History) -> list[str]:
    names = (each.name for own in (history.series, history.failures) for each in own)
    return list(dict.fromkeys(filter(None, names)))


def _with_failures(headline: str, history: History) -> str:
    count = len(history.failures)
    return f"{headline}, and {plural(count, 'failure')}" if count else headline


def _failure_table(history: History, label: Callable[[str], str], top: int | None) -> Table:
    """The table of failures: those that are not mended first, and then the latest."""
    failures = sorted(history.failures, key=lambda each: not each.fixed_commit)[::-1]
    rows = [
        TableRow(
            label(each.name) if each.name else each.subject,
            [
                short_commit(each.first_commit),
                short_commit(each.last_commit),
                show(len(each.commits), "count"),
                short_commit(each.fixed_commit) if each.fixed_commit else "not yet",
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
    """`history` may be only the top of one. Its page is that of the `changes` in the whole."""

    def __init__(self, history: History, changes: "ChangesView | None", left_out: int) -> None:
        self._history, self._changes, self._left_out = history, changes, left_out

    def data(self) -> object:
        commits = self._history.commits
        series = [
            {
                "name": each.name,
                "metric": each.metric,
                "points": [
                    {
                        "commit": commits[at].id,
                        "commit_time": commits[at].time,
                        "value": value,
                        "samples": samples,
                    }
                    for at, value, samples in each.points()
                ],
            }
            for each in self._history.series
        ]
        return {
            "schema_version": 1,
            "branch": self._history.branch,
            "series": series,
            "failures": _failure_data(self._history),
        }

    def records(self) -> Iterator[Sequence[Cell]]:
        yield POINT_COLUMNS
        yield from self._history.rows()
        times = {commit.id: commit.time for commit in self._history.commits}
        for each in self._history.failures:
            for commit in filter(times.__contains__, each.commits):
                yield commit, times[commit], self._history.branch, each.subject, FAILURE, None, None

    def document(self, full_names: bool) -> Document:
        names = _module_names(self._history)
        label = labeller(names, full_names)
        rows: dict[str, list[TableRow]] = {metric.key: [] for metric in IN_READING_ORDER}
        for series in self._history.series:
            values = _values(series.metric, series.values[0], series.values[-1])
            row = TableRow(label(series.name), [*values, sparkline(series.values)])
            rows[series.metric].append(row)
        columns = [Column("first"), Column("last"), Column("change"), Column("trend", "text")]
        tables = [Table(METRICS[key].title, "module", columns, own) for key, own in rows.items()]
        tables.insert(0, _failure_table(self._history, label, None))
        headline = _with_failures(f"Trends of {plural(len(names), 'module')}", self._history)
        notes = _range_note(self._history)
        if self._left_out:
            notes.append(f"This leaves out {self._left_out:,} series; --top 0 shows all.")
        return Document(headline, notes, tables)

    def page(self) -> Page:
        assert self._changes
        return self._changes.page()


class ChangesView(View):
    def __init__(self, history: History, changes: Changes, top: int | None) -> None:
        self._history, self._changes, self._top = history, changes, top

    def data(self) -> object:
        top, found = self._top or None, self._changes
        shown = {"changes": iter(found.changes[:top]), "creep": found.creep[:top]}
        return asdict(found) | shown | {"failures": _failure_data(self._history)}

    def records(self) -> Iterator[Sequence[Cell]]:
        of_changes = ("name", "metric", "commit", "before", "after", "percent", "previous_commit")
        yield (*of_changes, "last_commit", "fixed_commit", "message")
        for change in self._changes.changes[: self._top or None]:
            yield (*(getattr(change, key) for key in of_changes), None, None, None)
        for each in self._history.failures:
            start = (each.subject, FAILURE, each.first_commit, None, None, None, None)
            yield (*start, each.last_commit, each.fixed_commit, each.message)

    def document(self, full_names: bool) -> Document:
        return self._document(changes_shown(["table"], self._top), full_names)

    def _document(self, top: int | None, full_names: bool, on_page: bool = False) -> Document:
        changes, creep = self._changes.changes, self._changes.creep
        label = labeller(_module_names(self._history), full_names)

        def row(each: Change | Creep, where: str) -> TableRow:
            values = _values(each.metric, each.before, each.after)
            return TableRow(label(each.name), [*values, where, METRICS[each.metric].title])

        steps = []
        told: set[tuple[str, str, str]] = set()
        for change in changes[:top]:
            # A page's rows are sorted and filtered, so there each has its own causes.
            details, further = _causes(change if on_page else _untold(change, told), on_page)
            step = row(change, short_commit(change.commit))
            steps.append(step._replace(details=details, further_details=further))
        totals = [row(each, show(each.steps, "count")) for each in creep[:top]]
        values = (Column("before", spare=1), Column("after"), Column("change"))
        tables = [
            Table(
                title,
                "module",
                [*values, column, Column("metric", "text")],
                rows,
                footnote=_more(count - len(rows)),
            )
            for title, column, rows, count in (
                ("Changes", Column("commit", "name"), steps, len(changes)),
                ("Total change over the range", Column("steps"), totals, len(creep)),
            )
        ]
        tables.insert(0, _failure_table(self._history, label, top))
        headline = _with_failures(plural(len(changes), "change"), self._history)
        return Document(headline, _range_note(self._history), tables)

    def page(self) -> Page:
        history = self._history
        top = changes_shown(["html"], self._top)
        document = self._document(top, full_names=False, on_page=True)
        if self._top is None:
            tables = [
                table._replace(rows=folded_after(table.rows, _ROWS_UNFOLDED))
                for table in document.tables
            ]
            document = document._replace(tables=tables)
        names = _module_names(history)
        label = labeller(names, full_names=False)
        return Page(
            document,
            charts_of(history, self._changes, label),
            leading=sum(1 for rows in (history.failures, self._changes.changes) if rows),
            full_names=by_label(names, label),
            aliases=by_label((commit.id for commit in history.commits), short_commit),
        )


def _more(count: int) -> str:
    return f"{count:,} smaller ones are not shown; --top 0 shows all." if count else ""


def _values(metric: str, before: int, after: int) -> list[str]:
    unit = METRICS[metric].unit
    return [show(before, unit), show(after, unit), show_percent(percent_change(before, after))]


def _untold(change: Change, told: set[tuple[str, str, str]]) -> Change:
    """The change without the causes that another metric of its module and commit has listed."""
    for field in ("weights", "kernels"):
        if (key := (change.name, change.commit, field)) in told:
            change = replace(change, **{field: None})
        elif getattr(change, field):
            told.add(key)
    return change


def _causes(change: Change, on_page: bool) -> tuple[list[str], list[str]]:
    """The lines for a change's first few causes, and for a page, those for the others."""
    details, further = [], []
    most = None if on_page else _CAUSES_SHOWN
    weights, kernels = change.weights or (), change.kernels or ()
    varied = targets_with_variants((pair.target, pair.variant) for pair in kernels)
    for noun, count, notes in (
        ("more weight", len(weights), list(map(_weight_note, weights[:most]))),
        ("more kernel", len(kernels), [_kernel_note(pair, varied) for pair in kernels[:most]]),
    ):
        details += notes[:_CAUSES_SHOWN]
        further += notes[_CAUSES_SHOWN:]
        if more := count - len(notes):
            details.append(f"and {plural(more, noun)}")
    return details, further


def _weight_note(each: WeightChange) -> str:
    return f"{show_change(each.change_bytes)} {each.node or each.name} ({what_happened(each)})"


def _kernel_note(pair: KernelPair, varied: set[str]) -> str:
    note = f"{show_change((pair.new_bytes or 0) - (pair.base_bytes or 0))} {pair.new or pair.base}"
    if pair.variant and (pair.variant != "generic" or pair.target in varied):
        note += f" for {pair.variant}"
    return note if pair.match in ("exact", "renamed") else f"{note} ({pair.match})"
