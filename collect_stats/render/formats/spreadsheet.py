"""A view as CSV, in which names stay text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence

from collect_stats.render.formats import ROWS_IN_A_PIECE, Style
from collect_stats.render.printable import printable
from collect_stats.render.view import Cell, View

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SUSPECT_START = re.compile(",[ =+@-]")


def write(view: View, style: Style) -> Iterator[bytes]:
    records = iter(view.records())
    while batch := list(itertools.islice(records, ROWS_IN_A_PIECE)):
        yield (_joined_if_plain(batch) or _quoted(batch)).encode()


def _joined_if_plain(rows: list[Sequence[Cell]]) -> str | None:
    """What `_quoted` gives, but faster, if no cell needs quoting or escaping."""
    lines = [",".join(["" if cell is None else f"{cell}" for cell in row]) for row in rows]
    cells = ",".join(["", *lines])
    if cells.count(",") != sum(map(len, rows)) or not all(lines) or not cells.isprintable():
        return None
    if '"' in cells or _SUSPECT_START.search(cells):
        return None
    return "\n".join([*lines, ""])


def _quoted(rows: list[Sequence[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _inert(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    if cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + printable(cell)
    return printable(cell)
