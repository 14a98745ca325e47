"""A ninja log's commands, and the timeline of its build."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import asdict, replace

from collect_stats.model.log import Commands, CriticalPath, LoggedCommand, Share, Slice, Timeline
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.model.report import Problem
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller
from collect_stats.render.page import Page, by_label, folded_after
from collect_stats.render.view import Cell, Records, View, records_of, without_null
from collect_stats.render.views.critical_path import with_critical_path

# Without `--top`: how many rows a table has, and how many of them are in sight on a page.
_MOST_ROWS, _ROWS_UNFOLDED = 1000, 25
_MOST_SLICES_DRAWN = 10_000


class LogListing(msgspec.Struct, frozen=True, kw_only=True):
    """The JSON of `ninja-log`. Early releases wrote none of the keys from `count` on."""

    schema_version: int = 1
    log_version: int
    commands: tuple[LoggedCommand, ...] = ()  # Filled only from saved JSON.
    summary: Timeline | None = None
    # These three are about all the commands that would be listed without `--top`.
    count: int | None = None
    summed_ms: int | None = None
    only_modules: bool = False
    other_commands: int = 0
    last_build: bool = False
    notes: tuple[str, ...] = ()
    devices: dict[str, str] = {}  # What a module was compiled for, by output.
    # Under `--critical-path`, there is either that or a problem.
    critical_chain: CriticalPath | None = None
    problems: tuple[Problem, ...] = ()


class LogView(View):
    """Shows a log's `commands`, slowest first, or the whole build if the listing has a summary."""

    kinds = ("timeline",)

    def __init__(
        self,
        listing: LogListing,
        commands: Commands | Sequence[LoggedCommand],
        top: int | None,
        timeline: Timeline | Callable[[], Timeline] | None = None,
    ) -> None:
        if listing.count is None:
            listing = replace(
                listing,
                count=len(commands),
                summed_ms=_summed(listing.commands),
                only_modules=all(command.modules for command in commands),
            )
        self.listing, self._timeline = listing, timeline or listing.summary
        self._summary, self._devices = listing.summary, listing.devices
        self._chain = listing.critical_chain
        self.critical = set(self._chain.outputs if self._chain else ())
        self._top, self._top_is_given = top or None, top is not None
        self.listed = commands[:top] if top else commands

    @functools.cached_property
    def timeline(self) -> Timeline:
        if callable(self._timeline):
            return self._timeline()
        return self._timeline or _durations_only(list(self.listed))

    def data(self) -> object:
        data = without_null(self.listing, "summary") | {"commands": iter(self.listed)}
        if summary := self._summary:
            data["summary"] = replace(summary, slices=summary.slices[: self._top])
        if self._chain or self.listing.problems:
            data["critical_path"] = self._chain.outputs if self._chain else None
        else:
            del data["critical_chain"], data["problems"]
        return data

    def records(self) -> Records:
        tables = self.tables()
        return tables.get("critical_path") or tables.get("timeline") or tables["commands"]

    def tables(self) -> dict[str, Records]:
        tables = {"modules": self._modules(), "commands": _command_records(self.listed)}
        if self._chain or self.listing.problems:
            tables["critical_path"] = _command_records(self._chain.commands if self._chain else ())
        if self._summary:
            tables["timeline"] = records_of(Slice, self._summary.slices[: self._top])
        return tables

    def _modules(self) -> Records:
        yield "name", "compilation_time_ms"
        yield from ((each.label, each.duration_ms) for each in self.listed if each.modules)

    def _in_scope(self, document: Document) -> Document:
        scope = "Last build: " if self.listing.last_build else ""
        unknown = [
            f"The critical path is unknown: {each.path}: {each.message}."
            for each in self.listing.problems
        ]
        notes = [*unknown, *document.notes, *self.listing.notes]
        return document._replace(headline=scope + document.headline, notes=notes)

    def _with_chain(self, summary: Document, label: Callable[[str], str]) -> Document:
        if not self._chain:
            return summary
        top = self._top if self._top_is_given else _MOST_ROWS
        return with_critical_path(summary, self._chain, self.timeline.wall_ms, top, label)

    def document(self, full_names: bool) -> Document:
        if self._summary:
            top = self._top if self._top_is_given else 10
            names = [each.name for each in self._summary.slices[:top]]
            names += self._chain.outputs if self._chain else ()
            label = labeller(names, full_names, self._devices)
            summary = _summary_document(self._summary, top, label)
            return self._in_scope(self._with_chain(summary, label))
        listed = list(self.listed if self._top_is_given else self.listed[:_MOST_ROWS])
        label = labeller((command.label for command in listed), full_names, self._devices)
        count, total = self.listing.count or 0, self.listing.summed_ms

        def row(name: str, time: int | None) -> TableRow:
            share = "-" if time is None or total is None else show_share(time, total)
            return TableRow(name, [show(time, "ms"), share])

        rows = [row(label(command.label), command.duration_ms) for command in listed]
        if count > len(rows):
            rest = None if total is None else total - (_summed(listed) or 0)
            rows.append(row(f"[{count - len(rows):,} more]", rest))
        only_modules = self.listing.only_modules
        headline = plural(count, "module" if only_modules else "command")
        if count and total is not None:
            headline += f", {show(total, 'ms')} in all"
        notes = []
        if others := self.listing.other_commands:
            scope = "build" if self.listing.last_build else "log"
            notes.append(f"--all lists the {scope}'s {plural(others, 'other command')} too.")
        subject = "module" if only_modules else "output"
        table = Table("", subject, [Column("time"), Column("share")], rows)
        return self._in_scope(Document(headline, notes, [table]))

    def page(self) -> Page:
        timeline = self.timeline
        slowest = sorted(timeline.slices, key=lambda each: -(each.duration_ms or 0))
        names = [each.name for each in slowest if each.module]
        label = labeller([*names, *sorted(self.critical)], False, self._devices)
        summary = self._in_scope(self._with_chain(_summary_document(timeline, 0, label), label))
        # Modules have a table of their own, so that it lists what `ninja-log --top` prints.
        lists: dict[str, Sequence[Slice]] = {
            "Slowest modules": [each for each in slowest if each.module],
            "Slowest other commands": [each for each in slowest if not each.module],
        }
        if self._summary and timeline.sound:
            lists = {"Costliest commands, by weighted time": timeline.slices, **lists}
        tables = [
            *summary.filled_tables,
            *(self._page_table(*each, label) for each in lists.items()),
        ]
        timed = [each for each in slowest if each.duration_ms is not None]
        drawn = [
            {**asdict(each), "name": label(each.name), "critical": each.name in self.critical}
            for rank, each in enumerate(timed)
            if rank < _MOST_SLICES_DRAWN or each.name in self.critical
        ]
        chart = {"sound": timeline.sound, "slices": drawn, "count": len(timed)}
        charts = {"timeline": chart} if timed else {}
        return Page(summary._replace(tables=tables), charts, 0, by_label(names, label))

    def _page_table(
        self, title: str, slices: Sequence[Slice], label: Callable[[str], str]
    ) -> Table:
        rows = [
            TableRow(label(each.name), _times(self.timeline, each.duration_ms, each.weighted_ms))
            for each in slices[: self._top if self._top_is_given else _MOST_ROWS]
        ]
        footnote = ""
        if len(rows) < len(slices):
            footnote = f"These are the first {len(rows):,} of {len(slices):,}; --top 0 lists all."
        if not self._top_is_given:
            rows = folded_after(rows, _ROWS_UNFOLDED)
        return Table(title, "output", _time_columns(self.timeline), rows, footnote=footnote)


def _command_records(commands: Iterable[LoggedCommand]) -> Iterator[Sequence[Cell]]:
    yield ("output", "target", "start_ms", "end_ms", "duration_ms", "outputs")
    for c in commands:
        outputs = ";".join(c.outputs)
        label = outputs if len(c.outputs) == 1 else c.label
        yield label, c.target, c.start_ms, c.end_ms, c.duration_ms, outputs


def _time_columns(timeline: Timeline) -> list[Column]:
    return [Column("time"), Column("weighted")] if timeline.sound else [Column("time")]


def _times(timeline: Timeline, duration: int | None, weighted: int | None) -> list[str]:
    return (
        [show(duration, "ms"), show(weighted, "ms")] if timeline.sound else [show(duration, "ms")]
    )


def _summed(commands: Sequence[LoggedCommand]) -> int | None:
    durations = [command.duration_ms for command in commands]
    return None if None in durations else sum(filter(None, durations))


def _durations_only(commands: Sequence[LoggedCommand]) -> Timeline:
    """What JSON without a summary tells of the build: its listed commands, on no clock."""
    modules, other = ([c for c in commands if bool(c.modules) == kind] for kind in (True, False))
    slices = (Slice(c.label, bool(c.modules), c.duration_ms, None, None, None) for c in commands)
    return Timeline(
        sound=False,
        reason="the JSON was saved without --summary, and has only the listed commands",
        wall_ms=None,
        summed_ms=_summed(commands),
        parallelism=None,
        modules=Share(len(modules), _summed(modules), None),
        other=Share(len(other), _summed(other), None),
        slices=tuple(slices),
    )


def _summary_document(timeline: Timeline, top: int | None, label: Callable[[str], str]) -> Document:
    count = plural(timeline.modules.commands + timeline.other.commands, "command")
    summed = f"{show(timeline.summed_ms, 'ms')} summed"
    headline, notes = f"{count}, {summed}" if timeline.summed_ms is not None else count, []
    columns, footnote = _time_columns(timeline), ""
    if timeline.sound:
        wall = show(timeline.wall_ms, "ms")
        headline += f", {wall} wall time, parallelism {timeline.parallelism or '-'}"
        footnote = "Weighted time shares each moment among the commands that ran in it."
    else:
        notes.append(f"Wall time, parallelism and weighted time are unknown: {timeline.reason}.")

    kinds = [
        TableRow(
            name, [f"{share.commands:,}", *_times(timeline, share.summed_ms, share.weighted_ms)]
        )
        for name, share in (("modules", timeline.modules), ("everything else", timeline.other))
    ]
    costliest = [
        TableRow(
            label(each.name),
            [
                *_times(timeline, each.duration_ms, each.weighted_ms),
                "module" if each.module else "",
            ],
        )
        for each in timeline.slices[:top]
    ]
    tables = [
        Table("", "kind", [Column("commands"), *columns], kinds, footnote=footnote),
        Table(
            "Costliest commands", "output", [*columns, Column("kind", "text", spare=1)], costliest
        ),
    ]
    return Document(headline, notes, tables)
