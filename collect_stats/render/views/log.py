"""A ninja log's commands, and the timeline of its build."""

from collections.abc import Iterator, Sequence

import msgspec

from collect_stats.model.log import BuildLog, Command, Slice, Timeline
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.render.view import Cell, Document, Line, Table, View

_TRACE_PROCESS = 1
_MOST_SLICES_DRAWN = 10_000
_MOST_ROWS_ON_A_PAGE = 1000


class LogView(View):
    """`commands` are the ones to list, slowest first. With `summary`, the whole build instead."""

    def __init__(
        self,
        log: BuildLog,
        commands: Sequence[Command],
        timeline: Timeline | None,
        *,
        summary: bool,
        top: int | None,
    ) -> None:
        self._log, self._commands, self._timeline = log, commands, timeline
        self._summary, self._top = timeline if summary else None, top or None

    def data(self) -> object:
        data = {
            "schema_version": 1,
            "log_version": self._log.version,
            "commands": self._commands[: self._top],
        }
        if summary := self._summary:
            data["summary"] = msgspec.structs.replace(summary, slices=summary.slices[: self._top])
        return data

    def records(self) -> Iterator[Sequence[Cell]]:
        if self._summary:
            yield Slice.__struct_fields__
            yield from map(msgspec.structs.astuple, self._summary.slices[: self._top])
            return
        yield ("output", "target", "start_ms", "end_ms", "duration_ms", "outputs")
        for c in self._commands[: self._top]:
            yield c.label, c.target, c.start_ms, c.end_ms, c.duration_ms, ";".join(c.outputs)

    def document(self) -> Document:
        if self._summary:
            return _summary_document(self._summary, self._top or 10)
        commands = self._commands
        total = sum(command.duration_ms or 0 for command in commands)

        def line(name: str, group: Sequence[Command]) -> Line:
            if any(command.duration_ms is None for command in group):
                return Line([name, "-", "-"])
            time = sum(command.duration_ms or 0 for command in group)
            return Line([name, show(time, "ms"), show_share(time, total)])

        lines = [line(command.label, [command]) for command in commands[: self._top]]
        if rest := commands[len(lines) :]:
            lines.append(line(f"[{len(rest):,} more]", rest))
        lines.append(line("total", commands)._replace(tone="strong"))
        headline = f"{len(commands):,} of {plural(len(self._log.commands), 'command')}"
        table = Table("", ["output", ">time", ">share"], lines)
        return Document(f"{headline} in a v{self._log.version} log", [], [table] * bool(commands))

    def page(self) -> tuple[Document, dict[str, object]]:
        assert self._timeline
        top = min(self._top or _MOST_ROWS_ON_A_PAGE, _MOST_ROWS_ON_A_PAGE)
        slices = self._timeline.slices
        chart = {
            "sound": self._timeline.sound,
            "slices": slices[:_MOST_SLICES_DRAWN],
            "count": len(slices),
        }
        timed = any(each.duration_ms is not None for each in slices)
        return _summary_document(self._timeline, top), {"timeline": chart} if timed else {}

    def dialect(self, name: str) -> object:
        assert self._timeline
        return {"displayTimeUnit": "ms", "traceEvents": list(_trace_events(self._timeline))}


def _summary_document(timeline: Timeline, top: int) -> Document:
    count = plural(len(timeline.slices), "command")
    summed = f"{show(timeline.summed_ms, 'ms')} summed"
    headline, notes = f"{count}, {summed}" if timeline.summed_ms is not None else count, []
    if timeline.sound:
        wall = show(timeline.wall_ms, "ms")
        headline += f", {wall} wall time, parallelism {timeline.parallelism or '-'}"
    else:
        notes.append(
            f"Wall time, parallelism and weighted time are unknown: {timeline.reason}. "
            "The log of one clean build gives them."
        )

    def times(duration: int | None, weighted: int | None) -> list[str]:
        return [show(duration, "ms"), *[show(weighted, "ms")] * timeline.sound]

    columns = [">time", *[">weighted"] * timeline.sound]
    kinds = [
        Line([name, f"{share.commands:,}", *times(share.summed_ms, share.weighted_ms)])
        for name, share in (("modules", timeline.modules), ("everything else", timeline.other))
    ]
    costliest = [
        Line([each.name, "module" * each.module, *times(each.duration_ms, each.weighted_ms)])
        for each in timeline.slices[:top]
    ]
    footnote = "Weighted time shares each moment among the commands that ran in it."
    return Document(
        headline,
        notes,
        [
            Table("", ["kind", ">commands", *columns], kinds, footnote=footnote * timeline.sound),
            *[Table("Costliest commands", ["output", "kind", *columns], costliest)]
            * bool(costliest),
        ],
    )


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
