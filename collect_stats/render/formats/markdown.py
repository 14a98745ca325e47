"""A document as Markdown that fits in a GitHub comment, and in which names stay text."""

import re

from collect_stats.model.quantities import plural
from collect_stats.render.printable import printable
from collect_stats.render.view import Document, Line, Table

COMMENT_LIMIT = 65_536
_ROOM_FOR_ENDING = 1024
_LONGEST_TEXT = 600
_MOST_NOTES = 10
_MARKS = {"bad": "\N{CROSS MARK} ", "good": "\N{WHITE HEAVY CHECK MARK} "}

_PLAIN_WORD = re.compile(r"[(]?[-+]?(?:[A-Za-z0-9%/,'-]|\.(?![A-Za-z]))*[).,;:?]*")
_SAFE_IN_BACKTICKS = re.compile(r"(?:(?!\]\(|://)[\w .,:;=+%$/()\[\]*?'-])+")


def _clipped(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "[cut]"


def _escaped(text: str) -> str:
    """All punctuation with a meaning as entities. An underscore within a word has none."""
    return re.sub(r"[^\w .,/-]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"&#{ord(match[0])};", text)


def _code(text: str) -> str:
    """GitHub makes no links or mentions inside code."""
    if _SAFE_IN_BACKTICKS.fullmatch(text):
        return f"`{text}`"
    return f"<code>{_escaped(text)}</code>" if text else ""


def _prose(text: str) -> str:
    return " ".join(map(_word, _clipped(text).split(" ")))


def _word(word: str) -> str:
    bare = word.rstrip(",;")
    return word if _PLAIN_WORD.fullmatch(word) else _code(bare) + word[len(bare) :]


def _row(line: Line, columns: int) -> str:
    name = "&emsp;" * line.depth + _code(_clipped(line.cells[0]))
    cells = [_prose(cell) for cell in line.cells[1:]]
    if line.tone in ("bad", "strong"):
        cells = [f"**{cell}**" if cell.strip("-") else cell for cell in cells]
    cells += [""] * (columns - len(line.cells))
    return f"| {' | '.join(['<br>'.join([name, *map(_prose, line.details)]), *cells])} |\n"


def _frame(table: Table) -> tuple[str, str]:
    rules = ["--:" if right else ":--" for right in table.flush_right]
    head = f"| {' | '.join(table.titles)} |\n| {' | '.join(rules)} |\n"
    foot = f"\n{_prose(table.footnote)}\n" if table.footnote else ""
    if table.folded:
        summary = f"<summary><code>{_escaped(_clipped(table.title or 'Details'))}</code></summary>"
        return f"\n<details>{summary}\n\n{head}", f"{foot}\n</details>\n"
    return (f"\n**{_prose(table.title)}**\n\n" if table.title else "\n") + head, foot


def as_markdown(document: Document) -> str:
    """Tables come in order of importance, so it is the end that is cut."""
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
    for table in document.tables:
        head, foot = _frame(table) if room > 0 else ("", "")
        rows = []
        if head and fits(head, foot):
            for line in table.lines:
                if not fits(row := _row(line, len(table.columns))):
                    break
                rows.append(row)
        if rows:
            pieces += [head, *rows, foot]
            cut_rows += len(table.lines) - len(rows)
        elif table.lines:
            cut_tables += 1
    counts = {"note": len(document.notes) - len(notes), "row": cut_rows, "table": cut_tables}
    if cut := [plural(count, f"more {noun}") for noun, count in counts.items() if count]:
        pieces.append(
            f"\n*Cut to fit in a comment: {' and '.join(cut)}. The JSON form has everything.*\n"
        )
    return "".join(pieces)
