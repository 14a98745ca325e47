"""Asks the builds around some modules what they know of them, and which other modules they lack."""

import os
from collections.abc import Iterable, Mapping

from collect_stats.collect.audit import Audit, BuiltFile, FileState
from collect_stats.collect.builds import (
    BuildFolder,
    build_folders_above,
    make_build_in,
    ninja_build_in,
)
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.ninja.folders import find_manifests
from collect_stats.ninja.log import ModuleLine
from collect_stats.ninja.module_times import ModuleTimes


class Provenance:
    """`files` maps each module's path to that of its statistics. Results go by the module's path.

    `is_base` says that the files are the older side of a comparison.
    """

    def __init__(
        self, files: Mapping[str, str | None], diagnostics: Diagnostics, *, is_base: bool = False
    ) -> None:
        self._unclaimed, self._diagnostics, self._is_base = dict(files), diagnostics, is_base
        self._searched: set[str] = set()
        self._ninja_roots: set[str] = set()
        self.lines: dict[str, ModuleLine] = {}
        self.lines_by_target: dict[str, ModuleLine] = {}
        self.states: dict[str, FileState] = {}
        self.missing: list[str] = []  # What those builds should have made, wherever it belongs.
        self.gone: list[str] = []  # In the given build's log, but no longer on disk.
        self.has_log = False

    def ask(self, build: BuildFolder, *, is_given: bool = False) -> bool:
        """Returns whether the build knows any of the files that no other has claimed."""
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
                self.lines.setdefault(paths[key], line)
            if state := audit.states.get(key):
                self.states[paths[key]] = state
            if build.is_own_log:
                del self._unclaimed[paths[key]]
        self.missing += (os.path.normpath(os.path.join(root, key)) for key in audit.missing)
        self.has_log |= build.log is not None and (is_given or bool(known))
        if is_given:
            self.lines_by_target = times.by_target
            self.gone = [key for key in gone if key not in audit.missing]
        return bool(known)

    def ask_in(self, folders: Iterable[StrPath]) -> None:
        """Asks the builds that these folders may hold. One that cannot be read is another's."""
        for folder in folders:
            if (real := os.path.realpath(folder)) in self._searched or real in self._ninja_roots:
                continue
            self._searched.add(real)
            warnings: list[str] = []
            try:
                ninja = ninja_build_in(folder, None, warnings.append)
                is_new = ninja and os.path.realpath(ninja.root) not in self._ninja_roots
                if ninja and is_new and self.ask(ninja):
                    for warning in warnings:
                        self._diagnostics.warn(warning)
                if make := make_build_in(folder):
                    self.ask(make)
            except FileError:
                pass

    def ask_above(self) -> None:
        """Asks the builds in the folders above the files that are still unclaimed."""
        self.ask_in(
            build_folders_above(path for path in list(self._unclaimed) if path in self._unclaimed)
        )

    def _audit(
        self, build: BuildFolder, paths: dict[str, str], times: ModuleTimes, logged: set[str]
    ) -> Audit:
        root = os.fspath(build.root)
        manifests = find_manifests(root) if build.is_own_log else []
        if not manifests and not build.makefile:
            return Audit({}, [])
        files = [BuiltFile(key, None, times.by_path[key]) for key in sorted(logged)]
        for key, path in paths.items():
            stats = self._unclaimed[path]
            files.append(
                BuiltFile(key, stats and relative_path(stats, root), times.by_path.get(key))
            )
        if build.makefile:
            from collect_stats.collect.make_audit import audit_make_build

            return audit_make_build(root, build.makefile, files)
        from collect_stats.collect.ninja_audit import audit_ninja_build

        log = os.fspath(build.log) if build.log else None
        return audit_ninja_build(root, log, manifests, files, is_base=self._is_base)


def relative_path(path: str, folder: StrPath) -> str:
    """`path` as seen from `folder`. A link from outside it gives the file that it leads to."""
    # Most paths were made by joining onto `folder`, and `relpath` is slow.
    below = path.removeprefix(os.path.join(folder, ""))
    if below != path and os.pardir not in below and not os.path.isabs(below):
        return os.path.normpath(below)
    try:
        relative = os.path.relpath(path, folder)
        if relative.startswith(os.pardir):
            real = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
            return relative if real.startswith(os.pardir) else real
        return relative
    except ValueError:  # On another drive.
        return path
