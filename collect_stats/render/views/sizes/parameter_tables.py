"""How modules' keys stand against their files: a row for each status, however many keys."""

import os
from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.outside import FAILING_STATUSES, Parameter, ParameterFile, some_keys
from collect_stats.model.quantities import show, show_share
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE

_UNCHECKED_NOTE = (
    "Unchecked keys have no readable file at hand, so whatever else their file holds is not "
    "counted. Give it with --parameters."
)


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
