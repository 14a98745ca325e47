"""Why ninja would run a module's command again, told from the manifest, the log and the files.

Ninja also reruns what has no output, such as a CMake target. That alone outdates nothing here.
"""

import os
from collections.abc import Collection

from collect_stats.collect.file_times import FileTimes
from collect_stats.files import as_text
from collect_stats.read.ninja.discovered import DiscoveredInputs
from collect_stats.read.ninja.edge import Edge
from collect_stats.read.ninja.manifest import Manifest
from collect_stats.read.ninja.records import Records


def _shown(path: bytes) -> str:
    return as_text(os.fsdecode(path))


class Rebuilds:
    """`modules` are edges of `manifest`. Only they and what they depend on are looked at."""

    def __init__(
        self, build_dir: str, log: str, manifest: Manifest, modules: Collection[Edge]
    ) -> None:
        self._manifest = manifest
        self._regeneration = manifest.edge(manifest.name)
        roots = [*modules, self._regeneration] if self._regeneration else modules
        self._inputs = self._walk(roots, DiscoveredInputs(build_dir, manifest.builddir))
        self._records = Records(log, {path for edge in self._inputs for path in edge.outputs})
        self._times = FileTimes(build_dir, manifest.name, log, modules, self._records)
        sources = {path for paths in self._inputs.values() for path in paths}
        self._source_folders = {
            os.path.dirname(path)
            for path in sources
            if self._is_source(path) and self._times.status(path)
        }
        self._causes: dict[Edge, str] = {}
        self._newest_behind_alias: dict[Edge, tuple[int, bytes]] = {}
        for edge in self._inputs:
            if cause := self._find_cause(edge):
                self._causes[edge] = cause

    def cause(self, edge: Edge) -> str | None:
        if edge in self._causes:
            cause = self._causes[edge]
            return "its command has changed" if cause == self._other_command(edge) else cause
        if self._regeneration in self._causes:
            return f"{self._causes[self._regeneration]}, and {_shown(self._manifest.name)} is older"
        return None

    def _walk(
        self, roots: Collection[Edge], discovered: DiscoveredInputs
    ) -> dict[Edge, list[bytes]]:
        """Each edge with its inputs, after those that it depends on. A cycle is cut anywhere."""
        ordered: dict[Edge, list[bytes]] = {}
        entered: dict[Edge, list[bytes]] = {}
        stack = [(edge, False) for edge in roots]
        while stack:
            edge, is_leaving = stack.pop()
            if is_leaving:
                ordered[edge] = entered[edge]
            elif edge not in entered:
                entered[edge] = edge.inputs if edge.is_phony else edge.inputs + discovered.of(edge)
                stack.append((edge, True))
                makers = filter(None, map(self._manifest.edge, entered[edge]))
                stack += [(maker, False) for maker in makers]
        return ordered

    def _is_source(self, path: bytes) -> bool:
        maker = self._manifest.edge(path)
        return maker is None or (maker.is_phony and not maker.inputs)

    def _other_command(self, edge: Edge) -> str:
        return f"the command for {_shown(edge.outputs[0])} has changed"

    def _find_cause(self, edge: Edge) -> str | None:
        newest = (0, b"")
        for path in self._inputs[edge]:
            maker = self._manifest.edge(path)
            if maker in self._causes:
                return self._causes[maker]
            if maker is None and self._was_deleted(path):
                return f"{_shown(path)} is gone"
            newest = max(newest, (self._times.changed_ns(path), path))
            if maker in self._newest_behind_alias:
                newest = max(newest, self._newest_behind_alias[maker])
        if edge.is_phony:
            self._newest_behind_alias[edge] = newest
            return None
        if self._records.has_other_command(edge):
            return self._other_command(edge)
        built_ns = self._built_ns(edge)
        if built_ns is not None and newest[0] > built_ns:
            return f"{_shown(newest[1])} has changed"
        return None

    def _was_deleted(self, path: bytes) -> bool:
        """Where all the sources of a folder are missing, the build was only parted from them."""
        return (
            self._times.is_in_place
            and self._times.status(path) is None
            and os.path.dirname(path) in self._source_folders
        )

    def _built_ns(self, edge: Edge) -> int | None:
        """The time that no input may be newer than."""
        record = self._records.of(edge)
        logged = [record.mtime_ns] if record and record.mtime_ns else []
        if edge is self._regeneration:  # People also run the generator themselves.
            manifest = self._times.status(self._manifest.name)
            return max([*logged, manifest.st_mtime_ns if manifest else 0])
        written = [each.st_mtime_ns for each in map(self._times.status, edge.outputs) if each]
        # A `restat` command may leave its outputs alone, and then only the log shows that it ran.
        if logged and edge.value(b"restat"):
            return logged[0]
        return min(logged + written, default=None)
