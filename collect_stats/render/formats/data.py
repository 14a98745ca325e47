"""A view as bytes, in any format."""

import csv
import io
import re

import msgspec

from collect_stats.render.printable import printable
from collect_stats.render.view import Cell, View

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_UNESCAPED_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def render(view: View, name: str, *, width: int = 100, colour: bool = False) -> bytes:
    if name == "json":
        return as_json(view.data())
    if name == "csv":
        return _as_csv(view)
    if name == "table":
        from collect_stats.render.formats.terminal import as_text

        return as_text(view.document(), width, colour).encode()
    if name == "markdown":
        from collect_stats.render.formats.markdown import as_markdown

        return as_markdown(view.document()).encode()
    if name == "html":
        from collect_stats.render.formats.html import as_html

        return as_html(*view.page()).encode()
    return as_json(view.dialect(name))


def as_json(data: object) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(data), indent=2) + b"\n"
    # JSON lets these control characters stand as they are, but terminals act on them.
    if b"\xc2" in text or b"\x7f" in text:
        return _UNESCAPED_CONTROLS.sub(lambda match: b"\\u%04x" % match[0][-1], text)
    return text


def _as_csv(view: View) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in view.records())
    return text.getvalue().encode()


def _inert(cell: Cell) -> Cell:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return "'" * is_formula + printable(cell)
