"""A report as CSV: a row for each module, or for each part of a profile's time."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict

from collect_stats.model.metrics import METRICS, values_of
from collect_stats.model.parts import Kernel, Resources, Row
from collect_stats.model.profile import KernelTime, Profile, SourceLine, Stretch
from collect_stats.model.report import Entry, Report
from collect_stats.render.view import Cell
from collect_stats.render.views.sizes.profile_tables import show_source, slowest_parts

_TARGETS = (
    *("x86_64", "riscv64", "riscv32", "aarch64", "arm32", "wasm32"),
    *("vulkan", "cuda", "rocm", "metal", "vmvx", "webgpu"),
)
# Scripts count on the columns' places, so the metrics added since the first release come last.
_FIRST_METRICS, _METRICS_BEFORE_CALLS = 21, 28
_COLUMNS = (
    *("name", "model_name", "model_tags", "model_source", "target_arch", "compile_tags"),
    *("gen_config_id", "commit", "commit_time"),
    *list(METRICS)[:_FIRST_METRICS],
    *(f"dispatch_bytes_{target}" for target in (*_TARGETS, "other")),
    *("kernel_count", "container", "path", "cached", "compiler_version", "host"),
    *list(METRICS)[_FIRST_METRICS:_METRICS_BEFORE_CALLS],
)
_OF_EXECUTIONS = ("status", "reason", "stand_in", "reference", "clock", "runtime", "device")
_LAST_COLUMNS = (
    *(f"execution_{key}" for key in _OF_EXECUTIONS),
    *list(METRICS)[_METRICS_BEFORE_CALLS:],
)

_PART_COLUMNS = (
    *("module", "kind", "name", "cpu_ms", "estimated", "target", "bytes", "dispatches"),
    *("path", "line", "operation", "node", "reproducer"),
)
_RUN_COLUMNS = ("time_us", "call_share", "calls")
_COMPILE_COLUMNS = ("compile_cpu_ms", "source")
SUMMARY_COLUMNS = (
    *("kernels_cpu_ms", "slowest_kernel", "slowest_kernel_cpu_ms", "slowest_kernel_estimated"),
    *("slowest_phase", "slowest_phase_cpu_ms"),
)


def records(report: Report) -> Iterator[Sequence[Cell]]:
    columns = (*_COLUMNS, *(SUMMARY_COLUMNS if report.has_profiles else ()), *_LAST_COLUMNS)
    yield columns
    for entry in report.compilation_statistics:
        cells = _cells(entry) | {"commit": report.commit, "commit_time": report.commit_time}
        yield [cells.get(column) for column in columns]


def _cells(entry: Entry) -> dict[str, Cell]:
    info, module, measured = entry.compilation_info, entry.module, entry.measurement
    cells: dict[str, Cell] = {
        **msgspec.structs.asdict(info),
        "model_tags": ",".join(info.model_tags),
        "compile_tags": ",".join(info.compile_tags),
        **values_of(entry),
    }
    if module:
        by_target = dict(module.dispatch_bytes_by_target)
        cells |= {f"dispatch_bytes_{target}": by_target.pop(target, 0) for target in _TARGETS}
        cells["dispatch_bytes_other"] = sum(by_target.values())
        cells["kernel_count"] = None if module.kernels is None else len(module.kernels)
        cells |= {"container": module.container, "path": module.path}
    if measured:
        cells |= {key: getattr(measured, key) for key in ("cached", "compiler_version", "host")}
    if entry.execution:
        cells |= {f"execution_{key}": getattr(entry.execution, key) for key in _OF_EXECUTIONS}
    if entry.profile:
        cells |= summary_cells(entry.profile)
    return cells


def summary_cells(profile: Profile) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    if profile.kernels is not None:
        cells["kernels_cpu_ms"] = sum(kernel.cpu_ms for kernel in profile.kernels)
    if profile.kernels:
        kernel = max(profile.kernels, key=lambda each: each.cpu_ms)
        cells["slowest_kernel"], cells["slowest_kernel_cpu_ms"] = kernel.name, kernel.cpu_ms
        cells["slowest_kernel_estimated"] = kernel.estimated
    if profile.phases:
        phase = max(profile.phases, key=lambda each: each.cpu_ms)
        cells["slowest_phase"], cells["slowest_phase_cpu_ms"] = phase.name, phase.cpu_ms
    return cells


def part_records(report: Report, top: int | None) -> Iterator[Sequence[Cell]]:
    """A row for each part of each profile. Past `top` kernels or passes, one holds the rest."""
    columns = (*_PART_COLUMNS, *_RUN_COLUMNS) if report.outcomes else _PART_COLUMNS
    yield columns
    for entry in report.compilation_statistics:
        if (profile := entry.profile) is None:
            continue
        runs = _run_cells(entry)
        for kind, parts in (
            ("total", [Stretch("total", profile.cpu_ms)]),
            ("kernel", slowest_parts(profile.kernels or (), top)),
            ("outside", profile.outside_kernels),
            ("phase", profile.phases or ()),
            ("pass", slowest_parts(profile.passes or (), top)),
        ):
            for part in parts:
                cells = asdict(part) | {"module": entry.name, "kind": kind}
                if isinstance(part, KernelTime) and part.source:
                    cells |= asdict(part.source)
                if isinstance(part, KernelTime):
                    cells |= runs.get(part.name, {})
                yield [cells.get(column) for column in columns]


def _run_cells(entry: Entry) -> dict[str, dict[str, Cell]]:
    """The cells of `_RUN_COLUMNS`, by kernel."""
    whole = entry.execution.latency_us if entry.execution else None
    return {
        name: {
            "time_us": run.time_us,
            "call_share": round(run.time_us / whole, 4) if whole else None,
            "calls": run.calls,
        }
        for name, run in entry.kernel_runs.items()
    }


def breakdown_records(report: Report, rows: Sequence[Row]) -> Iterator[Sequence[Cell]]:
    """A row for each kernel of a breakdown, with its part of a call."""
    runs = {entry.name: _run_cells(entry) for entry in report.compilation_statistics}
    yield *Row.__struct_fields__, *_RUN_COLUMNS
    for row in rows:
        cells = runs.get(row.module or "", {}).get(row.name, {})
        yield *msgspec.structs.astuple(row), *map(cells.get, _RUN_COLUMNS)


def kernel_records(report: Report) -> Iterator[Sequence[Cell]]:
    """A row for each kernel, with its GPU resources, its part of a call and of the compile."""
    own = [key for key in Kernel.__struct_fields__ if key != "resources"]
    more = (*_RUN_COLUMNS, *_COMPILE_COLUMNS)
    yield "module", *own, *Resources.__struct_fields__, *more
    for entry in report.compilation_statistics:
        cells = _run_cells(entry)
        for each in (entry.profile and entry.profile.kernels) or ():
            compiled = (each.cpu_ms, show_source(each.source) or None)
            cells.setdefault(each.name, {}).update(zip(_COMPILE_COLUMNS, compiled, strict=True))
        for kernel in entry.kernels or ():
            resources = msgspec.structs.astuple(kernel.resources or Resources())
            # A kernel has one time for all its variants, which only the first row gets.
            times = map(cells.pop(kernel.name, {}).get, more)
            yield entry.name, *(getattr(kernel, key) for key in own), *resources, *times


def buffer_records(report: Report) -> Iterator[Sequence[Cell]]:
    """A row for each buffer that is live at the peak of a module's device memory."""
    yield "module", "kind", "bytes", "kernel", *SourceLine.__struct_fields__
    for entry in report.compilation_statistics:
        for each in (entry.memory and entry.memory.live_buffers) or ():
            source = msgspec.structs.astuple(each.source or SourceLine(None, None, None))
            yield entry.name, each.kind, each.bytes, each.kernel, *source
