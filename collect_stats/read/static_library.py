"""A static library's object as an artifact of its own."""

import os
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Part, sum_of
from collect_stats.model.report import ModuleComponentSizes, ModuleFacts
from collect_stats.read.artifact_kind import ArtifactKind
from collect_stats.read.binary.window import Source
from collect_stats.read.executables.static_object import (
    StaticObject,
    as_part,
    is_static_object,
    read_object,
)


class LoneObject(NamedTuple):
    """What it allocates is dispatch, and ships. The rest is overhead, which the linker drops."""

    name: str
    path: str
    file_bytes: int
    content: StaticObject

    @property
    def sizes(self) -> ModuleComponentSizes:
        return ModuleComponentSizes(self.file_bytes, 0, 0, self.content.allocated_bytes)

    def facts(self, *, detail: bool) -> ModuleFacts:
        allocated = self.content.allocated_bytes
        return ModuleFacts(
            self.path,
            "static library",
            self.file_bytes - allocated,
            {self.content.target: allocated},
            self.content.kernels if detail else None,
            self._tree() if detail else None,
            parameter_bytes=0,
            library_bytes=0,
            shipped_bytes=allocated,
            parameters=(),
        )

    def shapes(self) -> None:
        return None

    def waste(self) -> tuple[Strippable, list[Twins]]:
        return Strippable(), []

    def _tree(self) -> Part:
        target, code = self.content.target, as_part(os.path.basename(self.path), [self.content])
        components = (
            Part(parts.VM, 0, (), "component"),
            Part(parts.CONST, 0, (), "component"),
            sum_of(parts.DISPATCH, [sum_of(target, [code], "target", target)], "component"),
            Part(parts.OVERHEAD, self.file_bytes - code.bytes, (), "component"),
        )
        return sum_of(self.name, components, "module")


def _read(data: Source, name: str, path: str) -> list[LoneObject]:
    content = read_object(data)
    if content is None:
        raise FormatError("no longer holds a static library; is it still being written?")
    return [LoneObject(name, path, len(data), content)]


KIND = ArtifactKind("a static library's object", (), is_static_object, _read)
