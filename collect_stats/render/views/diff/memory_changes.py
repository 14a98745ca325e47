"""The buffers behind a change in a module's memory."""

from collect_stats.model.diff import ModuleDiff
from collect_stats.model.memory import BufferChange
from collect_stats.model.metrics import DEVICE_PEAK_BYTES
from collect_stats.model.quantities import show, show_change
from collect_stats.render.document import Table, TableRow
from collect_stats.render.views.sizes.memory_tables import buffer_name
from collect_stats.render.views.sizes.weight_tables import CHANGE_COLUMNS


def buffer_change_tables(module: ModuleDiff, label: str, top: int | None) -> list[Table]:
    """A table if the device's peak changed. The buffers that moved it most that way come first."""
    whole = module.metrics.get(DEVICE_PEAK_BYTES.key)
    if not (module.buffer_changes and whole and whole.change):
        return []
    changes = module.buffer_changes if whole.change > 0 else module.buffer_changes[::-1]
    largest = set(sorted(range(len(changes)), key=lambda at: -abs(changes[at].change_bytes))[:top])
    rows = [_row(each) for at, each in enumerate(changes) if at in largest]
    if rest := [each.change_bytes for at, each in enumerate(changes) if at not in largest]:
        rows.append(TableRow(f"[{len(rest):,} more]", ["", "", show_change(sum(rest))]))
    totals = [show(whole.base), show(whole.new), show_change(whole.change)]
    rows.append(TableRow(DEVICE_PEAK_BYTES.title, totals, tone="strong"))
    title = f"Change in what is live at the peak of {label}"
    return [Table(title, "buffer", CHANGE_COLUMNS, rows, folded=whole.verdict != "regressed")]


def _row(change: BufferChange) -> TableRow:
    cells = [show(change.base_bytes), show(change.new_bytes), show_change(change.change_bytes)]
    remark = (change.source and change.source.operation) or ""
    return TableRow(buffer_name(change), cells, remark=remark)
