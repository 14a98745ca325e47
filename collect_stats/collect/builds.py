"""Finds the builds that made some files, which need not lie where ninja or make ran."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collect_stats.errors import Warn
from collect_stats.files import StrPath
from collect_stats.model.log import is_absolute
from collect_stats.ninja import folders
from collect_stats.ninja.log import ModuleLine, read_module_lines
from collect_stats.read.artifacts import searched_suffixes

_MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
_BUILD_FILES = {*folders.LOG_NAMES, *_MAKEFILE_NAMES, "build.ninja"}


class BuildFolder(NamedTuple):
    root: StrPath  # Where the build runs: its rules are there, and their paths start there.
    log: StrPath | None = None
    lines: tuple[ModuleLine, ...] = ()
    is_own_log: bool = True  # One from elsewhere says nothing about the manifest in `root`.
    makefile: str | None = None


def ninja_build_in(folder: StrPath, log: StrPath | None, warn: Warn) -> BuildFolder | None:
    """The build of `log`, or else of the log or the manifest that `folder` has."""
    own = folders.log_of(folder)
    log = log or own
    if log is None:
        has_manifest = os.path.isfile(os.path.join(folder, "build.ninja"))
        return BuildFolder(folder) if has_manifest else None
    lines = read_module_lines(log, warn, searched_suffixes())
    is_own = os.path.isfile(log) and (_lies_in(log, folder) or _is_same(log, own))
    return BuildFolder(_root_of(folder, lines) if is_own else folder, log, tuple(lines), is_own)


def make_build_in(folder: StrPath) -> BuildFolder | None:
    names = (name for name in _MAKEFILE_NAMES if os.path.isfile(os.path.join(folder, name)))
    return next((BuildFolder(folder, makefile=name) for name in names), None)


def build_folders_above(paths: Iterable[str]) -> Iterator[str]:
    """Those that hold a log, a manifest or a Makefile, nearest first, also behind a link."""
    seen: set[str] = set()
    for path in paths:
        for spelt in (path, os.path.realpath(path)):
            for folder in folders.folders_above(spelt):
                if folder in seen:
                    break
                seen.add(folder)
                if any(os.path.isfile(os.path.join(folder, name)) for name in _BUILD_FILES):
                    yield folder


def _root_of(folder: StrPath, lines: list[ModuleLine]) -> StrPath:
    """`folder` has the log, but may be only the `builddir`."""
    if folders.find_manifests(folder):
        return folder
    paths = [line.path for line in lines if not is_absolute(line.path)]
    if any(os.path.lexists(os.path.join(folder, path)) for path in paths):
        return folder
    if root := folders.folder_that_logs_into(folder):
        return root
    # The manifest may be missing or have another name. Then the paths lead through `folder`.
    for root in folders.folders_above(folder):
        inside = os.path.join(os.path.relpath(folder, root), "")
        if any(p.startswith(inside) and os.path.lexists(os.path.join(root, p)) for p in paths):
            return root
    return folder


def _lies_in(log: StrPath, folder: StrPath) -> bool:
    parent = os.path.join(os.path.realpath(os.path.dirname(log)), "")
    return parent.startswith(os.path.join(os.path.realpath(folder), ""))


def _is_same(log: StrPath, other: str | None) -> bool:
    return other is not None and os.path.samefile(log, other)
