"""The data for the charts of a history's page, which `history.js` draws."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.grouping import grouped
from collect_stats.model.history import ENOUGH_TO_JUDGE, Changes, History, Series
from collect_stats.model.metrics import IN_READING_ORDER, METRICS, median
from collect_stats.render.views.history.commit_labels import commit_labeller


def charts_of(history: History, changes: Changes, label: Callable[[str], str]) -> dict[str, object]:
    position = {commit.id: index for index, commit in enumerate(history.commits)}
    marks = grouped(
        ((c.name, c.metric), (position[c.commit], c.before, c.after, c.confirmed))
        for c in changes.changes
    )
    lines: dict[str, list[object]] = {}
    for series in history.series:
        x, y = zip(*corners(series), strict=True)
        lines.setdefault(series.metric, []).append(
            {
                "label": label(series.name),
                "noisy": METRICS[series.metric].noisy,
                "start": _first_level(series, marks.get((series.name, series.metric), [])),
                "x": x,
                "y": y,
                "bounds": series.bounds,
                "changes": marks.get((series.name, series.metric), []),
            }
        )
    metrics = [
        {"key": each.key, "title": each.title, "unit": each.unit, "series": lines[each.key]}
        for each in IN_READING_ORDER
        if each.key in lines
    ]
    commits = list(map(commit_labeller(history), position))
    on_axis = list(map(commit_labeller(history, narrow=True), position))
    return {"history": {"commits": commits, "axis": on_axis, "metrics": metrics}}


def _first_level(series: Series, marks: Sequence[tuple[int, float, float, bool]]) -> float:
    """Where a line's percentages start from, which one slow first run must not decide."""
    if not METRICS[series.metric].noisy:
        return series.values[0]
    return min(marks)[1] if marks else median(series.values[:ENOUGH_TO_JUDGE])


def corners(series: Series) -> Iterator[tuple[int, float | None]]:
    """Each position at which its value changes. It is None from where it was not measured."""
    expected, last = series.positions[0], None
    for position, value in zip(series.positions, series.values, strict=True):
        if position != expected:
            yield expected, None
        if position != expected or value != last:
            yield position, value
        expected, last = position + 1, value
    yield expected, None
