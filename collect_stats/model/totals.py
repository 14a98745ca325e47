"""Sums over several modules, in which what they share counts once."""

import os
from collections.abc import Sequence

from collect_stats.model.metrics import (
    DISPATCH_BYTES,
    LIBRARY_BYTES,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    Metric,
)
from collect_stats.model.report import Entry


def counted_twice(metric: Metric, entries: Sequence[Entry]) -> int:
    """By how much the plain sum of the metric, as gates see it, is too large."""
    repeated = 0
    if metric in (PARAMETER_BYTES, SHIPPED_BYTES):
        repeated += _repeated_parameters(entries, files_count=metric is SHIPPED_BYTES)
    if metric in (LIBRARY_BYTES, DISPATCH_BYTES, SHIPPED_BYTES):
        repeated += _repeated_libraries(entries, files_count=metric is not LIBRARY_BYTES)
    return repeated


def _own_files(entries: Sequence[Entry]) -> set[str]:
    modules = [entry.module for entry in entries if entry.module]
    # An entry that has parameter files but loads no keys is an index, and they are its shards.
    shards = [f.path for each in modules if not each.parameters for f in each.parameter_files]
    return {os.path.normpath(path) for path in (*(each.path for each in modules), *shards) if path}


def _repeated_parameters(entries: Sequence[Entry], *, files_count: bool) -> int:
    """A key is shared if it is in one file or, with no file at hand, has one length too."""
    whole_files = _own_files(entries) if files_count else set()
    total, largest = 0, dict[tuple[object, ...], int]()
    for each in (each for entry in entries for each in entry.loaded_parameters):
        total += each.bytes
        file = os.path.normpath(each.file) if each.file else None
        if file not in whole_files:
            identity = (file, each.key) if file else (each.scope, each.key, each.bytes)
            largest[identity] = max(each.bytes, largest.get(identity, 0))
    return total - sum(largest.values())


def _repeated_libraries(entries: Sequence[Entry], *, files_count: bool) -> int:
    seen, repeated = _own_files(entries) if files_count else set(), 0
    for module in (entry.module for entry in entries if entry.module):
        if module.library and module.library.path:
            if (path := os.path.normpath(module.library.path)) in seen:
                repeated += module.library_bytes or 0
            seen.add(path)
    return repeated
