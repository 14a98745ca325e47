"""A report for github-action-benchmark's `customSmallerIsBetter`. Broken modules are left out."""

from collect_stats.model.metrics import METRICS, values_of
from collect_stats.model.outcomes import is_broken
from collect_stats.render.formats import Style
from collect_stats.render.formats.data import as_json
from collect_stats.render.views.sizes.report import ReportView


def write(view: ReportView, style: Style) -> bytes:
    return as_json(
        [
            {"name": f"{entry.name} {key}", "unit": METRICS[key].unit, "value": value}
            for entry in view.report.compilation_statistics
            if not is_broken(entry.execution)
            for key, value in values_of(entry).items()
        ]
    )
