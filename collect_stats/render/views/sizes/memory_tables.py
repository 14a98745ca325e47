"""The tables of what modules need on their device: flash, RAM, and what fills the RAM."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.memory import (
    ASYNC_TWIN,
    NOTABLE_STACK_BYTES,
    BufferChange,
    FunctionMemory,
    LiveBuffer,
    Memory,
)
from collect_stats.model.metrics import (
    DEVICE_PEAK_BYTES,
    LOADED_PEAK_BYTES,
    MAPPED_PEAK_BYTES,
    SHIPPED_BYTES,
    STACK_BYTES,
)
from collect_stats.model.quantities import show, show_at_least
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.profile_tables import show_source
from collect_stats.render.views.sizes.size_tables import LONGEST_OPEN_TABLE, shown_total

_BY_MODULE = (LOADED_PEAK_BYTES, MAPPED_PEAK_BYTES, STACK_BYTES)
_RESIDENT_KEYS = ("constant_bytes", "variable_bytes")
_CALL_KEYS = ("transient_bytes", "input_bytes", "output_bytes")
_MOST_BUFFERS, _MOST_BUFFERS_AMONG_MODULES, _MOST_PARAMETERS = 8, 3, 3
_KINDS = {"unused": "[unused between transients]", "transient": "transients", "output": "outputs"}

_Labelled = Sequence[tuple[str, Memory]]


def memory_tables(entries: Sequence[Entry], label: Callable[[str], str]) -> list[Table]:
    known = [(e, e.memory) for e in entries if e.memory and (e.memory.has_peak or e.memory.reason)]
    rows = [
        TableRow(
            label(entry.name),
            [shown_total(SHIPPED_BYTES, [entry]), *(_shown(memory, m.key) for m in _BY_MODULE)],
            details=list(_details(memory, is_alone=len(known) == 1)),
        )
        for entry, memory in known
    ]
    columns = [Column("flash"), *(Column(metric.title) for metric in _BY_MODULE)]
    note = (
        "Flash is what ships. Loaded RAM has the module read into memory, as IREE does by "
        "default. Mapped RAM has it and its parameters mapped, or in flash."
    )
    if any(memory.lower_bounds for _, memory in known):
        note += " >= marks a lower bound."
    peaks = [(label(entry.name), memory) for entry, memory in known if memory.has_peak]
    return [
        Table("Flash and RAM", "module", columns, rows, len(rows) > LONGEST_OPEN_TABLE, note),
        _call_table(peaks),
        _buffer_table([each for each in peaks if each[1].live_buffers]),
    ]


def buffer_name(buffer: LiveBuffer | BufferChange) -> str:
    """What made a buffer, as the user knows it, or else what kind it is."""
    if source := show_source(buffer.source):
        return source
    return buffer.kernel or _KINDS.get(buffer.kind, buffer.kind)


def _details(memory: Memory, *, is_alone: bool) -> Iterator[str]:
    if memory.reason:
        yield memory.reason
    elif memory.inputs:
        yield f"with the inputs {', '.join(memory.inputs)}"
    if is_alone and memory.stack_kernel and (memory.stack_bytes or 0) >= NOTABLE_STACK_BYTES:
        yield f"the largest stack frame is that of {memory.stack_kernel}"
    for each in memory.repeated_parameters[:_MOST_PARAMETERS]:
        yield (
            f"the parameter {each.key} ({show(each.bytes)}) is held in {each.layouts} layouts, "
            f"which take {show(each.held_bytes)}"
        )
    if (more := len(memory.repeated_parameters) - _MOST_PARAMETERS) > 0:
        yield f"so are {more:,} more, which the JSON lists"


def _call_table(modules: _Labelled) -> Table:
    rows, several = [], len(modules) > 1
    for label, memory in modules:
        if several:
            rows.append(TableRow(label, tone="strong"))
        resident = [_shown(memory, key) for key in _RESIDENT_KEYS]
        rows += [
            TableRow(
                each.name,
                [_shown(each, "peak_bytes"), *resident, *(_shown(each, k) for k in _CALL_KEYS)],
                depth=int(several),
            )
            for each in _distinct_functions(memory)
        ]
    columns = [Column(DEVICE_PEAK_BYTES.title), Column("constants"), Column("variables", spare=2)]
    columns += [Column("transients"), Column("inputs"), Column("outputs", spare=1)]
    sentences = []
    if any(_peaks_while_loading(memory) for _, memory in modules):
        sentences.append("A peak above the sum of its parts is reached while the module loads.")
    return Table(
        "Device memory of one call", "function", columns, rows, several, " ".join(sentences)
    )


def _buffer_table(modules: _Labelled) -> Table:
    rows, several = [], len(modules) > 1
    most = _MOST_BUFFERS_AMONG_MODULES if several else _MOST_BUFFERS
    for label, memory in modules:
        buffers = memory.live_buffers or ()
        own = [_buffer_row(each, int(several)) for each in buffers]
        if len(own) > most + 1:
            rest = show(sum(each.bytes for each in buffers[most:]))
            more = f"[{len(own) - most:,} more]"
            own[most:] = [TableRow(more, [rest], int(several), folded=own[most:])]
        if several:
            rows.append(TableRow(label, [show(memory.device_peak_bytes)], tone="strong"))
        rows += own
    columns = [Column("size"), Column("kind", "text", spare=1), Column("operation", "name")]
    return Table("Live at the peak of device memory", "buffer", columns, rows, several)


def _buffer_row(buffer: LiveBuffer, depth: int) -> TableRow:
    kind = buffer.kind if buffer.source or buffer.kernel else ""
    operation = (buffer.source and buffer.source.operation) or ""
    return TableRow(buffer_name(buffer), [show(buffer.bytes), kind, operation], depth)


def _shown(record: Memory | FunctionMemory, key: str) -> str:
    if key not in record.lower_bounds:
        return show(getattr(record, key))
    least = record.lower_bounds[key]
    return show_at_least(least, "bytes", True) if least else "dynamic"


def _distinct_functions(memory: Memory) -> list[FunctionMemory]:
    names = {each.name for each in memory.functions}
    return [
        each
        for each in memory.functions
        if not (each.name.endswith(ASYNC_TWIN) and each.name.removesuffix(ASYNC_TWIN) in names)
    ]


def _peaks_while_loading(memory: Memory) -> bool:
    resident = (memory.constant_bytes or 0) + (memory.variable_bytes or 0)
    return any(
        (memory.load_peak_bytes or 0) > resident + sum(getattr(f, key) or 0 for key in _CALL_KEYS)
        for f in memory.functions
        if f.peak_bytes is not None
    )
