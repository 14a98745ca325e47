"""Trends, and the commits at which they changed."""

import itertools
from collections.abc import Iterator, Sequence

from collect_stats.model.diff import KernelPair
from collect_stats.model.history import POINT_COLUMNS, Change, Changes, Creep, History
from collect_stats.model.metrics import METRICS, median, percent_change
from collect_stats.model.quantities import plural, show, show_change, show_percent
from collect_stats.render.view import Cell, Document, Line, Table, View

_BARS = "".join(map(chr, range(0x2581, 0x2589)))
_SPARKLINE_WIDTH = 30
_KERNELS_SHOWN = 3
_SHORT_HASH = 12
_MOST_ROWS_ON_A_PAGE = 500


def sparkline(values: Sequence[int]) -> str:
    count = min(len(values), _SPARKLINE_WIDTH)
    edges = [len(values) * index // count for index in range(count + 1)]
    points = [median(tuple(values[start:end])) for start, end in itertools.pairwise(edges)]
    low, span = min(points), max(points) - min(points) or 1
    return "".join(_BARS[(point - low) * (len(_BARS) - 1) // span] for point in points)


def _short(commit: str) -> str:
    return commit[:_SHORT_HASH] if len(commit) >= 40 and commit.isalnum() else commit


def _range_note(history: History) -> list[str]:
    ends = [_short(commit.id) for commit in (*history.commits[:1], *history.commits[-1:])]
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
    commits = [_short(commit.id) for commit in history.commits]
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

    def document(self) -> Document:
        lines, modules = [], 0
        for name, group in itertools.groupby(self._history.series, lambda series: series.name):
            modules += 1
            lines.append(Line([name], tone="strong"))
            for series in group:
                first, last, unit = series.values[0], series.values[-1], METRICS[series.metric].unit
                change = show_percent(percent_change(first, last))
                trend = sparkline(series.values)
                lines.append(
                    Line([series.metric, trend, show(first, unit), show(last, unit), change], 1)
                )
        table = Table("", ["metric", "trend", ">first", ">last", ">change"], lines)
        return Document(
            f"Trends of {plural(modules, 'module')}", _range_note(self._history), [table]
        )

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

    def document(self) -> Document:
        return self._document(30 if self._top is None else self._top or None)

    def _document(self, top: int | None) -> Document:
        changes, creep = self._changes.changes, self._changes.creep
        steps = [
            _line(change, _short(change.commit), _kernel_notes(change.kernels or ()))
            for change in changes[:top]
        ]
        totals = [_line(each, f"{each.steps:,}", []) for each in creep[:top]]
        values = (">before", ">after", ">change")
        tables = [
            Table(
                title,
                ["module", "metric", column, *values],
                lines,
                False,
                _more(count - len(lines)),
            )
            for title, column, lines, count in (
                ("Changes", "commit", steps, len(changes)),
                ("Total change over the range", ">steps", totals, len(creep)),
            )
            if lines
        ]
        return Document(plural(len(changes), "change"), _range_note(self._history), tables)

    def page(self) -> tuple[Document, dict[str, object]]:
        document = self._document(self._top or _MOST_ROWS_ON_A_PAGE)
        return document, _charts(self._history, self._changes)


def _more(count: int) -> str:
    return f"{count:,} smaller ones are not shown; --top 0 shows all." if count else ""


def _line(change: Change | Creep, label: str, details: list[str]) -> Line:
    unit = METRICS[change.metric].unit
    values = [show(change.before, unit), show(change.after, unit), show_percent(change.percent)]
    return Line([change.name, change.metric, label, *values], details=details)


def _kernel_notes(kernels: Sequence[KernelPair]) -> list[str]:
    notes = [
        f"{show_change((pair.new_bytes or 0) - (pair.base_bytes or 0))} {pair.new or pair.base}"
        + f" ({pair.match})" * (pair.match in ("added", "removed", "ambiguous"))
        for pair in kernels[:_KERNELS_SHOWN]
    ]
    more = len(kernels) - len(notes)
    return notes + [f"and {plural(more, 'more kernel')}"] * bool(more)
