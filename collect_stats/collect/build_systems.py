"""Finds the ninja and Make builds around some modules, and asks them what they know of those.

A module need not lie where ninja or make ran.
"""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from collect_stats.collect.inputs import Input
from collect_stats.errors import FileError, Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import ARTIFACTS_DIR, is_absolute
from collect_stats.ninja import folders
from collect_stats.ninja.file_state import Audit, BuiltFile, FileState
from collect_stats.ninja.log import ModuleLine, ModuleTimes, read_module_lines
from collect_stats.read.artifacts import searched_suffixes
from collect_stats.read.find import folders_above, lies_in, relative_path

if TYPE_CHECKING:
    from collect_stats.ninja.manifest import Manifest

_MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
_BUILD_FILES = {*folders.LOG_NAMES, *_MAKEFILE_NAMES, "build.ninja"}


class BuildFolder(msgspec.Struct, frozen=True):
    root: StrPath  # Where the build runs: its rules are there, and their paths start there.
    log: StrPath | None = None
    lines: tuple[ModuleLine, ...] = ()
    is_own_log: bool = True  # One from elsewhere says nothing about the manifest in `root`.
    manifest: "Manifest | None" = None  # Its `build.ninja`, if that is sound.
    makefile: str | None = None


def ninja_build_in(folder: StrPath, log: StrPath | None, warn: Warn) -> BuildFolder | None:
    """The build of `log`, or else of the log or the manifest that `folder` has."""
    manifest = folders.main_manifest(folder)
    own = folders.log_of(folder, manifest)
    log = log or own
    if log is None:
        has_manifest = os.path.isfile(os.path.join(folder, "build.ninja"))
        return BuildFolder(folder, manifest=manifest) if has_manifest else None
    lines = read_module_lines(log, warn, searched_suffixes())
    is_own = os.path.isfile(log) and (
        lies_in(os.path.dirname(log), folder) or bool(own and os.path.samefile(log, own))
    )
    root = _root_of(folder, lines) if is_own else folder
    return BuildFolder(root, log, tuple(lines), is_own, manifest)


class BuildSystems:
    """What the builds that were asked know of some modules, by each module's path.

    `is_base` says that the files are the older side of a comparison.
    """

    def __init__(self, files: Iterable[Input], warn: Warn, *, is_base: bool = False) -> None:
        self._unclaimed = {each.path: each.stats_path for each in files}
        self._warn, self._is_base = warn, is_base
        self._searched: set[str] = set()
        self._ninja_roots: set[str] = set()
        self._lines: dict[str, ModuleLine] = {}
        self._lines_by_target: dict[str, ModuleLine] = {}
        self.states: dict[str, FileState] = {}
        self.missing: list[str] = []  # What those builds should have made, wherever it belongs.
        self.gone: list[str] = []  # In the given build's log, but no longer on disk.
        self.has_log = False

    def ask(self, build: BuildFolder, *, is_given: bool = False) -> bool:
        """Notes what `build` knows of the files that no other has claimed, and whether any."""
        root = os.fspath(build.root)
        if build.is_own_log and not build.makefile:
            self._ninja_roots.add(os.path.realpath(root))
        paths = {as_text(relative_path(path, root)): path for path in self._unclaimed}
        times = ModuleTimes(build.lines, as_text(os.path.abspath(root)), paths)
        logged = times.by_path.keys() - paths.keys()
        gone = sorted(key for key in logged if not os.path.lexists(os.path.join(root, key)))
        audit = self._audit(build, paths, times, logged)
        known = (paths.keys() & times.by_path.keys()) | (paths.keys() & audit.states.keys())
        for key in known:
            if line := times.by_path.get(key):
                self._lines.setdefault(paths[key], line)
            if state := audit.states.get(key):
                self.states[paths[key]] = state
            if build.is_own_log:
                del self._unclaimed[paths[key]]
        self.missing += (os.path.normpath(os.path.join(root, key)) for key in audit.missing)
        self.has_log |= build.log is not None and (is_given or bool(known))
        if is_given:
            self._lines_by_target = times.by_target
            self.gone = [key for key in gone if key not in audit.missing]
        return bool(known)

    def ask_in(self, candidates: Iterable[StrPath]) -> None:
        """Asks the builds that these folders may hold. One that cannot be read is another's."""
        for folder in candidates:
            if (real := os.path.realpath(folder)) in self._searched or real in self._ninja_roots:
                continue
            self._searched.add(real)
            warnings: list[str] = []
            try:
                ninja = ninja_build_in(folder, None, warnings.append)
                is_new = ninja and os.path.realpath(ninja.root) not in self._ninja_roots
                if ninja and is_new and self.ask(ninja):
                    for warning in warnings:
                        self._warn(warning)
                names = (n for n in _MAKEFILE_NAMES if os.path.isfile(os.path.join(folder, n)))
                if makefile := next(names, None):
                    self.ask(BuildFolder(folder, makefile=makefile))
            except FileError:
                pass

    def ask_above(self) -> None:
        """Asks the builds in the folders above the files that are still unclaimed."""
        unclaimed = (path for path in list(self._unclaimed) if path in self._unclaimed)
        self.ask_in(_build_folders_above(unclaimed))

    def as_built(self, file: Input, *, by_target: bool) -> Input:
        """The file with its line of the log and its rule.

        `by_target` is for a file that may have been moved: only its CMake target is the same.
        """
        line = self._lines.get(file.path)
        if line is None and by_target:
            target = "/".join([ARTIFACTS_DIR, *as_text(file.path).split("/")[-2:]])
            line = self._lines_by_target.get(target)
        return msgspec.structs.replace(file, line=line, rule=self.states.get(file.path))

    def _audit(
        self, build: BuildFolder, paths: dict[str, str], times: ModuleTimes, logged: set[str]
    ) -> Audit:
        root = os.fspath(build.root)
        manifests = folders.find_manifests(root) if build.is_own_log else []
        if not manifests and not build.makefile:
            return Audit({}, [])
        files = [BuiltFile(key, None, times.by_path[key]) for key in sorted(logged)]
        for key, path in paths.items():
            stats, line = self._unclaimed[path], times.by_path.get(key)
            files.append(BuiltFile(key, stats and relative_path(stats, root), line))
        if build.makefile:
            from collect_stats.collect.make_audit import MakeBuild

            return MakeBuild(root, build.makefile).audit(files)
        from collect_stats.ninja.audit import NinjaBuild

        log = os.fspath(build.log) if build.log else None
        return NinjaBuild(root, log, files, is_base=self._is_base).audit(manifests, build.manifest)


def _build_folders_above(paths: Iterable[str]) -> Iterator[str]:
    """The folders with a log, a manifest or a Makefile, nearest first, also behind a link."""
    seen: set[str] = set()
    for path in paths:
        for spelt in (path, os.path.realpath(path)):
            for folder in folders_above(spelt):
                if folder in seen:
                    break
                seen.add(folder)
                if any(os.path.isfile(os.path.join(folder, name)) for name in _BUILD_FILES):
                    yield folder


def _root_of(folder: StrPath, lines: list[ModuleLine]) -> StrPath:
    """Where ninja ran. `folder` has the log, but may be only the `builddir`."""
    if folders.find_manifests(folder):
        return folder
    paths = [line.path for line in lines if not is_absolute(line.path)]
    if any(os.path.lexists(os.path.join(folder, path)) for path in paths):
        return folder
    if root := folders.folder_that_logs_into(folder):
        return root
    # The manifest may be missing or have another name. Then the paths lead through `folder`.
    for root in folders_above(folder):
        inside = os.path.join(os.path.relpath(folder, root), "")
        if any(p.startswith(inside) and os.path.lexists(os.path.join(root, p)) for p in paths):
            return root
    return folder
