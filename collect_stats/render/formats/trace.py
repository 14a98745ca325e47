"""A build's timeline in the trace format that Perfetto opens."""

from collections.abc import Iterator

from collect_stats.model.log import Timeline
from collect_stats.render.formats import Style
from collect_stats.render.formats.data import as_json
from collect_stats.render.views.log import LogView

_TRACE_PROCESS = 1


def write(view: LogView, style: Style) -> bytes:
    assert view.timeline
    return as_json({"displayTimeUnit": "ms", "traceEvents": list(_trace_events(view.timeline))})


def _trace_events(timeline: Timeline) -> Iterator[dict[str, object]]:
    """Where the log has no one clock, the durations are laid end to end and named as such."""
    title = "ninja" if timeline.sound else f"durations only, not a timeline: {timeline.reason}"
    yield {"name": "process_name", "ph": "M", "pid": _TRACE_PROCESS, "args": {"name": title}}
    laid = 0
    for each in sorted(timeline.slices, key=lambda each: each.start_ms or 0):
        if each.duration_ms is not None:
            yield {
                "name": each.name,
                "cat": "module" if each.module else "other",
                "ph": "X",
                "ts": 1000 * (laid if each.start_ms is None else each.start_ms),
                "dur": 1000 * each.duration_ms,
                "pid": _TRACE_PROCESS,
                "tid": (each.lane or 0) + 1,
                "args": {"weighted_ms": each.weighted_ms},
            }
            laid += each.duration_ms
