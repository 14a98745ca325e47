"""Which times in a build folder can be believed. Copying loses some, and a checkout sets others.

A file's ctime cannot be copied. Where it equals the mtime, the file was written in this place.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from collect_stats.read.ninja.clock import MS, TICK_NS

if TYPE_CHECKING:
    from collect_stats.read.ninja.edge import Edge
    from collect_stats.read.ninja.records import Record, Records

_COPYING_NS = 1000 * MS


def status_of(path: str | bytes) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _arrival_ns(status: os.stat_result) -> int:
    """When the file got its present content in this place, at the latest."""
    if os.name == "nt":  # There the ctime is the time of creation.
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ctime_ns


class FileTimes:
    """`modules` are the edges that make them. Paths are as the manifest spells them."""

    def __init__(
        self, build_dir: str, manifest: bytes, log: str, modules: Iterable[Edge], records: Records
    ) -> None:
        self._folder = os.fsencode(build_dir)
        self._statuses: dict[bytes, os.stat_result | None] = {}
        self._manifest = manifest
        self._records = records
        # Whether ninja works in this folder. Otherwise it is a copy, with other files around it.
        self.is_in_place = False
        self._copied_ns: int | None = None
        last_used = max(
            status.st_mtime_ns if status else 0
            for status in (status_of(log), self.status(manifest))
        )
        for edge in modules:
            record = records.of(edge)
            if record is None or record.mtime_ns is None:
                continue
            kept = self._with_logged_time(edge, record, record.mtime_ns)
            if kept:
                self._copied_ns = max(self._copied_ns or 0, *map(_arrival_ns, kept))
            if not self._has_moved(edge) and (
                self._predates(edge, record.mtime_ns)
                or any(_arrival_ns(each) < max(last_used, each.st_mtime_ns + 1) for each in kept)
            ):
                self.is_in_place = True
                break

    def status(self, path: bytes) -> os.stat_result | None:
        if path not in self._statuses:
            self._statuses[path] = status_of(os.path.join(self._folder, path))
        return self._statuses[path]

    def changed_ns(self, path: bytes) -> int:
        """When an input last changed, or 0 if its time says nothing about this build."""
        status = self.status(path)
        if status is None:
            return 0
        # An mtime in the future would otherwise outlast every rebuild.
        changed = min(status.st_mtime_ns, _arrival_ns(status))
        if self.is_in_place:
            return changed
        is_inside = not os.path.isabs(path) and not path.startswith(b"../")
        if is_inside and self._copied_ns is not None and changed > self._copied_ns:
            return changed
        return 0

    def _has_moved(self, edge: Edge) -> bool:
        """CMake names each output twice, and the absolute path says where the folder was."""
        for path in filter(os.path.isabs, edge.outputs):
            twin = next((each for each in edge.outputs if path.endswith(b"/" + each)), None)
            here = os.path.join(self._folder, twin or path)
            if self.status(path) is None or os.path.realpath(path) != os.path.realpath(here):
                return self.status(twin) is not None if twin else True
        return False

    def _predates(self, edge: Edge, logged_ns: int) -> bool:
        """Whether the manifest or an output has lain here untouched since before the command."""
        statuses = filter(None, map(self.status, [self._manifest, *edge.outputs]))
        return any(_arrival_ns(each) == each.st_mtime_ns <= logged_ns for each in statuses)

    def _with_logged_time(self, edge: Edge, record: Record, logged_ns: int) -> list[os.stat_result]:
        """The outputs that still have the mtime which the logged command gave them."""
        statuses = list(filter(None, map(self.status, edge.outputs)))
        exact = [each for each in statuses if each.st_mtime_ns == logged_ns]
        if exact or self._records.version < 6 or edge.value(b"restat"):
            return exact
        # For a plain rule, later logs hold the command's start.
        end_ns = logged_ns + record.duration_ms * MS
        manifest = self.status(self._manifest)
        # A copy that follows the build at once can fall into the same tick as the command's end.
        may_be_copy = manifest and logged_ns < manifest.st_mtime_ns < end_ns + _COPYING_NS
        end_ns += -TICK_NS if may_be_copy else TICK_NS
        return [each for each in statuses if logged_ns <= each.st_mtime_ns <= end_ns]
