"""The tables of a diff's metrics, with what matters first."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from collect_stats.model.diff import CONFIDENCE, MetricChange, ModuleDiff
from collect_stats.model.memory import NOTABLE_STACK_BYTES
from collect_stats.model.metrics import (
    COMPILATION_TIME,
    CPU_TIME,
    FILE_BYTES,
    IN_READING_ORDER,
    LATENCY,
    MAX_ERROR,
    METRICS,
    PROFILE_CPU_TIME,
    SHIPPED_BYTES,
    STACK_BYTES,
    WALL_TIME,
    Threshold,
)
from collect_stats.model.quantities import Unit, show, show_at_least, show_change, show_percent
from collect_stats.render.document import Column, Table, TableRow, Tone


class _Category(NamedTuple):
    word: str
    title: str
    tone: Tone | None


_REGRESSED = _Category("regressed", "Regressed", "bad")
_UNSURE = _Category("too noisy", "Too noisy to judge", "unsure")
_IMPROVED = _Category("improved", "Improved", "good")
_NO_LIMIT = _Category("changed", "Changed, with no limit set", None)
_MOVED = _Category("moved", "Moved between the module and the files beside it", None)
_WITHIN = _Category("ok", "Within the limits", None)
_ONE_SIDED = _Category("not compared", "Known on one side only", "unsure")
_BROKEN = _Category("not judged", "Not judged, since the module is broken", "unsure")
_ORDER = (_REGRESSED, _BROKEN, _UNSURE, _IMPROVED, _MOVED, _NO_LIMIT, _WITHIN, _ONE_SIDED)
_INTERVAL = Column(f"{CONFIDENCE:.0%} interval", spare=1)


def is_unsure(change: MetricChange) -> bool:
    return _category(change) is _UNSURE


def _category(change: MetricChange) -> _Category:
    if change.change is None:
        return _ONE_SIDED
    if change.broken:
        return _BROKEN
    if change.moved:
        return _MOVED
    if change.verdict == "inconclusive":
        return _UNSURE if change.threshold else _NO_LIMIT
    return {"regressed": _REGRESSED, "improved": _IMPROVED, "unchanged": _WITHIN}[change.verdict]


def telling_changes(module: ModuleDiff) -> dict[str, MetricChange]:
    """A module's changes in reading order, less those that repeat another."""
    changes = {
        metric.key: change
        for metric in IN_READING_ORDER
        if (change := module.metrics.get(metric.key))
        and not (metric.outside and _says_nothing_new(module, metric.key, change))
    }
    time, wall = changes.get(COMPILATION_TIME.key), changes.get(WALL_TIME.key)
    repeats_wall = time and wall and (time.base, time.new) == (wall.base, wall.new)
    if time and wall and repeats_wall and time.verdict in ("unchanged", wall.verdict):
        del changes[COMPILATION_TIME.key]
    return changes


def _says_nothing_new(module: ModuleDiff, key: str, change: MetricChange) -> bool:
    if key != SHIPPED_BYTES.key:
        return not change.base and not change.new
    file = module.metrics.get(FILE_BYTES.key)
    return not module.ships_more and file is not None and change.verdict == file.verdict


def _is_worth_a_row(key: str, change: MetricChange, *, alone: bool) -> bool:
    metric = METRICS[key]
    if change.change is None:
        is_usual = metric.in_trends or metric is MAX_ERROR
        return alone and (is_usual or (change.new is None and metric.threshold.is_set))
    has_verdict = _category(change) in (_REGRESSED, _IMPROVED, _UNSURE)
    if has_verdict or metric in (CPU_TIME, PROFILE_CPU_TIME, LATENCY):
        return True
    if metric.noisy:
        return alone
    if metric is STACK_BYTES and not change.threshold:
        return abs(change.change) >= NOTABLE_STACK_BYTES
    return bool(change.change) or (
        alone and key in (FILE_BYTES.key, SHIPPED_BYTES.key, MAX_ERROR.key)
    )


def _limit(threshold: Threshold | None, unit: Unit) -> str:
    if threshold is None:
        return ""
    words = [] if threshold.percent is None else [f"{threshold.percent:g}%"]
    is_implied = words and (unit, threshold.amount) == ("us", 1)
    if threshold.amount is not None and not is_implied:
        words.append(show(threshold.amount, unit))
    return " and ".join(words)


def _numbers(key: str, change: MetricChange, with_interval: bool) -> list[str]:
    unit = METRICS[key].unit
    cells = [
        show_at_least(change.base, unit, change.lower_bound),
        show_at_least(change.new, unit, change.lower_bound),
        show_change(change.change, unit),
        show_percent(change.percent),
    ]
    if with_interval:
        cells.append("..".join(map(show_percent, change.interval_percent or ())))
    return cells


def _number_columns(with_interval: bool) -> list[Column]:
    base, amount = Column("base"), Column("change", spare=2)
    return [base, Column("new"), amount, Column("%"), *([_INTERVAL] if with_interval else [])]


def table_of_one(module: ModuleDiff) -> Table:
    changes = {
        k: c for k, c in telling_changes(module).items() if _is_worth_a_row(k, c, alone=True)
    }
    rows = []
    for key, change in sorted(changes.items(), key=lambda item: _ORDER.index(_category(item[1]))):
        category, limit = _category(change), _limit(change.threshold, METRICS[key].unit)
        is_applied = limit and category not in (_MOVED, _BROKEN)
        remark = f"{category.word} (limit {limit})" if is_applied else category.word
        cells = _numbers(key, change, with_interval=False)
        rows.append(TableRow(METRICS[key].title, cells, 0, category.tone, remark))
    intervals = [
        f"{METRICS[key].title} {' to '.join(map(show_percent, change.interval_percent))}"
        for key, change in changes.items()
        if change.interval_percent
    ]
    footnote = f"{_INTERVAL.title}: {'; '.join(intervals)}" if intervals else ""
    return Table("", "metric", _number_columns(with_interval=False), rows, footnote=footnote)


def tables_by_verdict(modules: Sequence[ModuleDiff], label: Callable[[str], str]) -> list[Table]:
    """A table of changes for each verdict, with the regressions first."""
    groups: dict[_Category, list[tuple[str, str, MetricChange]]] = {each: [] for each in _ORDER}
    for module in modules:
        for key, change in telling_changes(module).items():
            if _is_worth_a_row(key, change, alone=False):
                groups[_category(change)].append((label(module.name), key, change))
    tables = []
    for category, group in groups.items():
        with_interval = any(change.interval_percent for _, _, change in group)
        with_limit = any(change.threshold for _, _, change in group)
        rows = []
        for name, key, change in group:
            limit = [_limit(change.threshold, METRICS[key].unit)] if with_limit else []
            cells = [*_numbers(key, change, with_interval), *limit, METRICS[key].title]
            rows.append(TableRow(name, cells, 0, category.tone))
        columns = [*_number_columns(with_interval), *([Column("limit")] if with_limit else [])]
        columns.append(Column("metric", "text"))
        tables.append(Table(category.title, "module", columns, rows, category is not _REGRESSED))
    return tables
