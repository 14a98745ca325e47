"""The table of what ships: each module with its parameters and its library."""

from collections.abc import Callable, Sequence

from collect_stats.model.metrics import (
    COMPRESSED_BYTES,
    FILE_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    UNUSED_PARAMETER_BYTES,
    total_of,
)
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry
from collect_stats.model.totals import counted_twice
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE, shown_total


def shipping_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    """It has no rows where the file is all there is to say."""
    extras = []
    if any(entry.outside for entry in entries):
        extras = [m for m in (PARAMETER_BYTES, LIBRARY_BYTES) if total_of(m, entries) != 0]
    if any(UNUSED_PARAMETER_BYTES.read(entry) for entry in entries):
        extras.insert(1, UNUSED_PARAMETER_BYTES)
    if any(COMPRESSED_BYTES.read(entry) is not None for entry in entries):
        extras.append(COMPRESSED_BYTES)
    shown = [SHIPPED_BYTES, FILE_BYTES, *extras]
    rows, notes = [], []
    if extras or any(entry.ships_otherwise for entry in entries):
        rows = [TableRow(label(e.name), [shown_total(m, [e]) for m in shown]) for e in entries]
    if len(rows) > 1:
        rows.append(TableRow("total", [shown_total(m, entries) for m in shown], tone="strong"))
        if shared := counted_twice(SHIPPED_BYTES, entries):
            notes.append(f"The total counts what is shared once, which takes {show(shared)} off.")
    if any(entry.module and entry.module.parameter_header_bytes for entry in entries):
        notes.append("A parameter file ships whole, with its header and any unused tensors.")
    footnote = " ".join(notes)
    columns = [Column(metric.heading or "") for metric in shown]
    return Table("What ships", "module", columns, rows, len(rows) > LONGEST_OPEN_TABLE, footnote)
