"""A document as Markdown that fits in a GitHub comment, and in which names stay text."""

import itertools
import re

from collect_stats.model.quantities import plural
from collect_stats.render.document import Code, Table, TableRow
from collect_stats.render.formats import Style
from collect_stats.render.formats.aligned import aligned_lines
from collect_stats.render.printable import printable
from collect_stats.render.view import View

COMMENT_LIMIT = 65_536
_ROOM_FOR_ENDING = 1024
_LONGEST_TEXT = 600
_MOST_NOTES = 10
_SHORTEST_ROW = 12
_MARKS = {"bad": "\N{CROSS MARK} ", "good": "\N{WHITE HEAVY CHECK MARK} "}

# A module's label and a quoted flag count as one word.
_WORD = re.compile(r"'-[^']*'|\S+ \[[^\[\]]*\]\S*|\S+")
_PLAIN_WORD = re.compile(r"[(]?[-+]?(?:[A-Za-z0-9%/,'\xb1\xb5-]|\.(?![A-Za-z]))*[).,;:?]*")
_SAFE_IN_BACKTICKS = re.compile(r"(?:(?!\]\(|://)[\w .,:;=+%$/()\[\]*?'-])+")


def _clipped(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "[cut]"


def _escaped(text: str) -> str:
    """All punctuation with a meaning as entities. An underscore within a word has none."""
    return re.sub(r"[^\w .,/-]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"&#{ord(match[0])};", text)


def _code(text: str) -> str:
    """The text as code, inside which GitHub makes no links or mentions."""
    if _SAFE_IN_BACKTICKS.fullmatch(text):
        return f"`{text}`"
    return f"<code>{_escaped(text)}</code>" if text else ""


def _prose(text: str) -> str:
    return _WORD.sub(lambda word: _word(word[0]), _clipped(text))


def _word(word: str) -> str:
    bare = word.rstrip(",;")
    return word if _PLAIN_WORD.fullmatch(word) else _code(bare) + word[len(bare) :]


def _cells(table: Table, row: TableRow, has_remarks: bool) -> list[str]:
    name = "&emsp;" * row.depth + _code(_clipped(row.name))
    cells = [
        _code(_clipped(cell)) if column.holds == "name" else _prose(cell)
        for column, cell in zip(table.columns, table.cells_of(row), strict=True)
    ]
    if has_remarks:
        cells.append(_prose(row.remark))
    if row.tone in ("bad", "strong"):
        cells = [f"**{cell}**" if cell.strip("-") else cell for cell in cells]
    lines = [name, *(_code(_clipped(d)) if isinstance(d, Code) else _prose(d) for d in row.details)]
    if row.command:
        lines.append(_code(printable(row.command)))
    return ["<br>".join(lines), *cells]


def _lines(table: Table, most_rows: int) -> list[str]:
    """A table's lines. Only numbers are padded: one long name would lengthen every row."""
    has_remarks = table.has_remarks
    titles = [table.subject, *(column.title for column in table.columns)]
    aligns = [None, *("right" if column.holds == "number" else None for column in table.columns)]
    if has_remarks:
        titles, aligns = [*titles, ""], [*aligns, None]
    rows = [_cells(table, row, has_remarks) for row in table.rows[:most_rows]]
    return [f"{line}\n" for line in aligned_lines(titles, rows, aligns, "pipe")]


def _frame(table: Table) -> tuple[str, str]:
    foot = f"\n{_prose(table.footnote)}\n" if table.footnote else ""
    if table.folded:
        summary = f"<summary><code>{_escaped(_clipped(table.title or 'Details'))}</code></summary>"
        return f"\n<details>{summary}\n\n", f"{foot}\n</details>\n"
    return f"\n**{_prose(table.title)}**\n\n" if table.title else "\n", foot


def write(view: View, style: Style) -> bytes:
    """The document, cut to fit in a comment at its end, where the least important is."""
    document = view.document(style.full_names)
    pieces = [f"### {_MARKS.get(document.tone, '')}{_prose(document.headline)}\n\n"]
    room = COMMENT_LIMIT - _ROOM_FOR_ENDING - len(pieces[0].encode())

    def fits(*texts: str) -> bool:
        nonlocal room
        room -= sum(len(text.encode()) for text in texts)
        return room >= 0

    notes = [f"- {_prose(note)}\n" for note in document.notes[:_MOST_NOTES]]
    notes = [note for note in notes if fits(note)]
    pieces += notes
    cut_rows = cut_tables = 0
    for table in document.filled_tables:
        rows: list[str] = []
        if room > 0:
            head, foot = _frame(table)
            titles, rule, *lines = _lines(table, room // _SHORTEST_ROW + 1)
            if fits(head, titles, rule, foot):
                rows = list(itertools.takewhile(fits, lines))
        if rows:
            pieces += [head, titles, rule, *rows, foot]
            cut_rows += len(table.rows) - len(rows)
        else:
            cut_tables += 1
    counts = {"note": len(document.notes) - len(notes), "row": cut_rows, "table": cut_tables}
    if cut := [plural(count, f"more {noun}") for noun, count in counts.items() if count]:
        pieces.append(
            f"\n*Cut to fit in a comment: {' and '.join(cut)}. The JSON form has everything.*\n"
        )
    return "".join(pieces).encode()
