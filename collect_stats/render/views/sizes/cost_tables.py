"""The tables of what modules cost: time to compile, and flash and RAM on their device."""

from collections.abc import Callable, Sequence

from collect_stats.model.memory import FunctionMemory, Memory
from collect_stats.model.metrics import (
    COMPILATION_TIME,
    METRICS,
    SHIPPED_BYTES,
    WALL_TIME,
    Metric,
    Samples,
    median,
    samples_of,
    total_of,
)
from collect_stats.model.quantities import show, show_at_least
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE, shown_total

_CALL_KEYS = ("transient_bytes", "input_bytes", "output_bytes")
_ASYNC = "$async"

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
        row = TableRow(label(entry.name), [_with_spread(samples.get(m.key), m) for m in costs])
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


def _with_spread(samples: Samples | None, metric: Metric) -> str:
    text = show(median(samples) if samples else None, metric.unit)
    if samples and len(samples) > 1 and median(samples):
        spread = (max(samples) - min(samples)) / 2 / median(samples)
        return f"{text} \N{PLUS-MINUS SIGN}{spread:.0%}"
    return text


def memory_tables(entries: Sequence[Entry], label: Callable[[str], str]) -> list[Table]:
    known = [(entry, entry.memory) for entry in entries if entry.memory]
    modules, calls = [], []
    for entry, memory in known:
        cells = [shown_total(SHIPPED_BYTES, [entry]), _shown(memory, "device_peak_bytes")]
        cells += [_shown(memory, key) for key in ("constant_bytes", "variable_bytes")]
        modules.append(TableRow(label(entry.name), [*cells, show(memory.mapped_saving_bytes)]))
        if len(known) > 1:
            calls.append(TableRow(label(entry.name), tone="strong"))
        calls += [
            TableRow(
                each.name,
                [_shown(each, key) for key in ("peak_bytes", *_CALL_KEYS)],
                depth=1 if len(known) > 1 else 0,
            )
            for each in _distinct_functions(memory)
        ]
    by_module = [Column("flash"), Column("peak RAM"), Column("constants", spare=1)]
    by_module += [Column("variables", spare=2), Column("mmap saves")]
    by_call = [Column("peak RAM"), Column("transients"), Column("inputs"), Column("outputs")]
    note = _footnote([memory for _, memory in known])
    return [
        Table("Flash and RAM", "module", by_module, modules, len(known) > LONGEST_OPEN_TABLE, note),
        Table("RAM for one call", "function", by_call, calls, len(known) > 1),
    ]


def _shown(record: Memory | FunctionMemory, key: str) -> str:
    if (value := getattr(record, key)) is not None:
        return show(value)
    if least := record.lower_bounds.get(key):
        return show_at_least(least, "bytes", True)
    return "dynamic"


def _distinct_functions(memory: Memory) -> list[FunctionMemory]:
    """The functions, less the `$async` twin that Torch and ONNX models export with each."""
    names = {each.name for each in memory.functions}
    return [
        each
        for each in memory.functions
        if not (each.name.endswith(_ASYNC) and each.name.removesuffix(_ASYNC) in names)
    ]


def _footnote(memories: Sequence[Memory]) -> str:
    sentences = ["Flash is what ships."]
    if any(each.mapped_saving_bytes for each in memories):
        sentences.append(
            "Mapping the module (--module_mode=mmap) saves copying its constants, "
            "if the device can use the host's memory."
        )
    if any(each.lower_bounds for each in memories):
        sentences.append(">= marks a lower bound: the rest depends on a dynamic shape.")
    if any(_peaks_while_loading(each) for each in memories):
        sentences.append("A peak above the sum of its parts is reached while the module loads.")
    return " ".join(sentences)


def _peaks_while_loading(memory: Memory) -> bool:
    resident = (memory.constant_bytes or 0) + (memory.variable_bytes or 0)
    return any(
        (memory.load_peak_bytes or 0) > resident + sum(getattr(f, key) or 0 for key in _CALL_KEYS)
        for f in memory.functions
        if f.peak_bytes is not None
    )
