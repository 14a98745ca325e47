"""A document as text for a terminal. Numbers come first, so a long name disturbs no column."""

import re
from collections.abc import Iterator, Sequence

import click
import wcwidth

from collect_stats.render.document import Document, Table, Tone
from collect_stats.render.formats import Style
from collect_stats.render.formats.aligned import WIDEST_ALIGNED, aligned_lines
from collect_stats.render.formats.shortening import clipped, shared_start, shortened, width_of
from collect_stats.render.printable import printable
from collect_stats.render.view import View

_COLOURS: dict[Tone, str] = {"bad": "red", "good": "green", "unsure": "yellow"}
_SPACING = "  "
_SHARED_MARK = "*"
_NARROWEST_NAME = 12
_WIDEST_NAME_COLUMN = 24  # At 80 columns.
# Spare columns go before names get less room than this, or with remarks, less than that.
_AMPLE_ROOM, _AMPLE_ROOM_WITH_REMARKS = 36, 56
# What is pasted must stay on one line: a quoted flag, a command, or a flag and its value.
_UNBREAKABLE = re.compile(r"""(?<!\S)(?:'-[^']*'|`[^`]*`|--[\w-]+ (?:\d+|[A-Z]+\b)|-[-a-z]\S*)""")
_AMOUNT = re.compile(r"\d (?:[KMG]i|[m\N{MICRO SIGN}])?[Bs]\b")
_SPACE_THAT_BINDS = "\N{NO-BREAK SPACE}"  # `printable` has escaped any that a name held.

_StyledLine = tuple[str, Tone | None]


def write(view: View, style: Style) -> bytes:
    return as_text(view.document(style.full_names), style).encode()


def as_text(document: Document, style: Style) -> str:
    lines: list[_StyledLine] = [(text, document.tone) for text in _wrap(document.headline, style)]
    lines += [(text, None) for note in document.notes for text in _wrap(note, style)]
    for table in document.filled_tables:
        lines += [("", None), *_table_lines(table, style)]
    return "".join(_painted(text, tone if style.colour else None) + "\n" for text, tone in lines)


def _painted(text: str, tone: Tone | None) -> str:
    if tone is None:
        return text
    return click.style(text, bold=True) if tone == "strong" else click.style(text, _COLOURS[tone])


def _table_lines(table: Table, style: Style) -> Iterator[_StyledLine]:
    columns = _columns(table, style)
    wanted = 0 if style.full_names else _room_wanted(table)
    while (room := _room_for_names(columns, style)) < wanted and (
        spare := [index for index in columns if table.columns[index].spare]
    ):
        del columns[max(spare, key=lambda index: table.columns[index].spare)]
    subjects, key = _subjects(table, None if style.full_names else max(room, _NARROWEST_NAME))

    titles, *rows = zip(*columns.values(), [table.subject, *subjects], strict=True)
    aligns = ["right" if table.columns[index].holds == "number" else "left" for index in columns]
    head, rule, *body = aligned_lines(titles, rows, [*aligns, "left"], "simple")
    yield from ((text, "strong") for text in _wrap(table.title, style))
    yield from [(head, None), (rule, None)]
    for row, text in zip(table.rows, body, strict=True):
        yield text, row.tone
        for detail in row.details:
            yield from ((text, None) for text in _wrap(detail, style, 2 * _SPACING))
        if row.command:
            yield 2 * _SPACING + printable(row.command), None
    for note in (key, table.footnote):
        yield from ((text, None) for text in _wrap(note, style))


def _columns(table: Table, style: Style) -> dict[int, list[str]]:
    """Each column's title and cells, by its place in the table."""
    rows = [table.cells_of(row) for row in table.rows]
    columns = {}
    for index, column in enumerate(table.columns):
        cells = [printable(row[index]) for row in rows]
        if column.holds == "name" and not style.full_names:
            short = shortened(dict.fromkeys(cells, _WIDEST_NAME_COLUMN + (style.width - 80) // 4))
            cells = [short[cell] for cell in cells]
        columns[index] = [column.title, *cells]
    return columns


def _room_for_names(columns: dict[int, list[str]], style: Style) -> int:
    return style.width - sum(max(map(width_of, own)) + len(_SPACING) for own in columns.values())


def _room_wanted(table: Table) -> int:
    longest = max(
        width_of(_SPACING * row.depth + f"{row.name}{_SPACING}{row.remark}".rstrip())
        for row in table.rows
    )
    return min(longest, _AMPLE_ROOM_WITH_REMARKS if table.has_remarks else _AMPLE_ROOM)


def _subjects(table: Table, room: int | None) -> tuple[list[str], str]:
    """Each row's name and remark, and the key to what they share if that was left out."""
    indents = [_SPACING * row.depth for row in table.rows]
    names = [printable(row.name) or '""' for row in table.rows]
    remarks = [printable(row.remark) for row in table.rows]
    key = ""
    if room is not None:
        rooms = [max(room - len(indent), _NARROWEST_NAME) for indent in indents]
        names, remarks, key = _fitted(names, remarks, rooms)
    names = [indent + name for indent, name in zip(indents, names, strict=True)]

    # Remarks line up, as far as that leaves them room.
    pairs = list(zip(names, remarks, strict=True))
    widths = (width_of(name) for name, remark in pairs if remark)
    edge = max((width for width in widths if width <= WIDEST_ALIGNED), default=0)
    if room is not None:
        edge = min(edge, room - min(max(map(width_of, remarks)) + len(_SPACING), 2 * room // 5))
    subjects = [_with_remark(name, mark, edge, room) if mark else name for name, mark in pairs]
    return subjects, key


def _with_remark(name: str, remark: str, edge: int, room: int | None) -> str:
    if room is not None and width_of(name + _SPACING + remark) <= room:
        edge = min(edge, room - width_of(_SPACING + remark))
    name += " " * (edge - width_of(name)) + _SPACING
    return name + (remark if room is None else clipped(remark, room - width_of(name)))


def _fitted(
    names: Sequence[str], remarks: Sequence[str], rooms: Sequence[int]
) -> tuple[list[str], list[str], str]:
    """The names shortened to fit: first by what they share, and leaving room for remarks."""
    too_long = {
        name
        for name, remark, room in zip(names, remarks, rooms, strict=True)
        if width_of(f"{name}{_SPACING}{remark}".rstrip()) > room
    }
    if not too_long:
        return list(names), list(remarks), ""
    key, start = "", shared_start(too_long, set(names))
    if start and not any(name.startswith(_SHARED_MARK) for name in names):
        names = [_SHARED_MARK + n[len(start) :] if n.startswith(start) else n for n in names]
        remarks = [remark.replace(f" {start}", f" {_SHARED_MARK}") for remark in remarks]
        key = f"{_SHARED_MARK} stands for {start}"

    name_rooms: dict[str, int] = {}
    for name, remark, room in zip(names, remarks, rooms, strict=True):
        if remark:
            room -= min(width_of(_SPACING + remark), room // 3)
        name_rooms[name] = min(room, name_rooms.get(name, room))
    short = shortened(name_rooms)
    if any(name != text for name, text in short.items()):
        key = "; ".join(filter(None, [key, "--full-names shows names whole"]))
    return [short[name] for name in names], list(remarks), key


def _wrap(text: str, style: Style, indent: str = "") -> list[str]:
    """The text broken at spaces. A name too long for a line is shortened, a flag never."""
    text, room = printable(text), max(style.width - len(indent), _NARROWEST_NAME)
    if width_of(text) <= room:
        return [indent + text] if text else []
    for pattern in (_UNBREAKABLE, _AMOUNT):
        text = pattern.sub(lambda span: span[0].replace(" ", _SPACE_THAT_BINDS), text)
    words = text.split(" ")
    if not style.full_names:
        short = shortened({word: room for word in words if not _UNBREAKABLE.match(word)})
        words = [short.get(word, word) for word in words]
    lines = wcwidth.wrap(
        " ".join(words), room, break_long_words=False, break_on_hyphens=False, line_break="ascii"
    )
    return [indent + line.replace(_SPACE_THAT_BINDS, " ") for line in lines]
