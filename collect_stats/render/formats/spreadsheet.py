"""A view as CSV, in which names stay text."""

import csv
import io

from collect_stats.render.formats import Style
from collect_stats.render.printable import printable
from collect_stats.render.view import Cell, View

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write(view: View, style: Style) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in view.records())
    return text.getvalue().encode()


def _inert(cell: Cell) -> Cell:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    if cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + printable(cell)
    return printable(cell)
