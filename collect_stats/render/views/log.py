"""A ninja log's commands, and the timeline of its build."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from collect_stats.model.log import BuildLog, Commands, Slice, Timeline
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller
from collect_stats.render.page import Page
from collect_stats.render.view import Cell, View
from collect_stats.render.views.log_page import page

_MOST_ROWS = 1000


class LogView(View):
    """`commands` are the ones to list, slowest first. With `summary`, the whole build instead."""

    kinds = ("timeline",)

    def __init__(
        self,
        log: BuildLog,
        commands: Commands,
        timeline: Timeline | None,
        devices: Mapping[str, str],
        *,
        summary: bool,
        top: int | None,
        notes: Sequence[str] = (),
    ) -> None:
        self._notes = notes
        self._log, self._commands, self.timeline = log, commands, timeline
        self._summary, self._top = timeline if summary else None, top or None
        self._top_is_given, self._devices = top is not None, devices

    def data(self) -> object:
        data = {
            "schema_version": 1,
            "log_version": self._log.version,
            "commands": iter(self._commands[: self._top]),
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
            outputs = ";".join(c.outputs)
            label = outputs if len(c.outputs) == 1 else c.label
            yield label, c.target, c.start_ms, c.end_ms, c.duration_ms, outputs

    def _in_scope(self, document: Document) -> Document:
        headline = document.headline
        if self._log.only_last_build:
            headline = f"Last build: {headline}"
        notes = [*document.notes, *self._notes]
        return document._replace(headline=headline, notes=notes)

    def document(self, full_names: bool) -> Document:
        return self._in_scope(self._document(full_names))

    def _document(self, full_names: bool) -> Document:
        if self._summary:
            top = self._top if self._top_is_given else 10
            return _summary_document(self._summary, top, full_names, self._devices)
        commands = self._commands
        listed = commands[: self._top if self._top_is_given else _MOST_ROWS]
        label = labeller((command.label for command in listed), full_names, self._devices)
        total = commands.summed_ms()

        def row(name: str, time: int | None) -> TableRow:
            share = "-" if time is None or total is None else show_share(time, total)
            return TableRow(name, [show(time, "ms"), share])

        rows = [row(label(command.label), command.duration_ms) for command in listed]
        if rest := commands[len(rows) :]:
            rows.append(row(f"[{len(rest):,} more]", rest.summed_ms()))
        only_modules = commands.are_all_modules()
        headline = plural(len(commands), "module" if only_modules else "command")
        if commands and total is not None:
            headline += f", {show(total, 'ms')} in all"
        notes = []
        if others := len(self._log.commands) - len(commands):
            scope = "build" if self._log.only_last_build else "log"
            notes.append(f"--all lists the {scope}'s {plural(others, 'other command')} too.")
        subject = "module" if only_modules else "output"
        return Document(
            headline, notes, [Table("", subject, [Column("time"), Column("share")], rows)]
        )

    def page(self) -> Page:
        assert self.timeline
        document = self._in_scope(_summary_document(self.timeline, 0, True, self._devices))
        top = (self._top or 0) if self._top_is_given else None
        return page(document, self.timeline, self._devices, top, by_weight=bool(self._summary))


def _summary_document(
    timeline: Timeline, top: int | None, full_names: bool, devices: Mapping[str, str]
) -> Document:
    count = plural(len(timeline.slices), "command")
    summed = f"{show(timeline.summed_ms, 'ms')} summed"
    headline, notes = f"{count}, {summed}" if timeline.summed_ms is not None else count, []
    if timeline.sound:
        wall = show(timeline.wall_ms, "ms")
        headline += f", {wall} wall time, parallelism {timeline.parallelism or '-'}"
    else:
        notes.append(f"Wall time, parallelism and weighted time are unknown: {timeline.reason}.")

    def times(duration: int | None, weighted: int | None) -> list[str]:
        if timeline.sound:
            return [show(duration, "ms"), show(weighted, "ms")]
        return [show(duration, "ms")]

    columns, footnote = [Column("time")], ""
    if timeline.sound:
        columns.append(Column("weighted"))
        footnote = "Weighted time shares each moment among the commands that ran in it."
    kinds = [
        TableRow(name, [f"{share.commands:,}", *times(share.summed_ms, share.weighted_ms)])
        for name, share in (("modules", timeline.modules), ("everything else", timeline.other))
    ]
    listed = timeline.slices[:top]
    label = labeller((each.name for each in listed), full_names, devices)
    costliest = [
        TableRow(
            label(each.name),
            [*times(each.duration_ms, each.weighted_ms), "module" if each.module else ""],
        )
        for each in listed
    ]
    tables = [
        Table("", "kind", [Column("commands"), *columns], kinds, footnote=footnote),
        Table(
            "Costliest commands", "output", [*columns, Column("kind", "text", spare=1)], costliest
        ),
    ]
    return Document(headline, notes, tables)
