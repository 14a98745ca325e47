"""The page of a ninja log: its timeline, and its commands."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.model.log import Slice, Timeline
from collect_stats.model.quantities import show
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller
from collect_stats.render.page import Page, by_label, folded_after

_MOST_SLICES_DRAWN = 10_000
# Without `--top`: how many rows a table has, and how many of them are in sight.
_MOST_ROWS, _ROWS_UNFOLDED = 1000, 25


def page(
    summary: Document,
    timeline: Timeline,
    devices: Mapping[str, str],
    top: int | None,
    *,
    by_weight: bool,
) -> Page:
    """A log's page, around a `summary` that lists no commands. A `top` of 0 lists them all."""
    slowest = sorted(timeline.slices, key=lambda each: -(each.duration_ms or 0))
    names = [each.name for each in slowest if each.module]
    label = labeller(names, False, devices)
    # Modules have a table of their own, so that it lists what `ninja-log --top` prints.
    lists: dict[str, Sequence[Slice]] = {
        "Slowest modules": [each for each in slowest if each.module],
        "Slowest other commands": [each for each in slowest if not each.module],
    }
    if by_weight and timeline.sound:
        lists = {"Costliest commands, by weighted time": timeline.slices, **lists}
    tables = [*summary.filled_tables, *_tables(lists, timeline.sound, top, label)]

    timed = [each for each in slowest if each.duration_ms is not None]
    drawn = [replace(each, name=label(each.name)) for each in timed[:_MOST_SLICES_DRAWN]]
    chart = {"sound": timeline.sound, "slices": drawn, "count": len(timed)}
    charts = {"timeline": chart} if timed else {}
    return Page(summary._replace(tables=tables), charts, 0, by_label(names, label))


def _tables(
    lists: Mapping[str, Sequence[Slice]], sound: bool, top: int | None, label: Callable[[str], str]
) -> Iterator[Table]:
    columns = [Column("time"), Column("weighted")] if sound else [Column("time")]
    for title, slices in lists.items():
        rows = [
            TableRow(label(each.name), [show(each.duration_ms, "ms"), show(each.weighted_ms, "ms")])
            for each in slices[: _MOST_ROWS if top is None else top or None]
        ]
        footnote = ""
        if len(rows) < len(slices):
            footnote = f"These are the first {len(rows):,} of {len(slices):,}; --top 0 lists all."
        if top is None:
            rows = folded_after(rows, _ROWS_UNFOLDED)
        yield Table(title, "output", columns, rows, footnote=footnote)
