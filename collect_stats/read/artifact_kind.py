"""What every kind of artifact provides."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import msgspec
from msgspec.structs import replace

from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Part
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
        """What the file tells. With `detail`, its kernels and tree too."""

    def shapes(self) -> Shapes | None:
        """Whether its shapes are static. Asked only of an artifact that has statistics."""

    def waste(self) -> tuple[Strippable, Sequence[Twins]]:
        """What advice can be given on."""


class PlainArtifact(msgspec.Struct, frozen=True):
    """A file that is no module, such as a parameter file: all is known of it once it is read."""

    name: str
    sizes: ModuleComponentSizes
    detailed: ModuleFacts

    @classmethod
    def of(cls, name: str, file_bytes: int, content: Part, facts: ModuleFacts) -> "PlainArtifact":
        """Makes one whose only component, besides the overhead, is `content`."""
        overhead = Part(parts.OVERHEAD, file_bytes - content.bytes, (), "component")
        filled = {content.name: content, overhead.name: overhead}
        components = [filled.get(each, Part(each, 0, (), "component")) for each in parts.COMPONENTS]
        sizes = ModuleComponentSizes(file_bytes, *(each.bytes for each in components[:3]))
        tree = parts.sum_of(name, components, "module")
        facts = replace(facts, parameter_bytes=0, library_bytes=0, parameters=())
        return cls(name, sizes, replace(facts, overhead_bytes=overhead.bytes, tree=tree))

    def facts(self, *, detail: bool) -> ModuleFacts:
        return self.detailed if detail else replace(self.detailed, kernels=None, tree=None)

    def shapes(self) -> None:
        return None

    def waste(self) -> tuple[Strippable, list[Twins]]:
        return Strippable(), []


class ArtifactKind(msgspec.Struct, frozen=True):
    # How a message calls it, with its article.
    noun: str
    # The files that a folder search takes. With none, it is read only where it is named.
    suffixes: tuple[str, ...]
    # Whether the content is of this kind, damaged or not. It reads as little as it can.
    recognises: Callable[[Source], bool]
    # From a file's content, name and path: one artifact of that name, or several whose names
    # start with it. Raises `FormatError`.
    read: Callable[[Source, str, str], Iterable[Artifact]]
