"""Trends, and the commits at which they changed."""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.model.diff import KernelPair
from collect_stats.model.history import POINT_COLUMNS, Change, Changes, Creep, History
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
from collect_stats.render.folding import folded_after
from collect_stats.render.labels import labeller, short_commit
from collect_stats.render.page import Page, by_label
from collect_stats.render.view import Cell, View
from collect_stats.render.views.history_charts import charts_of
from collect_stats.render.views.weight_tables import what_happened

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_SPARKLINE_WIDTH = 24
_CAUSES_SHOWN = 3
# Without `--top`: how many rows a page's table has, and how many of them are in sight.
_MOST_ROWS_ON_A_PAGE, _ROWS_UNFOLDED = 500, 6


def sparkline(values: Sequence[int]) -> str:
    count = min(len(values), _SPARKLINE_WIDTH)
    edges = [len(values) * index // count for index in range(count + 1)]
    points = [median(tuple(values[start:end])) for start, end in itertools.pairwise(edges)]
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
    return notes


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
        return {"schema_version": 1, "branch": self._history.branch, "series": series}

    def records(self) -> Iterator[Sequence[Cell]]:
        yield POINT_COLUMNS
        yield from self._history.rows()

    def document(self, full_names: bool) -> Document:
        names = {series.name: None for series in self._history.series}
        label = labeller(names, full_names)
        rows: dict[str, list[TableRow]] = {metric.key: [] for metric in IN_READING_ORDER}
        for series in self._history.series:
            values = _values(series.metric, series.values[0], series.values[-1])
            row = TableRow(label(series.name), [*values, sparkline(series.values)])
            rows[series.metric].append(row)
        columns = [Column("first"), Column("last"), Column("change"), Column("trend", "text")]
        tables = [Table(METRICS[key].title, "module", columns, own) for key, own in rows.items()]
        headline = f"Trends of {plural(len(names), 'module')}"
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
        top, all_changes = self._top or None, self._changes
        return replace(
            all_changes, changes=all_changes.changes[:top], creep=all_changes.creep[:top]
        )

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ("name", "metric", "commit", "before", "after", "percent", "previous_commit")
        for c in self._changes.changes[: self._top or None]:
            yield c.name, c.metric, c.commit, c.before, c.after, c.percent, c.previous_commit

    def document(self, full_names: bool) -> Document:
        return self._document(30 if self._top is None else self._top or None, full_names)

    def _document(self, top: int | None, full_names: bool, on_page: bool = False) -> Document:
        changes, creep = self._changes.changes, self._changes.creep
        label = labeller((series.name for series in self._history.series), full_names)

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
        return Document(plural(len(changes), "change"), _range_note(self._history), tables)

    def page(self) -> Page:
        history = self._history
        top = _MOST_ROWS_ON_A_PAGE if self._top is None else self._top or None
        document = self._document(top, full_names=False, on_page=True)
        if self._top is None:
            tables = [
                table._replace(rows=folded_after(table.rows, _ROWS_UNFOLDED))
                for table in document.tables
            ]
            document = document._replace(tables=tables)
        names = [series.name for series in history.series]
        label = labeller(names, full_names=False)
        return Page(
            document,
            charts_of(history, self._changes, label),
            leading=1 if self._changes.changes else 0,
            full_names=by_label(names, label),
            aliases=by_label((commit.id for commit in history.commits), short_commit),
        )


def _more(count: int) -> str:
    return f"{count:,} smaller ones are not shown; --top 0 shows all." if count else ""


def _values(metric: str, before: int, after: int) -> list[str]:
    unit = METRICS[metric].unit
    return [show(before, unit), show(after, unit), show_percent(percent_change(before, after))]


def _untold(change: Change, told: set[tuple[str, str, str]]) -> Change:
    """Less the causes that another metric of the same module and commit has listed."""
    for field in ("weights", "kernels"):
        if (key := (change.name, change.commit, field)) in told:
            change = replace(change, **{field: None})
        elif getattr(change, field):
            told.add(key)
    return change


def _causes(change: Change, on_page: bool) -> tuple[list[str], list[str]]:
    """The first few of each kind. A page has the others too; elsewhere they are only counted."""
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
