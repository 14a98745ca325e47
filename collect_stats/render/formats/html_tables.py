"""A page's tables, in the form in which `table.html` writes them out, and a notebook's."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.page import Page
from collect_stats.render.printable import printable

_TABLES_OPEN = 8
_ROWS_IN_A_NOTEBOOK = 40
_LONGEST_ID = 60


class Card(NamedTuple):
    """One table of a page, with its `id` in the address and the `full_name` of its module."""

    id: str
    table: Table
    full_name: str
    columns: list[Column]
    is_open: bool

    def cells_of(self, row: TableRow) -> Iterator[tuple[Column, str]]:
        """The cells after the name, with the remark if the table has a column for those."""
        texts = [*self.table.cells_of(row)[: len(self.table.columns)], row.remark]
        return zip(self.columns[1:], map(printable, texts), strict=False)

    def as_text(self, rows: Sequence[TableRow]) -> str:
        """Folded rows for a reader without scripts: the cells in columns, and then the name."""
        titles = [column.title for column in self.table.columns]
        cells = [titles, *(self.table.cells_of(row)[: len(titles)] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        heading, *starts = ("  ".join(map(str.rjust, own, widths)) for own in cells)
        lines, top = [f"{heading}  {self.table.subject}"], rows[0].depth
        for start, row in zip(starts, rows, strict=True):
            lines.append(f"{start}  {'  ' * (row.depth - top)}{row.name}  {row.remark}".rstrip())
            details = filter(None, [*row.details, *row.further_details, row.command])
            lines += (f"{' ' * len(start)}    {each}" for each in details)
        return "\n".join(map(printable, lines))


def cards_of(page: Page) -> Iterator[Card]:
    """The page's tables. One without constants shares the usual one's id, and so its order."""
    uses: Counter[tuple[str, bool]] = Counter()
    shown = 0
    for table in page.document.filled_tables:
        title, is_second_form = printable(table.title or "Summary"), table.constants == "hidden"
        name = "-".join(re.findall(r"\w+", title.lower()))[-_LONGEST_ID:]
        uses[name, is_second_form] += 1
        number = uses[name, is_second_form]
        is_closed = table.title in page.closed
        if not is_second_form and not is_closed:
            shown += 1
        columns = [Column(table.subject, "name"), *table.columns]
        if _has_remarks(table.rows):
            columns.append(Column("remark", "text"))
        yield Card(
            f"table-{name}" if number == 1 else f"table-{name}~{number}",
            table._replace(title=title),
            _full_name_in(table, page.full_names),
            columns,
            shown <= _TABLES_OPEN and not is_closed,
        )


def _has_remarks(rows: Sequence[TableRow]) -> bool:
    return any(row.remark or _has_remarks(row.folded) for row in rows)


def _full_name_in(table: Table, full_names: Mapping[str, str]) -> str:
    """The full name of the module whose label is a run of the title's words, if any."""
    words = table.title.replace(",", " ,").split(" ")
    runs = itertools.combinations(range(min(len(words), 20) + 1), 2)
    labels = (" ".join(words[start:end]).replace(" ,", ",") for start, end in runs)
    return next((printable(full_names[label]) for label in labels if label in full_names), "")


def for_notebook(document: Document) -> str:
    """The start of a document as plain HTML, without scripts or style sheets."""
    tables = document.filled_tables
    parts = [_element("strong", document.headline), *(_element("div", n) for n in document.notes)]
    for table in tables[:_TABLES_OPEN]:
        titles = [table.subject, *(column.title for column in table.columns), ""]
        parts += ["<table>", _element("caption", table.title), "<tr>"]
        parts += [*(_element("th", title) for title in titles), "</tr>"]
        for row in table.rows[:_ROWS_IN_A_NOTEBOOK]:
            name = _element("td", row.name, f"text-align: left; padding-left: {row.depth + 0.5}em")
            parts += ["<tr>", name, *(_element("td", cell) for cell in table.cells_of(row))]
            remarks = (_element("div", text) for text in (row.remark, *row.details) if text)
            parts += ['<td style="text-align: left">', *remarks, "</td></tr>"]
        parts += ["</table>", _element("div", table.footnote)]
    if tables[_TABLES_OPEN:] or any(table.rows[_ROWS_IN_A_NOTEBOOK:] for table in tables):
        parts.append(_element("div", "This is cut short; to_frame() and save() have it all."))
    # These classes keep Jupyter from setting what stands between two `$` as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _element(tag: str, text: str, style: str = "") -> str:
    attribute = f' style="{style}"' if style else ""
    return f"<{tag}{attribute}>{html.escape(printable(text))}</{tag}>"
