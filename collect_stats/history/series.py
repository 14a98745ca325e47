"""Turns the entries of commit after commit into a series for each module and metric."""

import collections
import operator
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from collect_stats.history import merging
from collect_stats.model.execution import RUN_TIME_METRICS, Execution
from collect_stats.model.history import CompilerChange, ConditionChange, Series
from collect_stats.model.memory import IR_MEMORY_METRICS
from collect_stats.model.metrics import MAX_ERROR, Metric, Samples, median
from collect_stats.model.outcomes import unlike_conditions
from collect_stats.model.quantities import Amount
from collect_stats.model.report import Entry

# Only noisy metrics are read from these fields of an entry.
_TIMES = ("compilation_time_ms", "measurement", "profile")
_without_times = operator.attrgetter(*(key for key in Entry.__struct_fields__ if key not in _TIMES))


class SeriesBuilder:
    """Builds every module's series, given the commits in their order."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._modules: dict[str, _ModuleSeries] = collections.defaultdict(
            lambda: _ModuleSeries(metrics)
        )
        self.compiler_changes: dict[CompilerChange, None] = {}
        self.condition_changes: dict[ConditionChange, None] = {}
        self._follows_calls = any(each.key in RUN_TIME_METRICS for each in metrics)

    def add(self, position: int, commit: str, standing: Mapping[str, Sequence[Entry]]) -> None:
        """Adds a commit, given the entries that stand for each module, with the latest last."""
        for name, entries in standing.items():
            module, measurement = self._modules[name], entries[-1].measurement
            module.add(position, entries)
            if measurement and (version := measurement.compiler_version):
                if module.compiler and module.compiler != version:
                    self.compiler_changes[CompilerChange(commit, module.compiler, version)] = None
                module.compiler = version
            for entry in entries if self._follows_calls else ():
                if entry.execution and entry.execution.latency_us is not None:
                    for each in unlike_conditions(module.timed or entry.execution, entry.execution):
                        self.condition_changes[ConditionChange(commit, *each)] = None
                    module.timed = entry.execution

    def finished(self) -> tuple[Series, ...]:
        return tuple(each for name, own in self._modules.items() for each in own.series(name))


class _ModuleSeries:
    """One module's series. Exact metrics are read again only if more than its times changed."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.compiler: str | None = None
        self.timed: Execution | None = None  # The last that had a latency.
        self._series = {each.key: Series("", each.key, [], [], {}) for each in metrics}
        self._noisy = [(each, self._series[each.key]) for each in metrics if each.noisy]
        self._exact = [(each, self._series[each.key]) for each in metrics if not each.noisy]
        # The entries at the commit of the last change, and the positions that have been like it.
        self._entries: Sequence[Entry] = ()
        self._likeness: object = None
        self._positions: list[int] = []

    def add(self, position: int, entries: Sequence[Entry]) -> None:
        latest, is_alone = entries[-1], len(entries) == 1
        likeness = _without_times(latest) if is_alone else [*map(_without_times, entries)]
        if likeness != self._likeness:
            self._read_exact()
            self._entries, self._likeness = entries, likeness
        self._positions.append(position)
        for metric, series in self._noisy:
            value = metric.read(latest) if is_alone else _combined(metric, entries)
            if value is None:
                continue
            if type(value) is int and not latest.lower_bounds:  # Usual, and worth sparing a call.
                series.positions.append(position)
                series.values.append(value)
            else:
                _extend(series, (position,), value, latest)

    def _read_exact(self) -> None:
        positions, self._positions = self._positions, []
        for metric, series in self._exact if positions else ():
            if (value := _combined(metric, self._entries)) is not None:
                _extend(series, positions, value, self._entries[-1])

    def series(self, name: str) -> list[Series]:
        self._read_exact()
        return [replace(each, name=name) for each in self._series.values() if each.values]


def _extend(
    series: Series, positions: Sequence[int], value: Amount | Samples, entry: Entry
) -> None:
    """Gives the series one value at all of `positions`."""
    if isinstance(value, tuple):
        if not value:
            return
        if len(value) > 1:
            series.repeats.update(dict.fromkeys(positions, value))
        value = median(value)
    series.positions.extend(positions)
    series.values.extend([value] * len(positions))
    if entry.lower_bounds and series.metric in entry.lower_bounds:
        series.bounds.extend(positions)


def _combined(metric: Metric, entries: Sequence[Entry]) -> Amount | Samples | None:
    """A metric at one commit: all samples of a noisy one, and the latest of an exact one."""
    latest = entries[-1]
    if len(entries) == 1:
        return metric.read(latest)
    if metric.noisy:
        measurements = merging.distinct_measurements(entries)
        return tuple(each for entry in measurements for each in _samples(metric.read(entry)))
    if metric is MAX_ERROR:
        return metric.read(next((each for each in entries[::-1] if each.execution), latest))
    if metric.key in IR_MEMORY_METRICS:  # A later report may not have looked for it.
        watched = (each for each in entries[::-1] if each.memory and each.memory.has_peak)
        return metric.read(next(watched, latest))
    # As many samples as there are reports that agree with the latest.
    value = metric.read(latest)
    return _samples(value) * sum(metric.read(entry) == value for entry in entries)


def _samples(value: Amount | Samples | None) -> Samples:
    return (value,) if isinstance(value, int | float) else value or ()
