"""A view as CSV, in which names stay text."""

import csv
import io
import itertools
from collections.abc import Iterator

from collect_stats.render.formats import ROWS_IN_A_PIECE, Style
from collect_stats.render.printable import printable
from collect_stats.render.view import View

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write(view: View, style: Style) -> Iterator[bytes]:
    records = iter(view.records())
    while batch := list(itertools.islice(records, ROWS_IN_A_PIECE)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in batch
        )
        yield text.getvalue().encode()


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + printable(cell)
    return printable(cell)
