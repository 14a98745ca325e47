"""Completes an entry with what ships beside its file."""

from msgspec.structs import replace

from collect_stats.model.metrics import (
    FILE_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    VM_BYTES,
)
from collect_stats.model.report import Entry, Report
from collect_stats.model.totals import with_whole_files


def with_shipped_bytes(entry: Entry) -> Entry:
    """Sets `shipped_bytes`. If a term is unknown it is null, and what is known is a lower bound."""
    assert entry.module
    if entry.module.shipped_bytes is None:  # Or else only a part of its file ships.
        entry = _with_own_sum(entry)
    return with_whole_files(entry)


def recounted(report: Report) -> Report:
    """A saved report whose modules count the whole of the parameter files that it lists."""
    entries = tuple(map(with_whole_files, report.compilation_statistics))
    return replace(report, compilation_statistics=entries)


def _with_own_sum(entry: Entry) -> Entry:
    """Of the file, what it loads, and its library."""
    module, sizes = entry.module, entry.module_component_sizes
    assert module
    if None not in (terms := (sizes.file_bytes, module.parameter_bytes, module.library_bytes)):
        return replace(entry, module=replace(module, shipped_bytes=sum(filter(None, terms))))
    components = entry.components
    known = {
        FILE_BYTES: sum(part.bytes for part in components),
        PARAMETER_BYTES: module.parameter_bytes or 0,
        LIBRARY_BYTES: module.library_bytes or 0,
    }
    known |= {SHIPPED_BYTES: sum(known.values()), VM_BYTES: components[0].bytes}
    bounds = {
        metric.key: size for metric, size in known.items() if size and metric.read(entry) is None
    }
    bounds[SHIPPED_BYTES.key] = known[SHIPPED_BYTES]
    return replace(entry, lower_bounds=(entry.lower_bounds or {}) | bounds)
