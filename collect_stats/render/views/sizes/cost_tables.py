"""The tables of what modules cost to compile."""

from collections.abc import Callable, Sequence

from collect_stats.model.metrics import (
    COMPILATION_TIME,
    METRICS,
    WALL_TIME,
    Metric,
    Samples,
    median,
    samples_of,
    total_of,
)
from collect_stats.model.quantities import marked, show
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE

_COSTS = [
    metric
    for metric in METRICS.values()
    if metric.heading and (metric.noisy or metric.unit != "bytes")
]
_PASSES_NOTE = "From a separate run. A pass includes the passes that it runs, so times may overlap."


def cost_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    known = [samples_of(entry) for entry in entries]
    costs = [metric for metric in _COSTS if any(metric.key in samples for samples in known)]
    costs.sort(key=lambda metric: not metric.noisy)
    rows, notes = [], set()
    for entry, samples in zip(entries, known, strict=True):
        if len(wall := samples.get(WALL_TIME.key, ())) > 1:
            samples[COMPILATION_TIME.key] = wall
        if any(len(samples.get(metric.key, ())) > 1 for metric in costs):
            notes.add("Medians of the repeats, \N{PLUS-MINUS SIGN} half of their range.")
        row = TableRow(label(entry.name), [with_spread(samples.get(m.key), m) for m in costs])
        if entry.measurement and entry.measurement.cached:
            row = row._replace(remark="cached")
            notes.add("Cached times are from an earlier run; --no-cache measures again.")
        rows.append(row)
    if len(entries) > 1:
        totals = [show(total_of(m, entries), m.unit) if m.summable else "" for m in costs]
        rows.append(TableRow("total", totals, tone="strong"))
    return Table(
        "Compilation",
        "module",
        [Column(metric.heading or "") for metric in costs],
        rows if costs else [],
        len(rows) > LONGEST_OPEN_TABLE,
        " ".join(sorted(notes)),
    )


def pass_tables(entries: Sequence[Entry], label: Callable[[str], str]) -> list[Table]:
    tables = []
    for entry in entries:
        if entry.measurement and entry.measurement.passes:
            rows = [TableRow(p.name, [show(p.time_ms, "ms")]) for p in entry.measurement.passes]
            title = f"Slowest passes of {label(entry.name)}"
            tables.append(Table(title, "pass", [Column("time")], rows, True, _PASSES_NOTE))
    return tables


def with_spread(samples: Samples | None, metric: Metric, *, is_wanted: bool = True) -> str:
    text = show(median(samples) if samples else None, metric.unit)
    if is_wanted and samples and len(samples) > 1 and median(samples):
        spread = (max(samples) - min(samples)) / 2 / median(samples)
        return marked("", text, f" \N{PLUS-MINUS SIGN}{spread:.0%}")
    return text
