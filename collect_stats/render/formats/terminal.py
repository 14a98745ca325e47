"""A document as text for a terminal.

A name that is too long for its column gets lines of its own above its numbers. It is never
shortened, since module and kernel names often differ only in the middle.
"""

import unicodedata
from collections.abc import Iterator

from collect_stats.render.printable import printable
from collect_stats.render.view import Document, Table, Tone

_STYLES: dict[Tone, str] = {"bad": "31", "good": "32", "unsure": "33", "strong": "1"}
_GAP = "  "
_NARROWEST_NAME = 12


def as_text(document: Document, width: int, colour: bool) -> str:
    lines: list[tuple[str, Tone | None]] = [
        (line, document.tone) for line in _wrapped(document.headline, width)
    ]
    lines += [(line, None) for note in document.notes for line in _wrapped(note, width)]
    for table in document.tables:
        lines.append(("", None))
        lines += _table_lines(table, width)
    return "".join(
        f"\x1b[{_STYLES[tone]}m{text}\x1b[0m\n" if colour and tone else f"{text}\n"
        for text, tone in lines
    )


def _table_lines(table: Table, width: int) -> Iterator[tuple[str, Tone | None]]:
    rows = [
        [_GAP * line.depth + printable(line.cells[0]), *map(printable, line.cells[1:])]
        for line in table.lines
    ]
    titles, flush_right = table.titles, table.flush_right
    widths = [
        max(_width(row[column]) for row in (titles, *rows) if column < len(row))
        for column in range(len(titles))
    ]
    room = max(width - sum(widths[1:]) - len(_GAP) * (len(widths) - 1), _NARROWEST_NAME)
    names = (_width(row[0]) for row in rows if len(row) > 1)
    widths[0] = max([len(titles[0]), *(name for name in names if name <= room)])

    def joined(cells: list[str]) -> str:
        padded = []
        for cell, column_width, right in zip(cells, widths, flush_right, strict=False):
            padding = " " * (column_width - _width(cell))
            padded.append(padding + cell if right else cell + padding)
        return _GAP.join(padded).rstrip()

    yield from ((text, "strong") for text in _wrapped(table.title, width))
    yield joined(titles), None
    yield joined(["-" * column_width for column_width in widths]), None
    for line, row in zip(table.lines, rows, strict=True):
        indent = _GAP * line.depth
        if _width(row[0]) > widths[0]:
            *above, last = _wrapped(line.cells[0], width, indent) or [""]
            is_beside = len(row) > 1 and _width(last) <= widths[0]
            yield from ((text, line.tone) for text in (above if is_beside else [*above, last]))
            row[0] = last if is_beside else ""
        if text := joined(row):
            yield text, line.tone
        for detail in line.details:
            yield from ((text, None) for text in _wrapped(detail, width, indent + 2 * _GAP))
    yield from ((text, None) for text in _wrapped(table.footnote, width))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Breaks at a space where there is one, and anywhere else where there is none."""
    text, lines = printable(text), []
    room = max(width - len(indent), _NARROWEST_NAME)
    while text:
        end = min(len(text), room)
        while _width(text[:end]) > room:
            end -= 1
        if end < len(text) and (space := text.rfind(" ", 1, end + 1)) > 0:
            end = space
        lines.append(indent + text[:end])
        text = text[end:].lstrip(" ")
    return lines
