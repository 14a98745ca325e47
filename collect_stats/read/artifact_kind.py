"""What every kind of artifact provides."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.read.binary.window import Source
from collect_stats.read.shapes import Shapes


class Artifact(Protocol):
    """What becomes one entry of a report. It answers without its file, which is closed by then."""

    @property
    def name(self) -> str: ...

    @property
    def sizes(self) -> ModuleComponentSizes: ...

    def facts(self, *, detail: bool) -> ModuleFacts:
        """With `detail`, its kernels and tree too."""

    def shapes(self) -> Shapes | None:
        """Asked only of an artifact that has statistics."""

    def waste(self) -> tuple[Strippable, Sequence[Twins]]:
        """What advice can be given on."""


class ArtifactKind(NamedTuple):
    # How a message calls it, with its article.
    noun: str
    # The files that a folder search takes. With none, it is read only where it is named.
    suffixes: tuple[str, ...]
    # Whether the content is of this kind, damaged or not. It reads as little as it can.
    recognises: Callable[[Source], bool]
    # From a file's content, name and path: one artifact of that name, or several whose names
    # start with it. Raises `FormatError`.
    read: Callable[[Source, str, str], Iterable[Artifact]]
