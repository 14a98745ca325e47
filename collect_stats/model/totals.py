"""How files that ship beside modules are counted: whole, and once however many share them."""

import os
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from msgspec.structs import replace

from collect_stats.model import parts
from collect_stats.model.metrics import (
    DISPATCH_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    UNUSED_PARAMETER_BYTES,
    Metric,
)
from collect_stats.model.outside import Parameter, ParameterFile, header_bytes, loaded_by_file
from collect_stats.model.report import Entry, ModuleFacts

_PARTS_IN_PARAMETER_FILES = {
    SHIPPED_BYTES.key: parts.IN_PARAMETER_FILES,
    PARAMETER_BYTES.key: (parts.PARAMETERS,),
    UNUSED_PARAMETER_BYTES.key: (parts.UNUSED_PARAMETERS,),
}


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


def counted_twice(metric: Metric, entries: Sequence[Entry]) -> int:
    """By how much the plain sum of the metric, as gates see it, is too large."""
    repeated = 0
    if names := _PARTS_IN_PARAMETER_FILES.get(metric.key):
        once = with_parameters_once(entries, files_count=metric is SHIPPED_BYTES)
        repeated += _outside_bytes(entries, names) - _outside_bytes(once, names)
    if metric in (LIBRARY_BYTES, DISPATCH_BYTES, SHIPPED_BYTES):
        repeated += _repeated_libraries(entries, files_count=metric is not LIBRARY_BYTES)
    return repeated


def with_parameters_once(entries: Sequence[Entry], *, files_count: bool = True) -> list[Entry]:
    """The entries for a sum of their parts, in which each byte of a parameter file has one owner.

    A key belongs to the first that loads the most of it, and the rest of a file to its first user.
    With `files_count`, a file that is an entry itself belongs to that entry.
    """
    users = {n: e.module for n, e in enumerate(entries) if e.module and e.module.parameters}
    if len(entries) < 2 or not users:
        return list(entries)
    taken = _own_files(entries) if files_count else set()
    users = {number: _with_plain_paths(module) for number, module in users.items()}
    loaded: dict[Hashable, Parameter] = {}
    for each in (each for module in users.values() for each in module.parameters or ()):
        if each.status != "unused" and each.bytes > loaded.setdefault(_identity(each), each).bytes:
            loaded[_identity(each)] = each
    loaded_by_all = loaded_by_file(loaded.values())
    own_entries, once = set(taken), list(entries)
    for number, module in users.items():
        files = [each for each in module.parameter_files if each.path not in taken]
        keys = [
            each
            for each in module.parameters or ()
            if (
                each.file not in taken and _identity(each) not in loaded
                if each.status == "unused"
                else each.file not in own_entries and loaded[_identity(each)] is each
            )
        ]
        taken.update(each.path for each in files)
        once[number] = replace(entries[number], module=_owning(module, keys, files, loaded_by_all))
    return once


def _with_plain_paths(module: ModuleFacts) -> ModuleFacts:
    """Gives one file one path. Each key becomes a new object, by which its owner is told."""
    files = tuple(replace(f, path=os.path.normpath(f.path)) for f in module.parameter_files)
    keys = (replace(p, file=p.file and os.path.normpath(p.file)) for p in module.parameters or ())
    return replace(module, parameters=tuple(keys), parameter_files=files)


def _identity(key: Parameter) -> Hashable:
    """What makes two keys one: their file or, with no file at hand, their scope and length."""
    return (key.file, key.key) if key.file else (key.scope, key.key, key.bytes)


def _owning(
    module: ModuleFacts,
    keys: Sequence[Parameter],
    files: Sequence[ParameterFile],
    loaded_by_all: Counter[str],
) -> ModuleFacts:
    """The module with just these keys, and with what no module loads of these files."""
    by_others = loaded_by_all - loaded_by_file(module.parameters or ())
    loaded = [each for each in keys if each.status != "unused"]
    names = {each.key for each in loaded}
    weights = module.weights and tuple(
        each for each in module.weights if each.part != parts.PARAMETERS or each.pool in names
    )
    if module.unused_parameter_bytes is not None:
        module = replace(
            module,
            unused_parameter_bytes=sum(max(f.unused_bytes - by_others[f.path], 0) for f in files),
            parameter_header_bytes=header_bytes(files, module.parameters or ()),
        )
    size = sum(each.bytes for each in loaded)
    return replace(module, parameters=tuple(keys), parameter_bytes=size, weights=weights)


def _outside_bytes(entries: Sequence[Entry], names: Collection[str]) -> int:
    return sum(part.bytes for entry in entries for part in entry.outside if part.name in names)


def _own_files(entries: Sequence[Entry]) -> set[str]:
    modules = [entry.module for entry in entries if entry.module]
    # An entry that has parameter files but loads no keys is an index, and they are its shards.
    shards = [f.path for each in modules if not each.parameters for f in each.parameter_files]
    return {os.path.normpath(path) for path in (*(each.path for each in modules), *shards) if path}


def _repeated_libraries(entries: Sequence[Entry], *, files_count: bool) -> int:
    seen, repeated = _own_files(entries) if files_count else set(), 0
    for module in (entry.module for entry in entries if entry.module):
        if module.library and module.library.path:
            if (path := os.path.normpath(module.library.path)) in seen:
                repeated += module.library_bytes or 0
            seen.add(path)
    return repeated
