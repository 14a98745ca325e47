"""One module: its sizes at once, and its kernels and tree when they are asked for."""

import dataclasses
import threading
from typing import Any

from msgspec.structs import replace

from collect_stats.files import StrPath, as_text
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.log import MODULE_SUFFIX
from collect_stats.model.parts import Kernel, Part
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.read.artifact_kind import ArtifactKind
from collect_stats.read.binary.window import Source, open_window
from collect_stats.read.shapes import Shapes, shapes_of_module
from collect_stats.read.vmfb.container import NOUN, is_module
from collect_stats.read.vmfb.library import NeededLibrary, with_library
from collect_stats.read.vmfb.segments import Segments, read_segments
from collect_stats.read.vmfb.tree import dissect, find_waste

# Up to here, one read of the whole file is quicker than twenty of its parts.
_SMALL_BYTES = 1 << 17


class _Memo:
    """Room for a computed value outside the record's fields, and so outside `==` and pickles."""

    __slots__ = ("_kept", "_lock")
    _kept: list[ModuleFacts]
    _lock: threading.Lock

    def __post_init__(self) -> None:
        object.__setattr__(self, "_kept", [])
        object.__setattr__(self, "_lock", threading.Lock())


@dataclasses.dataclass(frozen=True, slots=True)
class Module(_Memo):
    """A compiled module. It holds all but the constants, so its file may go away."""

    name: str
    path: str
    _segments: Segments = dataclasses.field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.name, self.path, self._segments)

    @property
    def container(self) -> str:
        return self._segments.container

    @property
    def sizes(self) -> ModuleComponentSizes:
        return self._segments.sizes

    @property
    def overhead_bytes(self) -> int:
        return self._segments.overhead_bytes

    @property
    def dispatch_bytes_by_target(self) -> dict[str, int]:
        return self._segments.dispatch_bytes_by_target

    @property
    def kernels(self) -> tuple[Kernel, ...] | None:
        return self.facts(detail=True).kernels

    @property
    def tree(self) -> Part:
        tree = self.facts(detail=True).tree
        assert tree is not None
        return tree

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.facts(detail=True).warnings

    @property
    def needed_library(self) -> NeededLibrary | None:
        return self._segments.library

    def with_needed_library(self, library: NeededLibrary) -> "Module":
        return dataclasses.replace(self, _segments=replace(self._segments, library=library))

    def has_program_of(self, other: "Module") -> bool:
        return self._segments.flatbuffer == other._segments.flatbuffer

    def facts(self, *, detail: bool) -> ModuleFacts:
        facts = with_library(self._facts_of_file(detail=detail), self._segments.library)
        if host := self._segments.kernels_inside:
            return replace(facts, kernels_inside=host, kernels=facts.kernels or None)
        return facts

    def _facts_of_file(self, *, detail: bool) -> ModuleFacts:
        if not detail:
            return self._segments.facts(self.path)
        with self._lock:
            if not self._kept:
                self._kept.append(dissect(self.name, self.path, self._segments))
            return self._kept[0]

    def shapes(self) -> Shapes | None:
        return shapes_of_module(self._segments.flatbuffer or b"")

    def waste(self) -> tuple[Strippable, list[Twins]]:
        return find_waste(self._segments, self.tree)


def open_module(path: StrPath) -> Module:
    with open_window(path) as data:
        return Module(as_text(path), as_text(path), read_segments(data))


def _read(data: Source, name: str, path: str) -> list[Module]:
    if len(data) <= _SMALL_BYTES:
        data = data[:]
    return [Module(name, path, read_segments(data))]


KIND = ArtifactKind(NOUN, (MODULE_SUFFIX,), is_module, _read)
