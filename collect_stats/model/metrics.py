"""The numbers that can be compared, budgeted and tracked. A new one is an entry in `METRICS`."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from collect_stats.model.quantities import Amount, Unit
from collect_stats.model.report import Entry

Samples = tuple[Amount, ...]
_Number = TypeVar("_Number", int, float)


class Threshold(msgspec.Struct, frozen=True, gc=False):
    """How large a change must be to count: greater than both. With neither, none is judged."""

    percent: int | float | None = None  # A saved 5 is written back as 5.
    amount: Amount | None = None

    @property
    def is_set(self) -> bool:
        return self.percent is not None or self.amount is not None

    def tolerance(self, base: Amount) -> float:
        return max(base * (self.percent or 0) / 100, self.amount or 0)


class Metric(NamedTuple):
    key: str  # Its one name in reports, thresholds, budgets and the history.
    title: str
    unit: Unit
    read: Callable[[Entry], Amount | Samples | None]
    threshold: Threshold = Threshold()
    # With repeats an interval guards against noise, so this says only what is too small to matter.
    # For the times of a call, only samples that were taken in turns count as repeats.
    threshold_with_repeats: Threshold | None = None
    noisy: bool = False  # It differs from run to run.
    summable: bool = True  # Its sum over several modules means something.
    heading: str | None = None  # Of its column, if the tables of modules have one for it.
    in_trends: bool = False  # `history show` shows it unasked.
    redundant: bool = False  # Its changes repeat another metric's.
    moved_by_kernels: bool = False
    moved_by_weights: bool = False
    # It is worth showing only for a module with something outside its file.
    outside: bool = False
    follows: str | None = None  # The metric whose threshold it takes, if the user sets that one.


def _code_bytes(entry: Entry) -> int | None:
    """The executables in the module, and its static library."""
    inside = entry.module_component_sizes.total_dispatch_component_bytes
    if entry.module and entry.module.kernels_inside:
        return None
    if entry.module and entry.knows_what_ships:
        library = entry.module.library_bytes
        return None if library is None else inside + library
    # No one looked for a library. Dispatches without executables are the sign of one.
    return None if not inside and DISPATCH_COUNT.read(entry) else inside


def _profiled_times(entry: Entry) -> Samples | None:
    return (entry.profile.cpu_ms_samples or (entry.profile.cpu_ms,)) if entry.profile else None


def _constant_memory(entry: Entry) -> int | None:
    """The memory for constants and parameters. The compiler counts only the constants."""
    inside = entry.stream_stats.get("constant_size") if entry.stream_stats else None
    if inside is None or not entry.knows_what_ships:
        return inside
    loaded = entry.module.parameter_bytes if entry.module else None
    return None if loaded is None else inside + loaded


def _component(key: str, title: str, heading: str, **traits: Any) -> Metric:
    """A size that is read from the entry's `module_component_sizes`."""
    read = operator.attrgetter(f"module_component_sizes.{key}")
    return Metric(key, title, "bytes", read, _SIZE, heading=heading)._replace(**traits)


def _fact(key: str, title: str, heading: str, **traits: Any) -> Metric:
    """A size that is read from the entry's `module`."""

    def read(entry: Entry) -> int | None:
        return getattr(entry.module, key) if entry.module else None

    return Metric(key, title, "bytes", read, _SIZE, heading=heading)._replace(**traits)


def _memory(key: str, title: str, **traits: Any) -> Metric:
    """A size that is read from the entry's `memory`."""

    def read(entry: Entry) -> int | None:
        return getattr(entry.memory, key) if entry.memory else None

    return Metric(key, title, "bytes", read, _SIZE, summable=False)._replace(**traits)


def _statistic(key: str, title: str, unit: Unit = "count") -> Metric:
    def read(entry: Entry) -> int | None:
        return entry.stream_stats.get(key) if entry.stream_stats else None

    return Metric(key, title, unit, read, _SIZE if unit == "bytes" else Threshold())


def _of_calls(key: str, title: str, unit: Unit, **traits: Any) -> Metric:
    """A cost that is read from the entry's `execution`. A stand-in's would be another module's."""

    def read(entry: Entry) -> int | Samples | None:
        if entry.execution is None or entry.execution.stand_in:
            return None
        value: int | None = getattr(entry.execution, key)
        samples: Samples = getattr(entry.execution, f"{key}_samples", ())
        return samples if samples and median(samples) == value else value

    return Metric(key, title, unit, read, noisy=True)._replace(**traits)


_SIZE = Threshold(percent=5)
_WALL_CLOCK = Threshold(percent=100, amount=999)

FILE_BYTES = _component(
    "file_bytes", "file size", "file", in_trends=True, moved_by_kernels=True, moved_by_weights=True
)
VM_BYTES = _component("vm_component_bytes", "VM size", "vm")
CONST_BYTES = _component("const_component_bytes", "const size", "const", moved_by_weights=True)
DISPATCH_BYTES = _component(
    "total_dispatch_component_bytes",
    "dispatch size",
    "dispatch",
    in_trends=True,
    moved_by_kernels=True,
)
# Overhead is a few hundred bytes, and its padding alone swings by more than 5%.
OVERHEAD_BYTES = _fact(
    "overhead_bytes", "overhead", "overhead", threshold=Threshold(5, amount=1024), redundant=True
)
COMPILATION_TIME = Metric(
    "compilation_time_ms",
    "compile time",
    "ms",
    lambda entry: entry.compilation_time_ms,
    _WALL_CLOCK,
    noisy=True,
    heading="time",
    in_trends=True,
)
DISPATCH_COUNT = Metric(
    "stream_dispatch_count",
    "dispatch count",
    "count",
    lambda entry: entry.ir_stats.stream_dispatch_count if entry.ir_stats else None,
    Threshold(percent=0),
    heading="dispatches",
    in_trends=True,
    moved_by_kernels=True,
)
CPU_TIME = Metric(
    "cpu_ms",
    "CPU time",
    "ms",
    lambda entry: entry.measurement.cpu_ms if entry.measurement else None,
    Threshold(percent=25, amount=100),
    Threshold(percent=5),
    noisy=True,
    heading="CPU time",
    in_trends=True,
)
WALL_TIME = Metric(
    "wall_ms",
    "wall time",
    "ms",
    lambda entry: entry.measurement.wall_ms if entry.measurement else None,
    _WALL_CLOCK,
    Threshold(percent=10),
    noisy=True,
    redundant=True,
)
PARAMETER_BYTES = _fact(
    "parameter_bytes",
    "parameter size",
    "parameters",
    moved_by_weights=True,
    outside=True,
    follows=CONST_BYTES.key,
)
LIBRARY_BYTES = _fact(
    "library_bytes",
    "library size",
    "library",
    in_trends=True,
    moved_by_kernels=True,
    outside=True,
    follows=DISPATCH_BYTES.key,
)
SHIPPED_BYTES = _fact(
    "shipped_bytes",
    "shipped size",
    "shipped",
    in_trends=True,
    moved_by_kernels=True,
    moved_by_weights=True,
    outside=True,
    follows=FILE_BYTES.key,
)
COMPRESSED_BYTES = _fact(
    "compressed_bytes", "download size", "download", in_trends=True, follows=FILE_BYTES.key
)
PROFILE_CPU_TIME = Metric(
    "profile_cpu_ms",
    "profile time",
    "ms",
    _profiled_times,
    CPU_TIME.threshold,
    CPU_TIME.threshold_with_repeats,
    noisy=True,
    heading="profile time",
    in_trends=True,
)
DEVICE_PEAK_BYTES = _memory("device_peak_bytes", "device memory", in_trends=True)
LOADED_PEAK_BYTES = _memory("loaded_peak_bytes", "loaded RAM", in_trends=True)
MAPPED_PEAK_BYTES = _memory("mapped_peak_bytes", "mapped RAM", in_trends=True)
# It has no threshold: frames swing with any change of tiling, and only a stack's size limits them.
STACK_BYTES = _memory("stack_bytes", "kernel stack", threshold=Threshold())
CONSTANT_MEMORY = Metric("constant_size", "constant memory", "bytes", _constant_memory, _SIZE)
# It has no threshold, since `shipped_bytes` judges whether it grew by much.
UNUSED_PARAMETER_BYTES = _fact(
    "unused_parameter_bytes",
    "unused parameters",
    "unused",
    threshold=Threshold(),
    moved_by_weights=True,
    outside=True,
)
# A machine's speed moves by a third between two runs, which only taking turns cancels.
LATENCY = _of_calls(
    "latency_us",
    "latency",
    "us",
    threshold=Threshold(percent=50),
    threshold_with_repeats=Threshold(percent=5),
    in_trends=True,
)
# It has no threshold, since it is what is left of a process's time, and holds all of its noise.
LOAD_TIME = _of_calls("load_us", "load time", "us")
RESIDENT_BYTES = _of_calls(
    "resident_bytes",
    "resident memory",
    "bytes",
    # A small process may end before its peak is seen.
    threshold=Threshold(percent=10, amount=8 << 20),
    summable=False,
    in_trends=True,
)
# Any other order of sums moves it many times over. The status `wrong` says when it matters.
MAX_ERROR = Metric(
    "max_error",
    "output error",
    "ratio",
    lambda entry: entry.execution.max_error if entry.execution else None,
    summable=False,
    redundant=True,
)

# The CSV's columns follow this order, so a new metric goes at the end.
_TABLE = (
    FILE_BYTES,
    VM_BYTES,
    CONST_BYTES,
    DISPATCH_BYTES,
    OVERHEAD_BYTES,
    COMPILATION_TIME,
    DISPATCH_COUNT,
    CPU_TIME,
    WALL_TIME,
    Metric(
        "peak_rss_bytes",
        "compiler memory",
        "bytes",
        lambda entry: entry.measurement.peak_rss_bytes if entry.measurement else None,
        Threshold(percent=10),
        Threshold(percent=5),
        noisy=True,
        summable=False,
        heading="compiler memory",
        in_trends=True,
    ),
    CONSTANT_MEMORY,
    _statistic("variable_size", "variable memory", "bytes"),
    _statistic("transient_memory_size", "summed allocations", "bytes"),
    _statistic("constant_count", "constant count"),
    _statistic("variable_count", "variable count"),
    _statistic("await_count", "await count"),
    _statistic("submission_count", "submission count"),
    _statistic("fill_count", "fill count"),
    _statistic("copy_count", "copy count"),
    _statistic("call_count", "call count"),
    _statistic("executable_count", "executable count"),
    PARAMETER_BYTES,
    LIBRARY_BYTES,
    SHIPPED_BYTES,
    COMPRESSED_BYTES,
    PROFILE_CPU_TIME,
    DEVICE_PEAK_BYTES,
    UNUSED_PARAMETER_BYTES,
    LATENCY,
    LOAD_TIME,
    RESIDENT_BYTES,
    MAX_ERROR,
    LOADED_PEAK_BYTES,
    MAPPED_PEAK_BYTES,
    STACK_BYTES,
)
METRICS = {metric.key: metric for metric in _TABLE}
# What ships is what people ask about first.
IN_READING_ORDER = sorted(_TABLE, key=lambda metric: metric is not SHIPPED_BYTES)


def samples_of(entry: Entry) -> dict[str, Samples]:
    """The metrics that `entry` knows, in the order of `METRICS`."""
    known: dict[str, Samples] = {}
    for metric in _TABLE:
        value = metric.read(entry)
        if isinstance(value, int | float):
            known[metric.key] = (value,)
        elif value:
            known[metric.key] = value
    return known


def gated_samples_of(entry: Entry) -> dict[str, Samples]:
    """As `samples_of`, with the values that budgets and thresholds apply to."""
    known = samples_of(entry)
    if (code := _code_bytes(entry)) is None:
        del known[DISPATCH_BYTES.key]
    else:
        known[DISPATCH_BYTES.key] = (code,)
    return known


def median(samples: Sequence[_Number]) -> _Number:
    """The median. That of whole numbers is rounded down to a whole byte or millisecond."""
    ordered = sorted(samples)
    both = ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]
    return both // 2 if isinstance(both, int) else both / 2


def values_of(entry: Entry) -> dict[str, Amount]:
    return {key: median(samples) for key, samples in samples_of(entry).items()}


def total_of(metric: Metric, entries: Iterable[Entry]) -> int | None:
    """A summable metric's sum over the entries, or None if any of them lacks it."""
    total = 0
    for value in map(metric.read, entries):
        if value is None or value == ():
            return None
        total += int(median(value) if isinstance(value, tuple) else value)
    return total


def percent_change(before: Amount, after: Amount) -> float | None:
    """The change in percent, or None where a base of 0 leaves it undefined."""
    if before == after:
        return 0.0
    return round((after - before) / before * 100, 4) if before else None
