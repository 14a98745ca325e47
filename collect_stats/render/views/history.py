"""Trends, and the commits at which they changed."""

import itertools
from collections.abc import Iterator, Sequence

from collect_stats.model.diff import KernelPair
from collect_stats.model.history import POINT_COLUMNS, Change, Changes, Creep, History
from collect_stats.model.metrics import IN_READING_ORDER, METRICS, median, percent_change
from collect_stats.model.quantities import plural, show, show_change, show_percent
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller, short_commit
from collect_stats.render.view import Cell, View
from collect_stats.render.views.weight_tables import what_happened

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_SPARKLINE_WIDTH = 24
_CAUSES_SHOWN = 3
_MOST_ROWS_ON_A_PAGE = 500


def sparkline(values: Sequence[int]) -> str:
    count = min(len(values), _SPARKLINE_WIDTH)
    edges = [len(values) * index // count for index in range(count + 1)]
    points = [median(tuple(values[start:end])) for start, end in itertools.pairwise(edges)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BARS[(point - low) * (len(_BARS) - 1) // span] for point in points)


def _range_note(history: History) -> list[str]:
    ends = [short_commit(commit.id) for commit in (*history.commits[:1], *history.commits[-1:])]
    count = plural(len(history.commits), "commit")
    return [f"{count} on {history.branch}, from {ends[0]} to {ends[1]}"] if ends else []


def _charts(history: History, changes: Changes) -> dict[str, object]:
    position = {commit.id: index for index, commit in enumerate(history.commits)}
    marks: dict[tuple[str, str], list[tuple[int, int, int]]] = {}
    for c in changes.changes:
        marks.setdefault((c.name, c.metric), []).append((position[c.commit], c.before, c.after))
    series = []
    for each in history.series:
        points = list(zip(each.positions, each.values, strict=True))
        if not METRICS[each.metric].noisy:  # A flat stretch needs only its ends.
            inner = (b for a, b in itertools.pairwise(points[:-1]) if a[1] != b[1])
            points = [*points[:1], *inner, *points[1:][-1:]]
        series.append(
            {
                "name": each.name,
                "metric": each.metric,
                "unit": METRICS[each.metric].unit,
                "noisy": METRICS[each.metric].noisy,
                "x": [x for x, _ in points],
                "y": [y for _, y in points],
                "changes": marks.get((each.name, each.metric), []),
            }
        )
    commits = [short_commit(commit.id) for commit in history.commits]
    return {"history": {"commits": commits, "series": series}}


class TrendView(View):
    """`changes` are needed for the page alone."""

    def __init__(self, history: History, changes: Changes | None) -> None:
        self._history, self._changes = history, changes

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
        return Document(headline, _range_note(self._history), tables)

    def page(self) -> tuple[Document, dict[str, object]]:
        assert self._changes
        return ChangesView(self._history, self._changes, None).page()


class ChangesView(View):
    def __init__(self, history: History, changes: Changes, top: int | None) -> None:
        self._history, self._changes, self._top = history, changes, top

    def data(self) -> object:
        top, all_changes = self._top or None, self._changes
        return Changes(
            branch=all_changes.branch,
            changes=all_changes.changes[:top],
            creep=all_changes.creep[:top],
        )

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ("name", "metric", "commit", "before", "after", "percent", "previous_commit")
        for c in self._changes.changes[: self._top or None]:
            yield c.name, c.metric, c.commit, c.before, c.after, c.percent, c.previous_commit

    def document(self, full_names: bool) -> Document:
        return self._document(30 if self._top is None else self._top or None, full_names)

    def _document(self, top: int | None, full_names: bool) -> Document:
        changes, creep = self._changes.changes, self._changes.creep
        label = labeller((series.name for series in self._history.series), full_names)

        def row(each: Change | Creep, where: str) -> TableRow:
            values = _values(each.metric, each.before, each.after)
            return TableRow(label(each.name), [*values, where, METRICS[each.metric].title])

        steps = [
            row(change, short_commit(change.commit))._replace(details=_causes(change))
            for change in changes[:top]
        ]
        totals = [row(each, f"{each.steps:,}") for each in creep[:top]]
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

    def page(self) -> tuple[Document, dict[str, object]]:
        document = self._document(self._top or _MOST_ROWS_ON_A_PAGE, full_names=True)
        return document, _charts(self._history, self._changes)


def _more(count: int) -> str:
    return f"{count:,} smaller ones are not shown; --top 0 shows all." if count else ""


def _values(metric: str, before: int, after: int) -> list[str]:
    unit = METRICS[metric].unit
    return [show(before, unit), show(after, unit), show_percent(percent_change(before, after))]


def _causes(change: Change) -> list[str]:
    weights = change.weights or ()
    notes = [
        f"{show_change(each.change_bytes)} {each.node or each.name} ({what_happened(each)})"
        for each in weights[:_CAUSES_SHOWN]
    ]
    if more := len(weights) - len(notes):
        notes.append(f"and {plural(more, 'more weight')}")
    return [*notes, *_kernel_notes(change.kernels)]


def _kernel_notes(kernels: Sequence[KernelPair] | None) -> list[str]:
    notes = []
    for pair in (kernels or ())[:_CAUSES_SHOWN]:
        note = (
            f"{show_change((pair.new_bytes or 0) - (pair.base_bytes or 0))} {pair.new or pair.base}"
        )
        if pair.variant:
            note += f" for {pair.variant}"
        is_plain = pair.match in ("exact", "renamed")
        notes.append(note if is_plain else f"{note} ({pair.match})")
    if more := len(kernels or ()) - len(notes):
        notes.append(f"and {plural(more, 'more kernel')}")
    return notes
