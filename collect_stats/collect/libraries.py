"""Finds the object of a module's static library, and makes sure that it is that module's."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, FormatError
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import MODULE_SUFFIX
from collect_stats.ninja.file_state import BuiltFile
from collect_stats.ninja.folders import find_manifests, log_of
from collect_stats.read.artifact_kind import Artifact, PlainArtifact
from collect_stats.read.binary import elf
from collect_stats.read.binary.window import open_window
from collect_stats.read.find import find_files, folders_above
from collect_stats.read.static_library import CONTAINER, QUERY_SUFFIX, StaticObject, read_object
from collect_stats.read.vmfb.declarations import plain_name
from collect_stats.read.vmfb.library import FoundObject, NeededLibrary, file_name
from collect_stats.read.vmfb.module import Module, open_module

_SUFFIXES = (".o", ".obj")
_BUILD_MARKS = ("build.ninja", "CMakeCache.txt")
_MOST_LIBRARIES = 64


class _Unusable(Exception):
    """Why no object is used."""


class Libraries:
    """Links modules with their static libraries, searching each folder and object once.

    `folders` are those that the user named. With `is_fresh`, a module was compiled just now in a
    folder of its own, so its object is where it says.
    """

    def __init__(
        self, diagnostics: Diagnostics, folders: Sequence[StrPath] = (), *, is_fresh: bool = False
    ) -> None:
        self._folders, self._is_fresh = folders, is_fresh
        self._read = functools.cache(_read)
        self._listing = functools.cache(_listing)
        self._outdated_in = functools.cache(self._outdated)
        self._objects_in = functools.cache(self._objects)
        self._modules_in = functools.cache(self._modules)
        self._report = functools.cache(diagnostics.fail)  # Each error once.

    def linked(self, artifact: Artifact, path: StrPath) -> Artifact:
        """The artifact with its library, if it needs one."""
        return self.linked_module(artifact, path) if isinstance(artifact, Module) else artifact

    def linked_module(self, module: Module, path: StrPath) -> Module:
        if (needed := module.needed_library) is None:
            return module
        try:
            if len(needed.paths) > len(needed.names) or len(needed.names) > _MOST_LIBRARIES:
                raise _Unusable("it has several static libraries that cannot be told apart")
            found = [
                self._find(name, module, os.path.normpath(path), needed) for name in needed.names
            ]
        except _Unusable as error:
            needed = needed.not_found(str(error) or None)
        else:
            warnings = "; ".join(warning for _, warning in found if warning)
            own = tuple(each for each, _ in found)
            needed = replace(needed, found=own, warning=warnings or None)
        return module.with_needed_library(needed)

    def _find(
        self, name: str, module: Module, path: str, needed: NeededLibrary
    ) -> tuple[FoundObject, str | None]:
        """The object, and a warning if another could have been taken."""
        refusals: list[str] = []
        named = self._fitting(self._named(path, needed), name, needed, refusals, is_named=True)
        beside = [each for each in named if os.path.dirname(each.path) == os.path.dirname(path)]
        if beside:
            chosen = _the_one(beside)
            others = [each.path for each in named if each.content != chosen.content]
            if not others:
                return chosen, None
            return chosen, f"the static library beside it is used, but {as_text(others[0])} differs"
        root = None if self._is_fresh else self._root_of(path)
        if current := self._current(named, root, refusals):
            return _the_one(current), None
        # If the object that it names is damaged or has been overwritten, a stray copy is no surer.
        if not refusals or len(needed.names) > 1:
            for paths in self._searched(path, root, name):
                fitting = self._fitting(paths, name, needed, refusals, is_named=False)
                free = [each for each in fitting if not self._is_anothers(each.path, module)]
                if current := self._current(free, root, refusals):
                    spelt = set(map(file_name, needed.paths))
                    alike = [each for each in current if os.path.basename(each.path) in spelt]
                    return _the_one(alike or current), None
        if len(needed.names) > 1:
            raise _Unusable(f"{name}, one of its {len(needed.names)} static libraries, is missing")
        raise _Unusable(*refusals[:1])

    def _named(self, module: str, needed: NeededLibrary) -> Iterator[str]:
        """Where the module says its object is. A relative path may start from any folder above.

        Those end at its build folder, or else at the current one.
        """
        for spelt in needed.paths:
            yield os.path.join(os.path.dirname(module), file_name(spelt))
            yield os.path.join(os.path.dirname(module), spelt)
            if not self._is_fresh and not os.path.isabs(spelt):
                top = os.path.join(os.path.abspath(self._root_of(module) or os.curdir), "")
                for folder in folders_above(module):
                    if os.path.join(os.path.abspath(folder), "").startswith(top):
                        yield os.path.join(folder, spelt)
        if not self._is_fresh:
            yield from (os.path.splitext(module)[0] + suffix for suffix in _SUFFIXES)

    def _root_of(self, module: str) -> str | None:
        """The wider of the folder that the user named and the build that the module is in."""
        above, named = list(folders_above(module)), set(map(os.path.abspath, self._folders))
        marks = (os.path.join(each, mark) for each in above for mark in _BUILD_MARKS)
        build = os.path.dirname(next(filter(os.path.isfile, marks), ""))
        return next((e for e in reversed(above) if e == build or os.path.abspath(e) in named), None)

    def _searched(self, module: str, root: str | None, name: str) -> Iterator[Sequence[str]]:
        yield [each for each in self._listing(os.path.dirname(module)) if each.endswith(_SUFFIXES)]
        if root:
            yield self._objects_in(root).get(plain_name(name), [])

    def _objects(self, root: str) -> dict[str, list[str]]:
        """The objects under `root`, by their library's name."""
        found: dict[str, list[str]] = {}
        for relative in find_files(root, _SUFFIXES, lambda _: None):
            content = self._read(path := os.path.normpath(os.path.join(root, relative)))
            if isinstance(content, StaticObject):
                found.setdefault(plain_name(content.names[0]), []).append(path)
        return found

    def _fitting(
        self,
        paths: Iterable[str],
        name: str,
        needed: NeededLibrary,
        refusals: list[str],
        *,
        is_named: bool,
    ) -> list[FoundObject]:
        """The objects that hold the library. `refusals` gets why a likely one does not."""
        fitting, spelt = [], set(map(file_name, needed.paths))
        for path in filter(os.path.isfile, dict.fromkeys(map(os.path.normpath, paths))):
            content, shown = self._read(path), as_text(os.path.basename(path))
            is_expected = is_named and (os.path.basename(path) in spelt or not spelt)
            if isinstance(content, FileError):
                if is_named:
                    self._report(content)
                    refusals.append(f"its static library {shown} cannot be read")
            elif content is None:
                if is_expected and spelt:
                    refusals.append(f"{shown} is no ELF object that defines {name}{QUERY_SUFFIX}")
            elif list(map(plain_name, content.names)) != [plain_name(name)]:
                if is_expected:
                    refusals.append(f"{shown} holds {', '.join(content.names)} and not just {name}")
            elif mismatch := needed.mismatch(content):
                if is_named:
                    refusals.append(f"{shown} is from another compile: it {mismatch}")
            else:
                fitting.append(FoundObject(path, content))
        return fitting

    def _is_anothers(self, path: str, module: Module) -> bool:
        """Whether it lies beside a different module that names it. Flags leave names alike."""
        for other in self._modules_in(os.path.dirname(path)):
            assert other.needed_library
            names = {file_name(each) for each in other.needed_library.paths}
            names |= {os.path.splitext(file_name(other.path))[0] + suffix for suffix in _SUFFIXES}
            if os.path.basename(path) in names and not other.has_program_of(module):
                return True
        return False

    def _modules(self, folder: str) -> list[Module]:
        """The modules in a folder that need a library."""
        modules = []
        for path in self._listing(folder):
            if path.endswith(MODULE_SUFFIX):
                with contextlib.suppress(FileError):  # It is reported where it is an input.
                    modules.append(open_module(path))
        return [each for each in modules if each.needed_library]

    def _current(
        self, found: list[FoundObject], root: str | None, refusals: list[str]
    ) -> list[FoundObject]:
        outdated = self._outdated_in(root) if found and root else {}
        current = []
        for each in found:
            if cause := outdated.get(os.path.abspath(each.path)):
                refusals.append(f"{as_text(each.path)} is out of date: {cause}")
            else:
                current.append(each)
        return current

    def _outdated(self, root: str) -> dict[str, str]:
        """Why ninja would build an object again, by its absolute path."""
        from collect_stats.ninja.audit import NinjaBuild

        manifests, log = find_manifests(root), log_of(root)
        if not manifests or not log:
            return {}
        paths = (path for each in self._objects_in(root).values() for path in each)
        files = [BuiltFile(os.path.relpath(path, root)) for path in paths]
        states = NinjaBuild(root, log, files).audit(manifests).states
        return {
            os.path.abspath(os.path.join(root, path)): state.outdated_by
            for path, state in states.items()
            if state.outdated_by
        }


def objects_of(artifact: Artifact) -> list[str]:
    """The files of which only the allocated sections ship."""
    if isinstance(artifact, PlainArtifact) and artifact.detailed.container == CONTAINER:
        return [artifact.detailed.path or artifact.name]
    if isinstance(artifact, Module) and artifact.needed_library:
        return [each.path for each in artifact.needed_library.found]
    return []


def _the_one(found: Sequence[FoundObject]) -> FoundObject:
    for other in found:
        if other.content != found[0].content:
            both = f"{as_text(found[0].path)} and {as_text(other.path)}"
            raise _Unusable(f"{both} differ, and either could be its static library")
    return found[0]


def _listing(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder or os.curdir))]
    except OSError:
        return []


def _read(path: str) -> StaticObject | FileError | None:
    """The library in an object. None for a sound file without one that we can read, as Mach-O."""
    try:
        with open_window(path) as data:
            if len(data) <= len(elf.MAGIC):
                raise FormatError("is empty or cut short")
            if data[:4] != elf.MAGIC or elf.is_big_endian(data):
                return None
            return read_object(data)
    except FileError as error:
        return FileError(error.path, f"is a damaged static library: {error.cause}; build it again")
