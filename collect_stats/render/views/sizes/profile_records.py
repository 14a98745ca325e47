"""A profile as CSV: columns to add to a module's row, or a row for each part of its time."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from collect_stats.model.profile import KernelTime, Profile, Stretch
from collect_stats.model.report import Report
from collect_stats.render.view import Cell

_PART_COLUMNS = (
    *("module", "kind", "name", "cpu_ms", "estimated", "target", "bytes", "dispatches"),
    *("path", "line", "operation", "node", "reproducer"),
)
SUMMARY_COLUMNS = (
    *("kernels_cpu_ms", "slowest_kernel", "slowest_kernel_cpu_ms", "slowest_kernel_estimated"),
    *("slowest_phase", "slowest_phase_cpu_ms"),
)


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
    """`top` cuts each module's kernels and passes, and one row then holds the rest."""
    yield _PART_COLUMNS
    for entry in report.compilation_statistics:
        if (profile := entry.profile) is None:
            continue
        for kind, parts in (
            ("total", [Stretch("total", profile.cpu_ms)]),
            ("kernel", _cut(profile.kernels or (), top)),
            ("outside", profile.outside_kernels),
            ("phase", profile.phases or ()),
            ("pass", _cut(profile.passes or (), top)),
        ):
            for part in parts:
                cells = asdict(part) | {"module": entry.name, "kind": kind}
                if isinstance(part, KernelTime) and part.source:
                    cells |= asdict(part.source)
                yield [cells.get(column) for column in _PART_COLUMNS]


def _cut(parts: Sequence[KernelTime | Stretch], top: int | None) -> list[KernelTime | Stretch]:
    ranked = sorted(parts, key=lambda each: -each.cpu_ms)
    if top and (rest := ranked[top:]):
        time, estimated = sum(each.cpu_ms for each in rest), any(each.estimated for each in rest)
        ranked[top:] = [Stretch(f"[{len(rest):,} more]", time, estimated)]
    return ranked
