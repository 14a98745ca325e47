"""The numbers that can be compared, budgeted and tracked, each under its key in the report."""

from collections.abc import Iterable
from typing import Literal

from collect_stats.model.report import Entry

Unit = Literal["bytes", "ms", "count"]
Samples = tuple[int, ...]

FILE_BYTES = "file_bytes"
VM_BYTES = "vm_component_bytes"
CONST_BYTES = "const_component_bytes"
DISPATCH_BYTES = "total_dispatch_component_bytes"
OVERHEAD_BYTES = "overhead_bytes"
COMPILATION_TIME = "compilation_time_ms"
DISPATCH_COUNT = "stream_dispatch_count"
CPU_TIME = "cpu_ms"
WALL_TIME = "wall_ms"
PEAK_MEMORY = "peak_rss_bytes"

_STREAM_STATS: dict[str, Unit] = {
    "constant_size": "bytes",
    "variable_size": "bytes",
    "transient_memory_size": "bytes",
    "constant_count": "count",
    "variable_count": "count",
    "await_count": "count",
    "submission_count": "count",
    "fill_count": "count",
    "copy_count": "count",
    "call_count": "count",
    "executable_count": "count",
}

UNITS: dict[str, Unit] = {
    FILE_BYTES: "bytes",
    VM_BYTES: "bytes",
    CONST_BYTES: "bytes",
    DISPATCH_BYTES: "bytes",
    OVERHEAD_BYTES: "bytes",
    COMPILATION_TIME: "ms",
    DISPATCH_COUNT: "count",
    CPU_TIME: "ms",
    WALL_TIME: "ms",
    PEAK_MEMORY: "bytes",
    **_STREAM_STATS,
}

# These differ from run to run. Every other metric is exact.
NOISY = frozenset({COMPILATION_TIME, CPU_TIME, WALL_TIME, PEAK_MEMORY})
HEADLINE = (FILE_BYTES, DISPATCH_BYTES, DISPATCH_COUNT, COMPILATION_TIME, CPU_TIME, PEAK_MEMORY)


def samples_of(entry: Entry) -> dict[str, Samples]:
    """The metrics that `entry` knows, in the order of `UNITS`."""
    sizes = entry.module_component_sizes
    known: dict[str, Samples] = {
        FILE_BYTES: (sizes.file_bytes,),
        VM_BYTES: (sizes.vm_component_bytes,),
        CONST_BYTES: (sizes.const_component_bytes,),
        DISPATCH_BYTES: (sizes.total_dispatch_component_bytes,),
    }
    if entry.module and entry.module.overhead_bytes is not None:
        known[OVERHEAD_BYTES] = (entry.module.overhead_bytes,)
    if entry.compilation_time_ms is not None:
        known[COMPILATION_TIME] = (entry.compilation_time_ms,)
    if entry.ir_stats and entry.ir_stats.stream_dispatch_count is not None:
        known[DISPATCH_COUNT] = (entry.ir_stats.stream_dispatch_count,)
    if entry.measurement:
        for metric in (CPU_TIME, WALL_TIME, PEAK_MEMORY):
            if samples := getattr(entry.measurement, metric):
                known[metric] = samples
    if stats := entry.stream_stats:
        known.update({metric: (stats[metric],) for metric in _STREAM_STATS if metric in stats})
    return known


def median(samples: Samples) -> int:
    if len(samples) == 1:
        return samples[0]
    ordered = sorted(samples)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) // 2


def values_of(entry: Entry) -> dict[str, int]:
    return {metric: median(samples) for metric, samples in samples_of(entry).items()}


def percent_change(before: int, after: int) -> float | None:
    """None where a base of 0 leaves it undefined."""
    if before == after:
        return 0.0
    return round((after - before) / before * 100, 4) if before else None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a misspelt `name`, with the nearest known one."""
    import difflib

    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, 1) or [c for c in choices if name in c]
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return f"unknown {kind} {name!r}; {hint}"
