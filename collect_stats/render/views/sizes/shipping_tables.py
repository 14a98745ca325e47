"""The tables of what ships: each module with its library, and its keys against their files."""

import os
from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.metrics import (
    COMPRESSED_BYTES,
    FILE_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    UNUSED_PARAMETER_BYTES,
    total_of,
)
from collect_stats.model.outside import FAILING_STATUSES, Parameter, ParameterFile, some_keys
from collect_stats.model.quantities import show, show_share
from collect_stats.model.report import Entry
from collect_stats.model.totals import counted_twice
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE, shown_total

_UNCHECKED_NOTE = (
    "Unchecked keys have no readable file at hand, so whatever else their file holds is not "
    "counted. Give it with --parameters."
)


def shipping_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    """The table of what ships. It has no rows where the file is all there is to say."""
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


def parameter_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    rows, footnote = [], ""
    for entry in entries:
        if entry.module and entry.module.parameters:
            keys, depth = entry.module.parameters, 0
            if len(entries) > 1:
                rows.append(TableRow(label(entry.name), tone="strong"))
                depth = 1
            rows += [row._replace(depth=depth) for row in _rows(keys, entry.module.parameter_files)]
            if any(each.status == "unchecked" for each in keys):
                footnote = _UNCHECKED_NOTE
    columns = [Column("size"), Column("keys")]
    return Table("Parameters", "status", columns, rows, len(rows) > LONGEST_OPEN_TABLE, footnote)


def _rows(keys: Sequence[Parameter], files: Sequence[ParameterFile]) -> Iterator[TableRow]:
    for status in (*FAILING_STATUSES, "found", "unchecked", "unused"):
        if own := [each for each in keys if each.status == status]:
            row = TableRow(status, [show(sum(each.bytes for each in own)), f"{len(own):,}"])
            if status == "found":
                yield row._replace(name=f"found in {_named([each.file or '' for each in own])}")
            elif status == "unchecked":
                yield row
            else:
                details = [some_keys(own), *{each.reason: None for each in own if each.reason}]
                yield row._replace(tone=None if status == "unused" else "bad", details=details)
    if dead := sum(each.unused_bytes for each in files):
        share = show_share(dead, sum(each.file_bytes for each in files))
        yield TableRow(f"dead weight: {share} of {_named([f.path for f in files])}", [show(dead)])


def _named(paths: Sequence[str]) -> str:
    distinct = set(paths)
    return os.path.basename(paths[0]) if len(distinct) == 1 else f"{len(distinct):,} files"
