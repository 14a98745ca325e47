"""The tables of a report's bytes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.metrics import (
    COMPRESSED_BYTES,
    CONST_BYTES,
    DISPATCH_BYTES,
    FILE_BYTES,
    IN_READING_ORDER,
    OVERHEAD_BYTES,
    UNUSED_PARAMETER_BYTES,
    VM_BYTES,
    Metric,
    total_of,
    values_of,
)
from collect_stats.model.parts import (
    CONSTANTS,
    Breakdown,
    Row,
    targets_with_variants,
    with_repeats_numbered,
)
from collect_stats.model.quantities import show, show_at_least, show_part, show_share
from collect_stats.model.report import Entry
from collect_stats.model.totals import counted_twice
from collect_stats.render.document import Column, Table, TableRow, Tone
from collect_stats.render.labels import targets_in_name
from collect_stats.render.views.sizes.weight_tables import type_table, weight_table

UPPER_BOUND_NOTE = "<= marks an upper bound: with debug symbols off, a size includes padding."
_REMAINDER_NOTE = "<= marks an upper bound: it includes whatever the retired collector missed."
LONGEST_OPEN_TABLE = 30
SIZES = [FILE_BYTES, VM_BYTES, CONST_BYTES, DISPATCH_BYTES, OVERHEAD_BYTES]
_SHARE = Column("share", spare=2)


def size_table(
    entries: Sequence[Entry], chosen: Breakdown | None, label: Callable[[str], str]
) -> Table:
    """The table of components: of every module, or of those that `chosen` ranks and the rest."""
    whole = total_of(FILE_BYTES, entries) or 0

    def row(name: str, group: Sequence[Entry]) -> TableRow:
        share = show_share(total_of(FILE_BYTES, group) or 0, whole)
        totals = {metric: total_of(metric, group) for metric in SIZES}
        cells = [shown_total(m, group) if t is None else show(t) for m, t in totals.items()]
        return TableRow(name, [*cells, share])

    listed, rest = list(entries), {}
    if chosen:
        rest = {entry.name: entry for entry in entries}
        listed = [rest.pop(each.name) for each in chosen.rows if each.name in rest]
    rows = []
    for entry in listed:
        rows.append(row(label(entry.name), [entry]))
        if len(entry.targets) > 1:
            for target, size in entry.targets.items():
                cells = [show(size) if metric is DISPATCH_BYTES else "" for metric in SIZES]
                rows.append(TableRow(target, cells, 1))
    if chosen and rest:
        rows.append(row(chosen.rows[-1].name, list(rest.values())))
    totals = (total_of(metric, entries) for metric in SIZES)
    rows.append(row("total", entries)._replace(tone="strong"))
    rows.append(TableRow("share", ["-" if t is None else show_share(t, whole) for t in totals]))
    columns = [
        Column(each.heading or "", spare=1 if each is OVERHEAD_BYTES else 0) for each in SIZES
    ]
    return Table("Sizes", "module", [*columns, _SHARE], rows, len(rows) > LONGEST_OPEN_TABLE)


def shown_total(metric: Metric, entries: Sequence[Entry]) -> str:
    """A metric's sum as text. Shared bytes count once, and an unknown term makes it a bound."""
    total, is_bound = 0, False
    for entry in entries:
        value = total_of(metric, [entry])
        if value is None:
            value, is_bound = (entry.lower_bounds or {}).get(metric.key), True
        if value is None:
            return show(None)
        total += value
    if len(entries) > 1:
        total -= counted_twice(metric, entries)
    return show_at_least(total, metric.unit, is_bound)


def target_table(entries: Sequence[Entry]) -> Table:
    totals: Counter[str] = Counter()
    for entry in entries:
        totals.update(entry.targets)
    rows = [
        TableRow(target, [show(size), show_share(size, totals.total())])
        for target, size in totals.most_common()
    ]
    return Table("Dispatch by target", "target", [Column("size"), _SHARE], rows, True)


def known_targets(entry: Entry) -> list[str]:
    """The targets of its executables and its library, or else those that its name gives."""
    library = entry.module and entry.module.library and entry.module.library.tree
    targets = [*entry.targets, *([library.target] if library and library.target else [])]
    return list(dict.fromkeys(targets)) or targets_in_name(entry.name)


def flat_table(
    entries: Sequence[Entry], label: Callable[[str], str], *, with_constants: bool = True
) -> Table:
    """One row for each module and nothing else, so that it can be sorted."""
    known = [values_of(entry) for entry in entries]
    ships_more = any(entry.ships_otherwise for entry in entries)
    shown = [
        metric
        for metric in IN_READING_ORDER
        if metric.heading
        and (ships_more or not metric.outside)
        and (with_constants or not (metric.moved_by_weights or metric is COMPRESSED_BYTES))
        and any(metric.key in values for values in known)
        and (metric is not UNUSED_PARAMETER_BYTES or any(map(metric.read, entries)))
    ]
    columns = [Column("targets", "text"), *(Column(metric.heading or "") for metric in shown)]
    if not with_constants:
        columns.insert(1, Column("without constants"))
    rows = []
    for entry, values in zip(entries, known, strict=True):
        cells = [", ".join(known_targets(entry)), *(show(values.get(m.key), m.unit) for m in shown)]
        if not with_constants:
            cells.insert(1, _size_without_constants(entry))
        rows.append(TableRow(label(entry.name), cells))
    return Table("Modules", "module", columns, rows)


def _size_without_constants(entry: Entry) -> str:
    rest = [part for part in entry.shipped_parts if part.name not in CONSTANTS]
    is_bound = any(part.lower_bound for part in rest)
    return show_at_least(sum(part.bytes for part in rest), "bytes", is_bound)


def breakdown_table(
    breakdown: Breakdown, entries: Sequence[Entry], label: Callable[[str], str]
) -> Table:
    if breakdown.by == "tree":
        return _tree_table(breakdown, label)
    if breakdown.by == "weight":
        return weight_table(breakdown, len(entries) > 1, label)
    if breakdown.by == "type":
        return type_table(breakdown)
    whole, title = breakdown.total_bytes, f"Bytes by {breakdown.by}"
    columns = [Column("size"), _SHARE]
    figures = [_size_and_share(row, whole) for row in breakdown.rows]
    if breakdown.by == "kernel" and any(entry.kernel_runs for entry in entries):
        columns.append(Column("of a call"))
        for own, share in zip(figures, _shares_of_calls(breakdown.rows, entries), strict=True):
            own.append(share)
    places = _places(breakdown.rows, entries, label)
    distinct = set(filter(None, places))
    if len(distinct) > 1:
        columns.append(Column("module" if len(entries) > 1 else "target", "name"))
    elif distinct:
        title += f" of {distinct.pop()}"
    rows = [
        TableRow(row.name, [*own, place][: len(columns)])
        for row, own, place in zip(breakdown.rows, figures, places, strict=True)
    ]
    total = Row("total", whole, lower_bound=any(row.lower_bound for row in breakdown.rows))
    rows.append(TableRow(total.name, _size_and_share(total, whole), tone="strong"))
    note = UPPER_BOUND_NOTE if breakdown.by == "kernel" else _REMAINDER_NOTE
    footnote = "" if all(row.exact for row in breakdown.rows) else note
    return Table(title, breakdown.by, columns, rows, False, footnote)


def _shares_of_calls(rows: Sequence[Row], entries: Sequence[Entry]) -> Iterator[str]:
    shares = {
        (entry.name, name): show_share(run.time_us, entry.execution.latency_us or 0)
        for entry in entries
        if entry.execution
        for name, run in entry.kernel_runs.items()
    }
    return (shares.get((row.module, row.name), "-") if row.module else "" for row in rows)


def _places(
    rows: Sequence[Row], entries: Sequence[Entry], label: Callable[[str], str]
) -> list[str]:
    """Where each row is from, in as few words as tell the rows apart."""
    mixed = {entry.name for entry in entries if len(entry.targets) > 1}
    with_variants = {row.module for row in rows if row.variant}
    varied = {
        entry.name: targets_with_variants(
            (kernel.target, kernel.variant) for kernel in with_repeats_numbered(entry.kernels or ())
        )
        for entry in entries
        if entry.name in with_variants
    }
    places = []
    for row in rows:
        words = [label(row.module)] if row.module and len(entries) > 1 else []
        if row.target and (row.module in mixed or not words):
            words.append(row.target)
        if row.variant and row.target in varied.get(row.module or "", ()):
            words.append(row.variant)
        places.append(" ".join(words))
    return places


def _size_and_share(row: Row, whole: int) -> list[str]:
    share = "-" if row.lower_bound else show_share(row.bytes, whole)
    return [show_part(row.bytes, row.exact, row.lower_bound), share]


def _tree_table(breakdown: Breakdown, label: Callable[[str], str]) -> Table:
    rows, whole = [], 0
    for row in breakdown.rows:
        name = row.node or row.name
        if not row.depth:
            name, whole = label(row.name), row.bytes
        tone: Tone | None = "strong" if row.depth == 1 else None
        rows.append(
            TableRow(name, _size_and_share(row, whole), row.depth, tone, row.description or "")
        )
    footnote = "" if all(row.exact for row in breakdown.rows) else UPPER_BOUND_NOTE
    return Table("Bytes by part", "part", [Column("size"), _SHARE], rows, True, footnote)
