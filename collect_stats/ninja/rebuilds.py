"""Why ninja would run a module's command again, told from the manifest, the log and the files.

Ninja reruns some steps every time, such as a CMake target. That alone outdates nothing here.
"""

import functools
import os
import stat
from collections.abc import Collection

from collect_stats.files import as_text
from collect_stats.ninja.discovered import Discovered
from collect_stats.ninja.edge import Edge
from collect_stats.ninja.last_runs import LastRuns
from collect_stats.ninja.lines import TICK_NS
from collect_stats.ninja.manifest import Manifest
from collect_stats.read.find import status_of


def _shown(path: bytes) -> str:
    return as_text(os.fsdecode(path))


class Rebuilds:
    """Judges `modules`, which are edges of `manifest`, and only what they depend on.

    A copy of a build is not held against the sources around it.
    """

    def __init__(
        self,
        build_dir: str,
        log: str | None,
        manifest: Manifest,
        modules: Collection[Edge],
        *,
        is_copy: bool,
        was_written_here: bool,
    ) -> None:
        self._manifest, self._modules = manifest, set(modules)
        self._is_copy, self._was_written_here = is_copy, was_written_here
        folder = os.fsencode(build_dir)
        self._status = functools.cache(lambda path: status_of(os.path.join(folder, path)))
        self._discovered = Discovered(build_dir, manifest.builddir)
        self._regeneration = manifest.edge(manifest.name)
        self._inputs = self._walk([*modules, *filter(None, [self._regeneration])])
        outputs = {path for edge in self._inputs for path in edge.outputs}
        self._output_folders = {os.path.dirname(path) or b"." for path in outputs}
        self._runs = LastRuns(log, outputs) if log else None
        paths = {path for paths in self._inputs.values() for path in paths}
        self._source_folders = {
            os.path.dirname(path) for path in paths if self._is_source(path) and self._status(path)
        }
        self._log_ns = status.st_mtime_ns if log and (status := status_of(log)) else 0
        self._keeps_times = not is_copy and any(
            self._ran_at(edge, status.st_mtime_ns)
            for edge in modules
            for status in filter(None, map(self._status, edge.outputs))
        )
        self._causes: dict[Edge, str] = {}
        self._newest_behind_alias: dict[Edge, tuple[int, bytes]] = {}
        for edge in self._inputs:
            if cause := self._find_cause(edge):
                self._causes[edge] = cause

    @property
    def saw_sources(self) -> bool:
        return not self._is_copy and bool(self._source_folders)

    def cause(self, edge: Edge) -> str | None:
        if edge in self._causes:
            return self._causes[edge].replace(self._command_of(edge), "its command")
        if self._regeneration in self._causes:
            return f"{self._causes[self._regeneration]}, and {_shown(self._manifest.name)} is older"
        return None

    def _walk(self, roots: Collection[Edge]) -> dict[Edge, list[bytes]]:
        """Each edge with its inputs, after those that it depends on. A cycle is cut anywhere."""
        ordered: dict[Edge, list[bytes]] = {}
        entered: dict[Edge, list[bytes]] = {}
        stack = [(edge, False) for edge in roots]
        while stack:
            edge, is_leaving = stack.pop()
            if is_leaving:
                ordered[edge] = entered[edge]
            elif edge not in entered:
                entered[edge] = self._inputs_of(edge)
                stack.append((edge, True))
                makers = filter(None, map(self._manifest.edge, entered[edge]))
                stack += [(maker, False) for maker in makers]
        return ordered

    def _inputs_of(self, edge: Edge) -> list[bytes]:
        if edge.is_phony:
            return edge.inputs
        added = self._discovered.additions_to(edge)
        reported = self._discovered.reported_inputs(edge)
        return [*edge.inputs, *reported, *(added.inputs if added else ())]

    def _is_source(self, path: bytes) -> bool:
        maker = self._manifest.edge(path)
        return maker is None or (maker.is_phony and not maker.inputs)

    def _command_of(self, edge: Edge) -> str:
        return f"the command for {_shown(edge.outputs[0])}"

    def _find_cause(self, edge: Edge) -> str | None:
        built_ns = None if edge.is_phony else self._built_ns(edge)
        newest = (0, b"")
        for path in self._inputs[edge]:
            maker = self._manifest.edge(path)
            if maker in self._causes:
                return self._causes[maker]
            if maker is None and self._was_deleted(path, edge, built_ns):
                return f"{_shown(path)} is gone"
            if maker not in self._newest_behind_alias or not maker.inputs:
                newest = max(newest, (self._changed_ns(path, maker), path))
            elif not (status := self._status(path)):
                newest = max(newest, self._newest_behind_alias[maker])
            elif not stat.S_ISDIR(status.st_mode):  # Ninja looks no further than such a file.
                newest = max(newest, (self._changed_ns(path, maker), path))
        if edge.is_phony:
            self._newest_behind_alias[edge] = newest
            return None
        if self._runs is None and self.saw_sources:
            return "ninja has no log that says it was built"
        if self._runs and not edge.value(b"generator"):
            if self._runs.of(edge) is None:
                return f"{self._command_of(edge)} has never succeeded"
            if self._runs.has_other_command(edge):
                return f"{self._command_of(edge)} has changed"
        if built_ns is not None and newest[0] > built_ns:
            return f"{_shown(newest[1])} has changed"
        return None

    def _changed_ns(self, path: bytes, maker: Edge | None) -> int:
        """When an input last changed, or 0 if its time says nothing about this build."""
        status = self._status(path)
        if status is None or path in self._output_folders:  # The build itself touches those.
            return 0
        if maker and not maker.is_phony:
            if not self._keeps_times and not self._ran_at(maker, status.st_mtime_ns):
                return 0 if self._restats(maker) else self._built_ns(maker) or 0
        elif self._is_copy:
            return 0
        # An mtime in the future would otherwise outlast every rebuild.
        return min(status.st_mtime_ns, _arrival_ns(status))

    def _ran_at(self, edge: Edge | None, moment_ns: int) -> bool:
        if edge is None or self._runs is None or (run := self._runs.of(edge)) is None:
            return False
        return self._runs.was_running_at(run, moment_ns)

    def _was_deleted(self, path: bytes, edge: Edge, built_ns: int | None) -> bool:
        """Whether an input was deleted. With no source left around it, it was only left behind."""
        if self._is_copy or self._status(path):
            return False
        folder = os.path.dirname(path)
        folder_status = self._status(folder or b".")
        # A depfile may name a file that never was, and ninja then reruns the step every time.
        # Deleting a file touches its folder, as the build does with the folders that it writes in.
        if path not in edge.inputs and folder_status:
            is_written_in = (folder or b".") in self._output_folders
            since_ns = self._log_ns + TICK_NS if is_written_in else built_ns or 0
            if folder_status.st_mtime_ns <= since_ns:
                return False
        if folder_status and self._was_written_here:
            return True
        while folder not in self._source_folders:
            if folder == (folder := os.path.dirname(folder)) or folder.endswith(b".."):
                return False
        return True

    def _built_ns(self, edge: Edge) -> int | None:
        """The time that no input may be newer than."""
        run = self._runs.of(edge) if self._runs else None
        logged_ns = run.mtime_ns if run else None
        outputs = list(filter(None, map(self._status, edge.outputs)))
        if edge is self._regeneration:  # People also run the generator themselves.
            manifest = self._status(self._manifest.name)
            return max(logged_ns or 0, manifest.st_mtime_ns if manifest else 0)
        if logged_ns is None:
            return min((each.st_mtime_ns for each in outputs), default=None)
        # A command such as `tar x` gives its outputs an old mtime, which older logs repeat.
        arrivals = [_arrival_ns(each) for each in outputs]
        if arrivals and all(self._ran_at(edge, each) for each in arrivals):
            is_backdated = any(each.st_mtime_ns == logged_ns for each in outputs)
            return min(arrivals) if is_backdated else logged_ns
        if edge in self._modules and not self._restats(edge):  # An older file may have replaced it.
            return min([logged_ns, *(each.st_mtime_ns for each in outputs)])
        return logged_ns

    def _restats(self, edge: Edge) -> bool:
        """Whether the command may leave its outputs alone, so that only the log shows it ran."""
        added = self._discovered.additions_to(edge)
        return bool(edge.value(b"restat") or (added and added.value(b"restat")))


def _arrival_ns(status: os.stat_result) -> int:
    """When the file got its present content in this place, at the latest."""
    if os.name == "nt":  # There the ctime is the time of creation.
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ctime_ns
