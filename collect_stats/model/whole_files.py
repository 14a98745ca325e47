"""A parameter file ships whole, whatever a module loads of it."""

from msgspec.structs import replace

from collect_stats.model.metrics import SHIPPED_BYTES
from collect_stats.model.outside import header_bytes
from collect_stats.model.report import Entry


def with_whole_files(entry: Entry) -> Entry:
    """Counts the rest of its parameter files as shipped, in place of any counted before."""
    module = entry.module
    if module is None or not entry.knows_what_ships:
        return entry
    if module.parameter_bytes == 0 and not module.parameters:  # An index has its shards as files.
        return _with_rest(entry, 0, 0)
    if not (files := module.parameter_files):
        return with_loaded_only(entry)
    unused = sum(each.unused_bytes for each in files)
    return _with_rest(entry, unused, header_bytes(files, module.parameters or ()))


def with_loaded_only(entry: Entry) -> Entry:
    """The entry as if its parameter files were not at hand."""
    return _with_rest(entry, None, None)


def _with_rest(entry: Entry, unused: int | None, headers: int | None) -> Entry:
    module, bounds = entry.module, entry.lower_bounds
    if module is None:
        return entry
    before = (module.unused_parameter_bytes or 0) + (module.parameter_header_bytes or 0)
    change = (unused or 0) + (headers or 0) - before
    if bounds and SHIPPED_BYTES.key in bounds:
        bounds = bounds | {SHIPPED_BYTES.key: bounds[SHIPPED_BYTES.key] + change}
    module = replace(
        module,
        shipped_bytes=None if module.shipped_bytes is None else module.shipped_bytes + change,
        unused_parameter_bytes=unused,
        parameter_header_bytes=headers,
    )
    return replace(entry, module=module, lower_bounds=bounds)
