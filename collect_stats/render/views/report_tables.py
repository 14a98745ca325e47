"""The tables in which people read a report."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from collect_stats.model import metrics
from collect_stats.model.advice import Advice
from collect_stats.model.breakdown import Breakdown
from collect_stats.model.metrics import METRICS, Samples, median, samples_of, values_of
from collect_stats.model.quantities import show, show_share
from collect_stats.model.report import Entry, Problem
from collect_stats.render.view import Line, Table

UPPER_BOUND_NOTE = "<= marks an upper bound: with debug symbols off, a size includes padding."
_PASSES_NOTE = "From a separate run. A pass includes the passes that it runs, so times may overlap."
_SIZES = {
    "file": metrics.FILE_BYTES.key,
    "vm": metrics.VM_BYTES.key,
    "const": metrics.CONST_BYTES.key,
    "dispatch": metrics.DISPATCH_BYTES.key,
    "overhead": metrics.OVERHEAD_BYTES.key,
}
_COSTS = {
    "time": metrics.COMPILATION_TIME.key,
    "cpu time": metrics.CPU_TIME.key,
    "peak memory": "peak_rss_bytes",
    "dispatches": metrics.DISPATCH_COUNT.key,
}
_LONGEST_OPEN_TABLE = 30


def bounded(size: int | None, exact: bool) -> str:
    return show(size) if exact or size is None else f"<= {show(size)}"


def _totals(entries: Sequence[Entry], wanted: Iterable[str]) -> list[int | None]:
    """Each metric's sum, which is unknown if any of its terms is."""
    known = [values_of(entry) for entry in entries]
    return [
        sum(values[metric] for values in known) if all(metric in v for v in known) else None
        for metric in wanted
    ]


def size_table(entries: Sequence[Entry], chosen: Breakdown | None) -> Table:
    """Every module in the report's order, or those that `chosen` ranks, and the rest."""
    totals = _totals(entries, _SIZES.values())
    whole = totals[0] or 0

    def line(name: str, group: Sequence[Entry]) -> Line:
        sizes = _totals(group, _SIZES.values())
        return Line([name, *map(show, sizes), show_share(sizes[0] or 0, whole)])

    listed = list(entries)
    if chosen:
        by_name = {entry.name: entry for entry in entries}
        listed = [by_name.pop(row.name) for row in chosen.rows if row.module in by_name]
    lines = []
    for entry in listed:
        lines.append(line(entry.name, [entry]))
        if len(targets := entry.targets) > 1:
            lines += [Line([t, "", "", "", show(size)], depth=1) for t, size in targets.items()]
    if chosen and by_name:
        lines.append(line(chosen.rows[-1].name, list(by_name.values())))
    lines.append(line("total", entries)._replace(tone="strong"))
    shares = ("-" if size is None else show_share(size, whole) for size in totals)
    lines.append(Line(["share", *shares]))
    columns = ["module", *(f">{title}" for title in _SIZES), ">share"]
    return Table("Sizes", columns, lines, folded=len(lines) > _LONGEST_OPEN_TABLE)


def target_tables(entries: Sequence[Entry]) -> list[Table]:
    totals: Counter[str] = Counter()
    for entry in entries:
        totals.update(entry.targets)
    lines = [
        Line([t, show(size), show_share(size, totals.total())]) for t, size in totals.most_common()
    ]
    return [Table("Dispatch by target", ["target", ">size", ">share"], lines, True)] * bool(lines)


def _with_spread(samples: Samples | None, metric: str) -> str:
    text = show(median(samples) if samples else None, METRICS[metric].unit)
    if samples and len(samples) > 1 and median(samples):
        return (
            f"{text} \N{PLUS-MINUS SIGN}{(max(samples) - min(samples)) / 2 / median(samples):.0%}"
        )
    return text


def time_tables(entries: Sequence[Entry]) -> list[Table]:
    known = [samples_of(entry) for entry in entries]
    costs = {title: m for title, m in _COSTS.items() if any(m in samples for samples in known)}
    if not costs:
        return []
    lines, passes, notes = [], [], set()
    for entry, samples in zip(entries, known, strict=True):
        if wall := samples.get(metrics.WALL_TIME.key):
            samples[metrics.COMPILATION_TIME.key] = wall
            if len(wall) > 1:
                notes.add("Medians of the repeats, \N{PLUS-MINUS SIGN} half of their range.")
        cached = entry.measurement is not None and entry.measurement.cached
        cells = [_with_spread(samples.get(metric), metric) for metric in costs.values()]
        lines.append(Line([entry.name, *cells, *["cached"] * cached]))
        if cached:
            notes.add("Cached times are from an earlier run; --no-cache measures again.")
        if entry.measurement and entry.measurement.passes:
            passes.append(Line([entry.name]))
            passes += [Line([p.name, show(p.time_ms, "ms")], 1) for p in entry.measurement.passes]
    if len(entries) > 1:
        summed = (
            "" if m == "peak_rss_bytes" else show(total, METRICS[m].unit)
            for m, total in zip(costs.values(), _totals(entries, costs.values()), strict=True)
        )
        lines.append(Line(["total", *summed], tone="strong"))
    columns = ["module", *(f">{title}" for title in costs)]
    columns += [""] * (max(len(line.cells) for line in lines) - len(columns))
    folded = len(lines) > _LONGEST_OPEN_TABLE
    return [
        Table("Compilation", columns, lines, folded, " ".join(sorted(notes))),
        *[Table("Slowest passes", ["pass", ">time"], passes, True, _PASSES_NOTE)] * bool(passes),
    ]


def flat_table(entries: Sequence[Entry]) -> Table:
    """One row for each module and nothing else, so that it can be sorted."""
    known = [values_of(entry) for entry in entries]
    shown = {t: m for t, m in (_SIZES | _COSTS).items() if any(m in values for values in known)}
    lines = [
        Line(
            [
                e.name,
                ", ".join(e.targets),
                *(show(v.get(m), METRICS[m].unit) for m in shown.values()),
            ]
        )
        for e, v in zip(entries, known, strict=True)
    ]
    return Table("Modules", ["module", "targets", *(f">{title}" for title in shown)], lines)


def breakdown_table(breakdown: Breakdown, many_modules: bool) -> Table:
    by, lines, whole = breakdown.by, [], breakdown.total_bytes
    for row in breakdown.rows:
        if by == "tree" and not row.depth:
            whole = row.bytes
        target = [row.target or ""] if by == "kernel" else []
        cells = [row.name, *target, bounded(row.bytes, row.exact), show_share(row.bytes, whole)]
        details = [f"in {row.module}"] if by == "kernel" and many_modules and row.module else []
        lines.append(Line(cells, row.depth, "strong" if row.depth == 1 else None, details))
    columns = ["part" if by == "tree" else by, *["target"] * (by == "kernel"), ">size", ">share"]
    if by != "tree":
        total = [show(whole), show_share(whole, whole)]
        lines.append(Line(["total", *[""] * (by == "kernel"), *total], tone="strong"))
    footnote = "" if all(row.exact for row in breakdown.rows) else UPPER_BOUND_NOTE
    return Table(f"Bytes by {columns[0]}", columns, lines, by == "tree", footnote)


def advice_tables(advice: Sequence[Advice], entries: Sequence[Entry]) -> list[Table]:
    sizes = {entry.name: entry.module_component_sizes.file_bytes for entry in entries}
    by_module: dict[str, list[Advice]] = {}
    for each in advice:
        by_module.setdefault(each.module, []).append(each)

    def saving(group: Sequence[Advice]) -> list[str]:
        size = sum(each.saving_bytes or 0 for each in group)
        word = "at least" if all(each.lower_bound for each in group) else "about"
        return [f"{word} {show(size)}", show_share(size, sizes[group[0].module])] if size else []

    result = []
    for module, group in by_module.items():
        lines = [
            Line(
                [a.finding, *saving([a])],
                details=[*map(shlex.quote, filter(None, [a.flag])), a.trade_off],
            )
            for a in group
        ]
        flags = [each for each in group if each.saving_bytes]
        if len(flags) > 1:
            lines.insert(len(flags), Line(["these flags together", *saving(flags)], tone="strong"))
        result.append(Table(f"Advice for {module}", ["finding", ">saves", ">share"], lines))
    return result


def problem_tables(problems: Sequence[Problem]) -> list[Table]:
    lines = [Line([p.name or p.path], tone="bad", details=[p.message]) for p in problems]
    return [Table("Problems", ["input"], lines)] * bool(lines)
