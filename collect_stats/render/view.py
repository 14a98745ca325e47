"""What every result offers to the formats, so that each format is written once."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from collect_stats.render.document import Document
    from collect_stats.render.page import Page

Cell = str | int | float | bool | None


class View(abc.ABC):
    @abc.abstractmethod
    def data(self) -> object:
        """What the JSON form encodes. In a dict, an iterator stands for a very long list."""

    @abc.abstractmethod
    def records(self) -> Iterable[Sequence[Cell]]:
        """The CSV form: a header, then the rows."""

    @abc.abstractmethod
    def document(self, full_names: bool) -> Document:
        """What the table and Markdown forms show."""

    @abc.abstractmethod
    def page(self) -> Page:
        """What the HTML form shows."""


def without_null(result: msgspec.Struct, *keys: str) -> dict[str, object]:
    """`result` as JSON data, which has `keys` only where they were asked for."""
    fields = msgspec.structs.asdict(result)
    return {key: value for key, value in fields.items() if value is not None or key not in keys}
