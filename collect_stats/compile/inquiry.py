"""What `--weights`, `--parameters` and `--advice` find out about each compiled module."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from benchmark_defs.paths import MODULE_FILENAME
from collect_stats.collect.evidence import evidence_on
from collect_stats.collect.named_weights import Namer
from collect_stats.collect.parameter_files import ParameterChecker
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import as_text
from collect_stats.model.advice import Evidence
from collect_stats.model.report import Entry, Problem
from collect_stats.model.totals import with_whole_files
from collect_stats.model.weights import NamedWeights
from collect_stats.read.artifacts import read_artifacts


class Inquiry:
    """Reads the given files once, for all the compiles of a command. Nothing of it is cached."""

    def __init__(
        self, weights: Sequence[str], parameters: Sequence[str], advice: bool, tell: Diagnostics
    ) -> None:
        # Several compiles end at once, and their progress is what the user is shown.
        self._tell, self._lock = Diagnostics(tell.warn, tell.note), threading.Lock()
        self._advice = advice
        self._checker = ParameterChecker(parameters, self._tell) if parameters else None
        self._namer = Namer(weights, self._tell, is_unasked=True)
        self.changes_names = bool(weights or parameters)
        self.module_count = 0  # Once they are planned.

    def with_parameters(self, entry: Entry) -> Entry:
        if self._checker is None:
            return entry
        with self._lock:
            return with_whole_files(self._checker.with_statuses(entry, None))

    def naming(self, entry: Entry, folder: Path, model: Path) -> NamedWeights | None:
        with self._lock:
            return self._namer.naming(entry, os.fspath(folder / MODULE_FILENAME), "", str(model))

    def evidence(self, entry: Entry, folder: Path, model: Path) -> Evidence | None:
        if not self._advice:
            return None
        path = os.fspath(folder / MODULE_FILENAME)
        near = model.relative_to(Path.cwd()) if model.is_relative_to(Path.cwd()) else model
        with self._tell.catching(entry.name):
            [artifact] = read_artifacts(path, entry.name)
            sources, is_alone = [as_text(near)], self.module_count == 1
            return evidence_on(entry, artifact, path, "", sources, self._tell, is_alone=is_alone)
        return None

    def concluded(self) -> list[Problem]:
        """Warns of sources that belong to no module, and gives the problems."""
        self._namer.warn_of_idle_sources()
        return self._tell.problems
