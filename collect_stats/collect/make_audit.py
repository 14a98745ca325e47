"""Holds the modules of a Make build against its rules. Make is not run: even `-n` runs commands."""

import functools
import os
import re
from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats import limits
from collect_stats.files import as_text
from collect_stats.model.log import MODULE_SUFFIX
from collect_stats.ninja.file_state import Audit, BuiltFile, FileState
from collect_stats.read.cmake import is_configured_elsewhere
from collect_stats.read.find import status_of
from collect_stats.read.makefile import Makefile
from collect_stats.read.text import read_text

_CONFIGURED = "CMakeFiles/cmake.check_cache"
_CONFIGURATION_INPUTS = "CMakeFiles/Makefile.cmake"
_MOST_STEPS = 100_000


class MakeBuild:
    """The build of the Makefile `name` in the folder `root`."""

    def __init__(self, root: str, name: str) -> None:
        self._root, self._makefile = root, Makefile(root, name)
        self._status = functools.cache(lambda path: status_of(os.path.join(root, path)))
        self._inputs_of = functools.cache(self._makefile.inputs_of)
        self._is_copy = is_configured_elsewhere(root)

    def audit(self, files: Sequence[BuiltFile]) -> Audit:
        """Judges those of `files` that the Makefile has a rule for."""
        states = {each.path: state for each in files if (state := self._state_of(each.path))}
        return Audit(states, self._missing())

    def _missing(self) -> list[str]:
        targets = self._makefile.built_by_default()
        absent = (e for e in targets if e.endswith(MODULE_SUFFIX) and not self._status(e))
        inside = (each for each in absent if not (self._is_copy and os.path.isabs(each)))
        return sorted(
            as_text(os.path.relpath(os.path.join(self._root, p), self._root)) for p in inside
        )

    def _state_of(self, path: str) -> FileState | None:
        """What the file's rule says of it, or None if it has none."""
        spellings = (path, os.path.abspath(os.path.join(self._root, path)))
        inputs = next(filter(None, map(self._inputs_of, spellings)), None)
        if inputs is None or (module := self._status(path)) is None:
            return None
        modules = (
            os.path.join(self._root, each) for each in inputs if each.endswith(MODULE_SUFFIX)
        )
        state = FileState(made_from=tuple(map(os.path.realpath, modules)))
        if self._is_copy:
            return state
        if cause := self._reconfiguration:
            return replace(state, outdated_by=cause)
        paths, seen, doubt = list(inputs), set[str](), None
        for each in paths:
            if each in seen or len(seen) > _MOST_STEPS:
                continue
            seen.add(each)
            status, own = self._status(each), self._inputs_of(each)
            paths += own or ()
            if "$" in each and not status:
                doubt = "its rule in the Makefile has inputs that only make can work out"
            elif status is None and own is None:
                doubt = f"{as_text(each)} is gone, or make finds it elsewhere"
            elif path.startswith(os.path.join(each, "")):
                continue  # The build itself touches the module's folders.
            elif status and min(status.st_mtime_ns, status.st_ctime_ns) > module.st_mtime_ns:
                return replace(state, outdated_by=f"{as_text(each)} has changed")
        is_parted = not any(self._status(each) for each in seen) and not any("$" in e for e in seen)
        return state if is_parted else replace(state, doubt=doubt, saw_sources=not doubt)

    @functools.cached_property
    def _reconfiguration(self) -> str | None:
        """Why CMake would write the Makefiles again, after which any command may differ."""
        configured = self._status(_CONFIGURED)
        if not configured or not self._status(_CONFIGURATION_INPUTS):
            return None
        text = os.fsdecode(
            bytes(read_text(os.path.join(self._root, _CONFIGURATION_INPUTS), limits.CONFIG_BYTES))
        )
        listed = text.partition("set(CMAKE_MAKEFILE_DEPENDS")[2].partition("\n  )")[0]
        for path in re.findall(r'"(.+)"', listed):
            if (status := self._status(path)) and status.st_mtime_ns > configured.st_mtime_ns:
                return f"{as_text(path)} has changed, and the Makefile is older"
        return None
