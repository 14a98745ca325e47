"""A result as the HTML page shows it, where a row such as `[22 more]` can be opened."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from collect_stats.render.document import Document, Table, TableRow

_ROWS_UNFOLDED = 20
# A row, and then all the rows below it in the tree.
_Branch = Sequence[TableRow]


class Page(NamedTuple):
    """A document and its `charts`, which has data for each kind that `controls.js` lists.

    The first `leading` of the filled tables hold the answer, and stand above the charts.
    `full_names` are those of the modules, by their labels. The filter finds a text by its
    `aliases` too. The tables whose titles are in `closed` repeat a chart or another table.
    """

    document: Document
    charts: Mapping[str, object] = {}
    leading: int = 0
    full_names: Mapping[str, str] = {}
    aliases: Mapping[str, str] = {}
    closed: Collection[str] = ()


def by_label(names: Iterable[str], label: Callable[[str], str]) -> dict[str, str]:
    """Each name by its label, where the two differ."""
    return {label(name): name for name in names if label(name) != name}


def count_of_alarms(document: Document) -> int:
    """How many of its first tables say that something is wrong."""
    alarms = (table.is_alarm for table in document.filled_tables)
    return len(list(itertools.takewhile(bool, alarms)))


def with_folds(short: Document, whole: Document) -> Document:
    """`whole`, folded as in `short`, where one row stands for the rest of each list."""
    pairs = zip(short.tables, whole.tables, strict=True)
    return whole._replace(tables=[table_with_folds(*pair) for pair in pairs])


def table_with_folds(short: Table, whole: Table) -> Table:
    return whole._replace(rows=_merged(short.rows, whole.rows))


def folded_after(rows: Sequence[TableRow], count: int) -> list[TableRow]:
    """Folds the rows after the first `count` into one, for a flat list whose rest has no sum."""
    if len(rows) <= count + 1:
        return list(rows)
    return [*rows[:count], TableRow(f"[{len(rows) - count:,} more]", folded=rows[count:])]


def shortened(table: Table) -> Table:
    """A long flat table with its rest folded, so that what follows it is in reach. Totals stay."""
    if any(row.depth or row.folded for row in table.rows):
        return table
    body = list(itertools.takewhile(lambda row: row.tone != "strong", table.rows))
    return table._replace(rows=[*folded_after(body, _ROWS_UNFOLDED), *table.rows[len(body) :]])


def _merged(short: Sequence[TableRow], whole: Sequence[TableRow]) -> list[TableRow]:
    few, every = _branches(short), _branches(whole)
    if not few or len(few) > len(every):
        return list(whole)
    rows: list[TableRow] = []
    rest_count, done = len(every) - len(few) + 1, 0
    for head, *below in few:
        own, *own_below = every[done]
        if head.name == own.name:
            rows += [own, *_merged(below, own_below)]
            done += 1
        else:
            rest = every[done : done + rest_count]
            rows.append(head._replace(folded=[row for branch in rest for row in branch]))
            done, rest_count = done + rest_count, 1
    return [*rows, *(row for branch in every[done:] for row in branch)]


def _branches(rows: Sequence[TableRow]) -> list[_Branch]:
    starts = [place for place, row in enumerate(rows) if row.depth <= rows[0].depth]
    return [rows[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
