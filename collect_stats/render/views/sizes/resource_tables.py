"""The tables of what GPU kernels need: registers, spills and shared memory."""

from collections.abc import Callable, Sequence

from msgspec.structs import astuple

from collect_stats.model.diff import ModuleDiff
from collect_stats.model.parts import Resources, targets_with_variants
from collect_stats.model.quantities import Unit, marked, show
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow, Tone

_COLUMNS = (Column("registers"), Column("spills"), Column("shared"))
_UNITS: tuple[Unit, ...] = ("count", "count", "bytes")
_UNKNOWN_NOTE = "A dash marks what the executable does not store."


def resource_table(
    entries: Sequence[Entry], label: Callable[[str], str], top: int | None, *, brief: bool = False
) -> Table:
    """The table of GPU resources, neediest first. `brief` lists only known registers."""
    listed = []
    for entry in entries:
        kernels = entry.kernels or ()
        needy = [(k, own) for k in kernels if (own := k.resources) and any(astuple(own))]
        if brief:
            needy = [(kernel, own) for kernel, own in needy if own.vector_registers is not None]
        if not needy:
            continue
        varied = targets_with_variants((kernel.target, kernel.variant) for kernel in kernels)
        for kernel, own in needy:
            place = [label(entry.name)] if len(entries) > 1 else []
            if len(entry.targets) > 1:
                place.append(kernel.target)
            if kernel.variant and kernel.target in varied:
                place.append(kernel.variant)
            listed.append((own, kernel.name, " ".join(place)))
    listed.sort(key=lambda each: _need(each[0]), reverse=True)
    shown, columns = listed[:top], list(_COLUMNS)
    if any(place for _, _, place in shown):
        columns.append(Column("module" if len(entries) > 1 else "target", "name"))
    rows = []
    for own, name, where in shown:
        cells = [*_cells(own), where][: len(columns)]
        rows.append(TableRow(name, cells, tone="unsure" if own.spills else None))
    if more := len(listed) - len(shown):
        rows.append(TableRow(f"[{more:,} more]"))
    footnote = _UNKNOWN_NOTE if any(None in astuple(own) for own, _, _ in shown) else ""
    return Table("GPU resources", "kernel", columns, rows, footnote=footnote)


def _need(resources: Resources) -> tuple[int, int, int]:
    return resources.spills or 0, resources.vector_registers or 0, resources.shared_bytes or 0


def _cells(resources: Resources) -> list[str]:
    return [show(value, unit) for value, unit in zip(astuple(resources), _UNITS, strict=True)]


def resource_change_table(module: ModuleDiff, label: str, top: int | None) -> Table:
    """The table of changed GPU resources. It shows every kernel that has begun to spill."""
    pairs, changes = module.kernels or (), module.resource_changes
    varied = targets_with_variants((pair.target, pair.variant) for pair in pairs)
    shown = changes[: max(top, module.began_to_spill)] if top else changes
    rows = []
    for change in shown:
        pair, cells = pairs[change.kernel], _cells(change.new)
        if change.base:
            both = zip(_cells(change.base), cells, strict=True)
            cells = [new if base == new else marked(f"{base} to ", new) for base, new in both]
        name = f"{pair.new} ({pair.variant})" if pair.target in varied else f"{pair.new}"
        tone: Tone | None = None
        details = []
        if change.began_to_spill:
            tone, details = "bad", ["has begun to spill" if change.base else "is new, and spills"]
        rows.append(TableRow(name, cells, tone=tone, details=details))
    if more := len(changes) - len(shown):
        rows.append(TableRow(f"[{more:,} more]"))
    title = f"GPU resources of {label}"
    return Table(title, "kernel", _COLUMNS, rows, folded=not module.began_to_spill)
