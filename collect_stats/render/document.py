"""A result as people read it, before it is laid out for a terminal, Markdown or a page."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["bad", "good", "unsure", "strong"]


class Code(str):
    """A detail such as a row of flags, which is set as code where the format can."""

    __slots__ = ()


class Column(NamedTuple):
    """A table's column. A `name` may be shortened; `spare` ones give way, the sparest first."""

    title: str
    holds: Literal["number", "text", "name"] = "number"
    spare: int = 0


class TableRow(NamedTuple):
    """A row: `name` is its subject, `remark` a few words after it, `details` sentences beneath.

    A `command` stands beneath those, to be pasted, and so is never wrapped or shortened. Only a
    page shows `further_details`, and the `folded` rows that a row such as `[22 more]` stands for.
    """

    name: str
    cells: Sequence[str] = ()
    depth: int = 0
    tone: Tone | None = None
    remark: str = ""
    details: Sequence[str] = ()
    command: str = ""
    further_details: Sequence[str] = ()
    folded: "Sequence[TableRow]" = ()


class Table(NamedTuple):
    """A table, in which `subject` heads the names. A row may have fewer cells than columns.

    On a page, a table may be for when the `constants` are shown, or for when they are hidden.
    """

    title: str
    subject: str
    columns: Sequence[Column]
    rows: Sequence[TableRow]
    folded: bool = False
    footnote: str = ""
    constants: Literal["shown", "hidden"] | None = None

    @property
    def has_remarks(self) -> bool:
        return any(row.remark for row in self.rows)

    @property
    def is_alarm(self) -> bool:
        """Whether it says that something is wrong."""
        return any(row.tone == "bad" for row in self.rows)

    def cells_of(self, row: TableRow) -> list[str]:
        return [*row.cells, *[""] * (len(self.columns) - len(row.cells))]


class Document(NamedTuple):
    """A verdict as the headline, notes, and tables by importance. Empty ones are not shown."""

    headline: str
    notes: Sequence[str]
    tables: Sequence[Table]
    tone: Tone = "strong"

    @property
    def filled_tables(self) -> list[Table]:
        return [table for table in self.tables if table.rows]
