"""One module: its sizes at once, and its kernels and tree when they are asked for."""

import dataclasses
import os
import threading
from typing import Any, BinaryIO

from collect_stats.files import StrPath, as_text, naming, open_regular
from collect_stats.model.advice import Strippable, Twins
from collect_stats.model.parts import Kernel, Part
from collect_stats.model.report import (
    CompilationInfo,
    Entry,
    IrStats,
    ModuleComponentSizes,
    ModuleFacts,
)
from collect_stats.read.binary.window import Window, reader_of, seeking_reader
from collect_stats.read.vmfb.segments import Contents, read_contents
from collect_stats.read.vmfb.tree import Anatomy, dissect, find_strippable, find_twins


class _Memo:
    """Room for a computed value outside the record's fields, and so outside `==` and pickles."""

    __slots__ = ("_kept", "_lock")
    _kept: list[Anatomy]
    _lock: threading.Lock

    def __post_init__(self) -> None:
        object.__setattr__(self, "_kept", [])
        object.__setattr__(self, "_lock", threading.Lock())


@dataclasses.dataclass(frozen=True, slots=True)
class Module(_Memo):
    """Holds the FlatBuffer and the executables, never the constants. The file may go away."""

    name: str
    path: str
    _contents: Contents = dataclasses.field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.name, self.path, self._contents)

    @property
    def container(self) -> str:
        return self._contents.container

    @property
    def sizes(self) -> ModuleComponentSizes:
        contents = self._contents
        return ModuleComponentSizes(
            contents.file_bytes,
            contents.vm_bytes,
            sum(pool.bytes for pool in contents.constants),
            sum(executable.size for executable in contents.executables),
        )

    @property
    def overhead_bytes(self) -> int:
        return self.sizes.remainder

    @property
    def dispatch_bytes_by_target(self) -> dict[str, int]:
        totals: dict[str, int] = {}
        for executable in self._contents.executables:
            totals[executable.target] = totals.get(executable.target, 0) + executable.size
        return totals

    @property
    def kernels(self) -> tuple[Kernel, ...] | None:
        return self._anatomy().kernels

    @property
    def tree(self) -> Part:
        return self._anatomy().tree

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._contents.warnings + self._anatomy().warnings

    def _anatomy(self) -> Anatomy:
        with self._lock:
            if not self._kept:
                self._kept.append(dissect(self.name, self._contents))
            return self._kept[0]


def open_module(path: StrPath, name: str | None = None) -> Module:
    with naming(path), open_regular(path) as file:
        contents = read_contents(Window(reader_of(file), 0, os.fstat(file.fileno()).st_size))
    return Module(name or as_text(path), as_text(path), contents)


def sizes_in(file: BinaryIO, file_bytes: int) -> tuple[ModuleComponentSizes, tuple[str, ...]]:
    """The sizes of a module that is already open, and the warnings that bear on them."""
    contents = read_contents(Window(seeking_reader(file), 0, file_bytes))
    return Module("", "", contents).sizes, contents.warnings


def entry_of(
    module: Module, info: CompilationInfo, stats: dict[str, int] | None, *, detail: bool
) -> Entry:
    facts = ModuleFacts(
        module.path,
        module.container,
        module.overhead_bytes,
        module.dispatch_bytes_by_target,
        module.kernels if detail else None,
        module.tree if detail else None,
        module.warnings if detail else module._contents.warnings,
    )
    ir_stats = IrStats(stats.get("dispatch_count") if stats else None)
    return Entry(info, module.sizes, None, ir_stats, stats, facts)


def waste_of(module: Module) -> tuple[Strippable, list[Twins]]:
    return find_strippable(module._contents, module._anatomy()), find_twins(module._anatomy())
