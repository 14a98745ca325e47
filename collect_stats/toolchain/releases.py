"""Turns what `--compiler` names into toolchains, and installs the releases that are not here."""

import functools
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import CollectStatsError, FileError, UsageError
from collect_stats.files import as_text
from collect_stats.model.quantities import plural, show
from collect_stats.process.scratch import require_posix
from collect_stats.toolchain.compiler import COMPILER, Toolchain
from collect_stats.toolchain.release_names import ReleaseRange, parse_releases, stable
from collect_stats.toolchain.release_store import DOWNLOAD_BYTES, RELEASE_BYTES, ReleaseStore
from collect_stats.toolchain.release_wheels import Listing, PipFailed, list_versions
from collect_stats.toolchain.runtimes import find_runtime


def toolchain_named(name: str | None, store: ReleaseStore, tell: Diagnostics) -> Toolchain:
    """The toolchain of a path or a release. Without a name, the one that is installed."""
    if name is None:
        return Toolchain.find(None)
    meant = _meaning_of(name)
    if isinstance(meant, ReleaseRange) and meant.is_sweep:
        raise UsageError(f"{name} is a range, which only `compare` takes; name one release")
    return toolchains_named([name], store, tell)[0]


def toolchains_named(
    names: Sequence[str], store: ReleaseStore, tell: Diagnostics
) -> list[Toolchain]:
    """A toolchain for each path and release, and for each release of a range, oldest first.

    A release of a range that cannot be had is left out, with a warning.
    """
    meanings = [_meaning_of(name) for name in names]
    ranges = [each for each in meanings if isinstance(each, ReleaseRange)]
    releases = _Releases(store, tell).toolchains_of(ranges) if ranges else {}
    return [
        toolchain
        for each in meanings
        for toolchain in (releases[each] if isinstance(each, ReleaseRange) else [each])
    ]


def _meaning_of(name: str) -> Toolchain | ReleaseRange:
    """A program wins over a release of its name. A folder is no compiler, so it does not."""
    if shutil.which(name):
        return Toolchain.find(name)
    if shutil.which(here := os.path.join(os.curdir, name)) and name[:1] in "vV0123456789":
        return Toolchain.find(here)
    if not (releases := parse_releases(name)):
        return Toolchain.find(name)
    if os.path.isfile(name):
        other = name[1:] if name[0] in "vV" else f"v{name}"
        cause = f"is ambiguous: it is a file that cannot be run; for the release, write {other}"
        raise FileError(as_text(name), cause)
    return releases


def _beside_python() -> dict[str, Toolchain]:
    """The release that this Python has, if its runtime is of that release too."""
    folder = Path(sys.executable).parent
    if not shutil.which(COMPILER, path=folder):
        return {}
    toolchain = Toolchain(str(folder / COMPILER))
    runtime = find_runtime(None, toolchain, ())
    if runtime and runtime.version and runtime.version == toolchain.release:
        return {runtime.version: toolchain}
    return {}


class _Releases:
    def __init__(self, store: ReleaseStore, tell: Diagnostics) -> None:
        require_posix()
        self._store, self._tell = store, tell
        self._taken = _beside_python()
        self._here = store.usable() | self._taken.keys()
        self._known = store.recall_listing()

    def toolchains_of(self, ranges: list[ReleaseRange]) -> dict[ReleaseRange, list[Toolchain]]:
        chosen = {each: self._versions_of(each) for each in dict.fromkeys(ranges)}
        wanted = dict.fromkeys(version for versions in chosen.values() for version in versions)
        for version in wanted.keys() - self._taken.keys():
            if toolchain := self._store.take(version):
                self._taken[version] = toolchain
        needed = {v for each, versions in chosen.items() if not each.is_sweep for v in versions}
        self._install([each for each in wanted if each not in self._taken], needed)
        found = {
            each: [self._taken[v] for v in versions if v in self._taken]
            for each, versions in chosen.items()
        }
        for each in (each for each in found if not found[each]):
            raise CollectStatsError(
                f"no release from {each.first} to {each.last} could be installed"
            )
        return found

    @functools.cached_property
    def _listing(self) -> Listing:
        listing = list_versions()
        if not listing.failure:
            self._store.remember_listing(listing.versions)
        return listing

    def _versions_of(self, asked: ReleaseRange) -> list[str]:
        """pip is not asked if the newest patches that it last found are all here."""
        known = self._here | set(self._known or ())
        newest = asked.among(known)
        is_exact = not asked.is_sweep and newest == [asked.first]
        is_settled = self._known is not None and not asked.missing_series(known)
        if (is_exact or is_settled) and self._here.issuperset(newest):
            return newest

        listed, failure = self._listing
        available = self._here | set(listed)
        versions = asked.among(available)
        if not failure and (absent := asked.missing_ends(available)):
            raise UsageError(
                f"pip finds no release {' or '.join(absent)} of IREE for this Python; "
                f"there are {', '.join(stable(available)) or 'only nightly builds'}"
            )
        if not versions:
            what = f"{asked.first} to {asked.last}" if asked.is_sweep else asked.first
            others = f"; here are {', '.join(stable(available))}" if stable(available) else ""
            raise CollectStatsError(f"IREE {what} is not in the cache, and {failure}{others}")
        absent = [each for each in newest if failure and each not in available]
        absent += asked.missing_series(known | available if failure else available)
        if absent:
            cause = failure or "pip finds no wheel for this Python"
            lost, left = ", ".join(stable(absent)), ", ".join(versions)
            self._tell.warn(f"IREE {lost} could not be had: {cause}; going on with {left}")
        return versions

    def _install(self, versions: list[str], needed: set[str]) -> None:
        """A failure is an error for the `needed`, and a warning for the others."""
        if not versions:
            return
        folder, size = as_text(self._store.folder), len(versions) * RELEASE_BYTES + DOWNLOAD_BYTES
        what = f"IREE {versions[0]}" if len(versions) == 1 else plural(len(versions), "release")
        free = self._store.free_bytes()
        if free < size:
            cause = f"has {show(free)} free, but installing {what} needs about {show(size)}"
            raise FileError(folder, f"{cause}; make room, or choose another --cache-dir")
        self._tell.say(f"about {show(size)} of disk is needed for {what}, in {folder}")
        for number, version in enumerate(versions, 1):
            step = f" ({number} of {len(versions)})" if len(versions) > 1 else ""
            try:
                self._taken[version] = self._store.install(version, self._tell, step)
            except PipFailed as cause:
                message = f"IREE {version} could not be installed: {cause}"
                if version in needed:
                    raise CollectStatsError(message) from None
                self._tell.warn(message)
