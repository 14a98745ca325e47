"""What every result offers to the formats, so that each format is written once."""

import abc
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Tone = Literal["bad", "good", "unsure", "strong"]
Cell = str | int | float | bool | None


class Line(NamedTuple):
    """A row. Only the first cell may be long; `details` are sentences to show beneath it."""

    cells: Sequence[str]
    depth: int = 0
    tone: Tone | None = None
    details: Sequence[str] = ()


class Table(NamedTuple):
    """A column title that starts with `>` is set flush right."""

    title: str
    columns: Sequence[str]
    lines: Sequence[Line]
    folded: bool = False
    footnote: str = ""

    @property
    def titles(self) -> list[str]:
        return [column.removeprefix(">") for column in self.columns]

    @property
    def flush_right(self) -> list[bool]:
        return [column.startswith(">") for column in self.columns]


class Document(NamedTuple):
    """A result for people to read. The headline is its verdict."""

    headline: str
    notes: Sequence[str]
    tables: Sequence[Table]
    tone: Tone = "strong"


class View(abc.ABC):
    @abc.abstractmethod
    def data(self) -> object:
        """What the JSON form encodes."""

    @abc.abstractmethod
    def records(self) -> Iterable[Sequence[Cell]]:
        """The CSV form: a header, then the rows."""

    @abc.abstractmethod
    def document(self) -> Document:
        """What the table, Markdown and HTML forms show."""

    def page(self) -> tuple[Document, dict[str, object]]:
        """The HTML form's document, and the data for its charts by their kind in `results.js`."""
        return self.document(), {}

    def dialect(self, name: str) -> object:
        """The JSON that another tool reads. Commands offer only the dialects of their view."""
        raise KeyError(name)
