"""A view as bytes. A new format is one file with a `write` function, and one entry in `FORMATS`.

`--help` lists the formats, so this file imports none of them.
"""

import importlib
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from collect_stats.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from collect_stats.render.view import View

ROWS_IN_A_PIECE = 1000
GROUPINGS = ("component", "target", "kernel", "section", "weight", "type")  # Of `--by`.


class Style(NamedTuple):
    width: int = 100
    colour: bool = False
    full_names: bool = False


class OutputFormat(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    writer: str  # The file in this folder.
    # A kind of JSON that another tool reads exists for one kind of result only.
    only_for: str | None = None

    def write(self, view: "View", style: Style) -> bytes:
        return b"".join(self.pieces(view, style))

    def pieces(self, view: "View", style: Style) -> Iterable[bytes]:
        """The bytes in pieces of whole characters, so that long output is made as it is written."""
        if self.only_for and self.only_for not in view.kinds:
            known = ", ".join(name for kind in (None, *view.kinds) for name in names_for(kind))
            raise UsageError(f"this result cannot be written as {self.name}; choose from {known}")
        content = importlib.import_module(f"{__name__}.{self.writer}").write(view, style)
        return [content] if isinstance(content, bytes) else content


FORMATS = {
    each.name: each
    for each in (
        OutputFormat("table", (".txt",), "terminal"),
        OutputFormat("json", (".json",), "data"),
        OutputFormat("csv", (".csv",), "spreadsheet"),
        OutputFormat("markdown", (".md", ".markdown"), "markdown"),
        OutputFormat("html", (".html", ".htm"), "html"),
        OutputFormat("trace", (), "trace", only_for="timeline"),
        OutputFormat("github-benchmark", (), "github_benchmark", only_for="report"),
        OutputFormat("bencher", (), "bencher", only_for="report"),
    )
}


def names_for(result: str | None) -> tuple[str, ...]:
    """The formats that only this kind of result has, or for None, those that every result has."""
    return tuple(name for name, each in FORMATS.items() if each.only_for == result)


def format_named(name: str) -> OutputFormat:
    if name not in FORMATS:
        raise UsageError(unknown_name("format", name, FORMATS))
    return FORMATS[name]


def format_of_file(path: str, chosen: str | None) -> OutputFormat:
    """The format of a file's extension. Any other is JSON, of the `chosen` kind if that is one."""
    extension = os.path.splitext(path)[1].lower()
    name = next((n for n, each in FORMATS.items() if extension in each.extensions), "json")
    if name == "json" and chosen and FORMATS[chosen].only_for:
        name = chosen
    return FORMATS[name]
