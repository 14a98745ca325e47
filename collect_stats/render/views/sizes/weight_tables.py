"""The tables of a module's weights."""

from collections.abc import Callable, Sequence

from collect_stats.model import parts
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import Breakdown
from collect_stats.model.quantities import plural, show, show_change, show_share
from collect_stats.model.report import Entry
from collect_stats.model.weights import WeightChange, described, is_made_up
from collect_stats.render.document import Column, Table, TableRow

CHANGE_COLUMNS = (Column("base", spare=2), Column("new", spare=1), Column("change"))
_NOTABLE_SHARE = 0.01
_NODE_NOTE = "A weight whose name says nothing goes by the node that uses it."


def weights_notes(entries: Sequence[Entry], label: Callable[[str], str]) -> list[str]:
    """How much of the constants has a name, and why any were not looked for."""
    sources = ((entry, entry.module.source) for entry in entries if entry.module)
    skipped = grouped((each.skipped, entry) for entry, each in sources if each and each.skipped)
    notes = _share_named([entry for entry in entries if entry.weights])
    for why, own in skipped.items():
        whose = label(own[0].name) if len(own) == 1 else plural(len(own), "module")
        notes.append(f"Naming was skipped for weights of {whose}: {why}.")
    return notes


def _share_named(entries: Sequence[Entry]) -> list[str]:
    weights = [(entry.name, weight) for entry in entries for weight in entry.weights or ()]
    if not weights:
        return []
    holders = (parts.CONST, parts.PARAMETERS)
    whole = sum(p.bytes for entry in entries for p in entry.shipped_parts if p.name in holders)
    whole += sum(weight.bytes for _, weight in weights if weight.part not in holders)
    named = [(module, weight) for module, weight in weights if not weight.generated]
    keys = [key for entry in entries for key in entry.bare_parameters if not is_made_up(key.key)]
    stored = sum(weight.bytes for _, weight in named) + (key_bytes := sum(k.bytes for k in keys))
    sources = {(module, weight.name): weight.source_bytes for module, weight in named}
    note = f"{show_share(stored, whole)} of the constants are named"
    if stored:
        note += (
            f": {plural(len(sources) + len(keys), 'weight')} with {show(stored)} here and "
            f"{show(sum(sources.values()) + key_bytes)} in the source"
        )
    generated = sum(weight.bytes for _, weight in weights if weight.generated)
    if generated > _NOTABLE_SHARE * whole:
        note += (
            f". {show(generated)} have only generated names; "
            "for the model's own, give its checkpoint with --weights"
        )
    return [f"{note}."]


def weight_table(breakdown: Breakdown, many_modules: bool, label: Callable[[str], str]) -> Table:
    whole, rows = breakdown.total_bytes, []
    for row in breakdown.rows:
        shape = described(row.description or "", row.source_type)
        cells = [show(row.bytes), show_share(row.bytes, whole), shape]
        if many_modules:
            cells.append(label(row.module) if row.module else "")
        rows.append(TableRow(row.node or row.name, cells, remark=row.name if row.node else ""))
    rows.append(TableRow("total", [show(whole), show_share(whole, whole)], tone="strong"))
    columns = [Column("size"), Column("share", spare=1), Column("shape")]
    if many_modules:
        columns.append(Column("module", "name"))
    footnote = _NODE_NOTE if any(row.remark for row in rows) else ""
    return Table("Bytes by weight", "weight", columns, rows, footnote=footnote)


def type_table(breakdown: Breakdown) -> Table:
    def cells(source: int | None, stored: int) -> list[str]:
        return [show(source), show(stored), show_change(stored - (source or 0))]

    rows = [TableRow(row.name, cells(row.source_bytes, row.bytes)) for row in breakdown.rows]
    source = sum(row.source_bytes or 0 for row in breakdown.rows)
    rows.append(TableRow("total", cells(source, breakdown.total_bytes), tone="strong"))
    columns = [Column("source"), Column("module"), Column("change")]
    return Table("Constants by element type", "type", columns, rows)


def changes_table(label: str, changes: Sequence[WeightChange], top: int | None) -> Table:
    rows = []
    for change in changes[:top]:
        sizes = [show(change.base_bytes), show(change.new_bytes), show_change(change.change_bytes)]
        rows.append(TableRow(change.node or change.name, sizes, remark=what_happened(change)))
    if rest := changes[len(rows) :]:
        total = show_change(sum(change.change_bytes for change in rest))
        rows.append(TableRow(f"[{len(rest):,} more]", ["", "", total]))
    return Table(f"Weights that changed in {label}", "weight", CHANGE_COLUMNS, rows, folded=True)


def what_happened(change: WeightChange) -> str:
    if change.base_description is None:
        return "added"
    if change.new_description is None:
        return "removed"
    return f"{change.base_description} to {change.new_description}"
