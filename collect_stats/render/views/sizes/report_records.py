"""A report as CSV, with a row for each module."""

from collections.abc import Iterator, Sequence

import msgspec

from collect_stats.model.metrics import METRICS, values_of
from collect_stats.model.report import Entry, Report
from collect_stats.render.view import Cell
from collect_stats.render.views.sizes.profile_records import SUMMARY_COLUMNS, summary_cells

_TARGETS = (
    *("x86_64", "riscv64", "riscv32", "aarch64", "arm32", "wasm32"),
    *("vulkan", "cuda", "rocm", "metal", "vmvx", "webgpu"),
)
# Scripts count on the columns' places, so the metrics added since the first release come last.
_FIRST_METRICS = 21
_COLUMNS = (
    *("name", "model_name", "model_tags", "model_source", "target_arch", "compile_tags"),
    *("gen_config_id", "commit", "commit_time"),
    *list(METRICS)[:_FIRST_METRICS],
    *(f"dispatch_bytes_{target}" for target in (*_TARGETS, "other")),
    *("kernel_count", "container", "path", "cached", "compiler_version", "host"),
    *list(METRICS)[_FIRST_METRICS:],
)


def records(report: Report) -> Iterator[Sequence[Cell]]:
    columns = (*_COLUMNS, *SUMMARY_COLUMNS) if report.has_profiles else _COLUMNS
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
    if entry.profile:
        cells |= summary_cells(entry.profile)
    return cells
