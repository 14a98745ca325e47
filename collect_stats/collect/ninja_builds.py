"""Finds the ninja build that made a folder's modules, which need not be where ninja ran."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from collect_stats.collect.troubles import Troubles
from collect_stats.errors import FileError, Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.log import is_absolute
from collect_stats.read.artifacts import searched_suffixes
from collect_stats.read.ninja import folders
from collect_stats.read.ninja.log import ModuleLine, read_module_lines


class NinjaBuild(NamedTuple):
    root: StrPath  # Where ninja runs: the manifest is there, and the log's paths start there.
    log: StrPath
    lines: list[ModuleLine]
    is_own_log: bool = True  # One from elsewhere says nothing about the manifest in `root`.


def build_in(folder: StrPath, log: StrPath | None, warn: Warn) -> NinjaBuild | None:
    """The build of `log`, or else of the log that `folder` has."""
    own = folders.log_of(folder)
    log = log or own
    if log is None:
        return None
    lines = read_module_lines(log, warn, searched_suffixes())
    is_own = os.path.isfile(log) and (_lies_in(log, folder) or _is_same(log, own))
    return NinjaBuild(_root_of(folder, lines) if is_own else folder, log, lines, is_own)


def build_around(modules: Iterable[str], troubles: Troubles) -> NinjaBuild | None:
    """The one build, in any folder above these files, whose log names some of them."""
    real_paths, candidates = set(), dict[str, None]()
    for module in modules:
        real_paths.add(os.path.realpath(module))
        for folder in folders.folders_above(module):
            if folder in candidates:
                break
            candidates[folder] = None
    found: dict[str, tuple[NinjaBuild, list[str]]] = {}
    for folder in candidates:
        warnings: list[str] = []
        try:
            build = build_in(folder, None, warnings.append)
        except FileError:  # Nothing shows that it has to do with these files.
            continue
        if build and not real_paths.isdisjoint(_logged_files(build)):
            found.setdefault(os.path.realpath(build.log), (build, warnings))
    if len(found) > 1:
        roots = ", ".join(as_text(build.root) for build, _ in found.values())
        troubles.warn(
            f"these modules come from several ninja builds ({roots}), so their times are null "
            "and they may be out of date; give one build at a time"
        )
    if len(found) != 1:
        return None
    ((build, warnings),) = found.values()
    for warning in warnings:
        troubles.warn(warning)
    return build


def _logged_files(build: NinjaBuild) -> Iterable[str]:
    paths = (line.path for line in build.lines if "\0" not in line.path)
    return (os.path.realpath(os.path.join(build.root, path)) for path in paths)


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
