"""A report for Bencher's JSON adapter. Broken modules are left out."""

from collect_stats.model.metrics import Samples, median, samples_of
from collect_stats.model.outcomes import is_broken
from collect_stats.render.formats import Style
from collect_stats.render.formats.data import as_json
from collect_stats.render.views.sizes.report import ReportView


def write(view: ReportView, style: Style) -> bytes:
    return as_json(
        {
            entry.name: {key: _measure(samples) for key, samples in samples_of(entry).items()}
            for entry in view.report.compilation_statistics
            if not is_broken(entry.execution)
        }
    )


def _measure(samples: Samples) -> dict[str, float]:
    bounds = {"lower_value": min(samples), "upper_value": max(samples)} if samples[1:] else {}
    return {"value": median(samples), **bounds}
