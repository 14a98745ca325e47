"""What every result offers to the formats, so that each format is written once."""

import abc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from collect_stats.render.document import Document
    from collect_stats.render.page import Page

Cell = str | int | float | bool | None
# A header, then the rows.
Records = Iterable[Sequence[Cell]]


class View(abc.ABC):
    # Of the kinds of result that some format is `only_for`, those that this is.
    kinds: tuple[str, ...] = ()

    @abc.abstractmethod
    def data(self) -> object:
        """What the JSON form encodes. In a dict, an iterator stands for a very long list."""

    @abc.abstractmethod
    def records(self) -> Records:
        """The CSV form."""

    @abc.abstractmethod
    def tables(self) -> Mapping[str, Records]:
        """What `to_frame` offers, by name. Each is a generator, since only one will be read."""

    @abc.abstractmethod
    def document(self, full_names: bool) -> "Document":
        """What the table and Markdown forms show."""

    @abc.abstractmethod
    def page(self) -> "Page":
        """What the HTML form shows."""


def without_null(result: msgspec.Struct, *keys: str) -> dict[str, object]:
    """`result` as JSON data, which has `keys` only where they were asked for."""
    fields = msgspec.structs.asdict(result)
    return {key: value for key, value in fields.items() if value is not None or key not in keys}


def records_of(kind: type[msgspec.Struct], items: Iterable[Any]) -> Iterator[Sequence[Cell]]:
    """A table with a column for each field."""
    yield kind.__struct_fields__
    yield from map(msgspec.structs.astuple, items)


def records_by_module(kind: type[msgspec.Struct], modules: Iterable[Any], field: str) -> Records:
    """A table of the items that each module has in `field`."""
    yield "module", *kind.__struct_fields__
    for module in modules:
        for item in getattr(module, field) or ():
            yield module.name, *msgspec.structs.astuple(item)
