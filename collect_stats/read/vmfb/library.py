"""The static library that a module needs, as far as the module tells.

Such a module has the executable format `static`, and the library's name in place of the code.
"""

import os
import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from collect_stats.files import as_text
from collect_stats.model.outside import Library
from collect_stats.model.parts import UNNAMED, with_repeats_numbered
from collect_stats.model.report import ModuleFacts
from collect_stats.read.executables.cpu_elf import KERNEL_NAME
from collect_stats.read.static_library import StaticObject, as_part
from collect_stats.read.vmfb.declarations import (
    STATIC_FORMAT,
    executables_by_format,
    loads_executables,
    plain_name,
)

_IDENTIFIER = rb"[A-Za-z_$][\w$.]*\0?"
_USUAL_NAME = rb".*(?:_linked(?:_llvm_cpu)?(?:_\d+)?|_(?:dispatch|encoding)_\d+)\0?"
_STATIC_TARGET = rb'executable\.target<"[\w-]{1,64}", "static"'
# The two stand side by side, since a target's options are sorted.
_OUTPUT = (
    rb'static_library_output = "((?:[^"\\]|\\.){1,4096})"(?:, target_abi = "\w{0,64}")?'
    rb'(?:, target_triple = "(\w{1,32}))?'
)
_ESCAPE = rb"\\([0-9A-F]{2}|\\)"
_TARGETS_BY_TRIPLE = (
    (("x86_64", "amd64"), "x86_64"),
    (("aarch64", "arm64"), "aarch64"),
    (("arm", "thumb"), "arm32"),
    (("riscv64",), "riscv64"),
    (("riscv32",), "riscv32"),
)
# Modules that import this look their kernels up by name.
_LOOKUP = b"executable.lookup.function"


class FoundObject(msgspec.Struct, frozen=True):
    path: str
    content: StaticObject


class NeededLibrary(msgspec.Struct, frozen=True):
    """One library, or one for each executable where those were not linked."""

    names: tuple[str, ...]
    paths: tuple[str, ...]  # As the compiler's flag spelt them. Not every module keeps them.
    targets: frozenset[str]  # Empty if unknown.
    kernels: frozenset[str] | None  # Of all the module's executables, where it names them.
    has_all_kernels: bool  # Whether there is no other executable.
    found: tuple[FoundObject, ...] = ()  # One for each name, or none.
    warning: str | None = None

    def mismatch(self, content: StaticObject) -> str | None:
        """What shows that an object of the right name is from another compile."""
        if self.targets and content.target not in self.targets:
            return f"is for {content.target}"
        if self.kernels is None:
            return None
        own = {plain_name(each.name) for each in content.kernels if KERNEL_NAME.search(each.name)}
        if not own <= self.kernels or (self.has_all_kernels and own != self.kernels):
            return "has other kernels"
        return None

    def not_found(self, cause: str | None = None) -> "NeededLibrary":
        if cause is None:
            spelt = ", ".join(map(file_name, self.paths)) or ", ".join(self.names)
            cause = f"its static library {as_text(spelt)} was not found"
        return replace(self, found=(), warning=f"{cause}, so library_bytes and kernels are null")


def file_name(spelt: str) -> str:
    """The last part of a path, also of one from Windows."""
    return re.split(r"[/\\]", spelt)[-1]


def needed_library(
    strings: Sequence[bytes], program: bytes, *, has_executables: bool
) -> NeededLibrary | None:
    """The library that a module needs, by its short segments in order and its messages."""
    if STATIC_FORMAT not in strings or not loads_executables(program):
        return None
    names = _names(strings, program)
    if has_executables and not names and not re.search(_STATIC_TARGET, program):
        return None  # An argument may be called `static`, too.
    names = names or _neighbouring_name(strings)
    outputs = re.findall(_OUTPUT, program)
    paths = (os.fsdecode(re.sub(_ESCAPE, _unescaped, path)) for path, _ in outputs)
    targets = {_target_of(triple.decode()) for _, triple in outputs}
    kernels = None
    if _LOOKUP in program:
        texts = (each.decode() for each in strings if re.fullmatch(_IDENTIFIER, each))
        kernels = frozenset(
            plain_name(text) for text in texts if KERNEL_NAME.search(text) and text[-1] != "\0"
        )
    return NeededLibrary(
        names,
        tuple(path for path in dict.fromkeys(paths) if "\0" not in path),
        frozenset() if "" in targets else frozenset(targets),
        kernels,
        has_all_kernels=len(names) == 1 and not has_executables,
    ).not_found()


def with_library(facts: ModuleFacts, needed: NeededLibrary | None) -> ModuleFacts:
    """Adds the library to `facts`, and its kernels too where they go into that detail."""
    if needed is None:
        return facts
    name = ", ".join(needed.names)
    if needed.warning:
        facts = replace(facts, warnings=(*facts.warnings, needed.warning))
    if not needed.found:
        return replace(facts, library=Library(name), library_bytes=None, kernels=None)
    objects = [each.content for each in needed.found]
    paths = [as_text(each.path) for each in needed.found]
    tree = as_part(", ".join(map(os.path.basename, paths)), objects)
    kernels = None
    if facts.tree:
        own = (kernel for each in objects for kernel in each.kernels)
        kernels = tuple(with_repeats_numbered([*(facts.kernels or ()), *own]))
    library = Library(name, ", ".join(paths), tree if facts.tree else None)
    return replace(facts, library=library, library_bytes=tree.bytes, kernels=kernels)


def _names(strings: Sequence[bytes], program: bytes) -> tuple[str, ...]:
    identifiers = [each for each in strings if re.fullmatch(_IDENTIFIER, each)]
    usual = [each for each in identifiers if re.fullmatch(_USUAL_NAME, each)]
    # Where kernels are named too, only a library's name ends in a NUL.
    if _LOOKUP in program:
        usual = [each for each in usual if each.endswith(b"\0")]
    names = [each.rstrip(b"\0").decode() for each in usual]
    stated = executables_by_format(program).get(STATIC_FORMAT.decode(), set())
    stated = stated - set(map(plain_name, names))
    texts = (each.rstrip(b"\0").decode() for each in identifiers)
    return tuple(dict.fromkeys([*names, *(text for text in texts if plain_name(text) in stated)]))


def _neighbouring_name(strings: Sequence[bytes]) -> tuple[str, ...]:
    """The name next to the format `static`, for a hand-written executable, which may have any."""
    at = strings.index(STATIC_FORMAT)
    # It comes first in old releases and without the full HAL. Otherwise the keys for a device do.
    nearby = [*strings[: min(at, 1)], *strings[at + 1 :]]
    name = next(
        (s for s in nearby if re.fullmatch(_IDENTIFIER, s) and not s.startswith(b"hal.")), None
    )
    return (name.rstrip(b"\0").decode() if name else UNNAMED,)


def _target_of(machine: str) -> str:
    known = (target for starts, target in _TARGETS_BY_TRIPLE if machine.startswith(starts))
    return next(known, "")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())
