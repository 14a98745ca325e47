"""A build's timeline, or a profile's, in the trace format that Perfetto opens."""

from collections.abc import Collection, Iterator

from collect_stats.errors import UsageError
from collect_stats.model.log import Timeline
from collect_stats.model.profile import Profile
from collect_stats.model.report import Report
from collect_stats.render.formats import Style
from collect_stats.render.formats.data import as_json
from collect_stats.render.view import View
from collect_stats.render.views.log import LogView
from collect_stats.render.views.sizes.report import ReportView

_TRACE_PROCESS = 1


def write(view: View, style: Style) -> bytes:
    if isinstance(view, LogView):
        events = list(_build_events(view.timeline, view.critical))
    elif isinstance(view, ReportView) and (view.report.has_profiles or view.report.problems):
        events = list(_report_events(view.report))
    else:
        raise UsageError("a trace shows a ninja log or the report of `profile`; this is neither")
    return as_json({"displayTimeUnit": "ms", "traceEvents": events})


def _report_events(report: Report) -> Iterator[dict[str, object]]:
    """The profiles' events. Each module is a process, with its own CPU clock."""
    for process, entry in enumerate(report.compilation_statistics, _TRACE_PROCESS):
        if entry.profile:
            yield {"name": "process_name", "ph": "M", "pid": process, "args": {"name": entry.name}}
            for event in _profile_events(entry.profile):
                yield event | {"ph": "X", "pid": process, "tid": 1}


def _profile_events(profile: Profile) -> Iterator[dict[str, object]]:
    """One profile's events. A span precedes those inside it, so that a viewer nests them."""
    facts = {
        kernel.name: {
            "total_cpu_ms": kernel.cpu_ms,
            "estimated": kernel.estimated,
            "bytes": kernel.bytes,
            "source": kernel.source,
        }
        for kernel in profile.kernels or ()
    }
    end = max([profile.cpu_ms, *(span.start_ms + span.cpu_ms for span in profile.spans)])
    notes = {"notes": profile.notes}
    yield {"name": "compile", "cat": "compile", "ts": 0, "dur": 1000 * end, "args": notes}
    for span in sorted(profile.spans, key=lambda span: (span.start_ms, -span.cpu_ms)):
        yield {
            "name": span.name,
            "cat": span.kind,
            "ts": 1000 * span.start_ms,
            "dur": 1000 * span.cpu_ms,
            "args": facts.get(span.name, {}),
        }


def _build_events(timeline: Timeline, critical: Collection[str]) -> Iterator[dict[str, object]]:
    """A build's events. Without one clock, durations are laid end to end and named as such.

    The `critical` commands have the first thread to themselves.
    """
    title = "ninja" if timeline.sound else f"durations only, not a timeline: {timeline.reason}"
    yield {"name": "process_name", "ph": "M", "pid": _TRACE_PROCESS, "args": {"name": title}}
    if critical:
        thread = {"pid": _TRACE_PROCESS, "tid": 1, "args": {"name": "critical path"}}
        yield {"name": "thread_name", "ph": "M"} | thread
    laid = 0
    for each in sorted(timeline.slices, key=lambda each: each.start_ms or 0):
        if each.duration_ms is None:
            continue
        facts: dict[str, object] = {"weighted_ms": each.weighted_ms}
        lane = each.lane or 0
        if critical:
            facts["critical_path"] = each.name in critical
            lane = 0 if each.name in critical else lane or 1
        yield {
            "name": each.name,
            "cat": "module" if each.module else "other",
            "ph": "X",
            "ts": 1000 * (laid if each.start_ms is None else each.start_ms),
            "dur": 1000 * each.duration_ms,
            "pid": _TRACE_PROCESS,
            "tid": lane + 1,
            "args": facts,
        }
        laid += each.duration_ms
