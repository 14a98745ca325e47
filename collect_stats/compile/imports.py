"""Imports each ONNX model once, for all its targets and runs."""

import contextlib
import shlex
import shutil
import tempfile
import threading
from pathlib import Path

from collect_stats.compile.cache.store import Cache
from collect_stats.compile.digests import stamp
from collect_stats.compile.measure.process import Command, run_in_turns
from collect_stats.compile.onnx import IMPORTER, Import
from collect_stats.errors import CollectStatsError
from collect_stats.model.report import Measurement

_IMPORTED = "model.mlir"


class ImportFailed(CollectStatsError):
    def __init__(self, message: str, command: str, log: Path) -> None:
        super().__init__(message)
        self.command, self.log = command, log


class Imports:
    def __init__(self, scratch: Path, cache: Cache | None, stop: threading.Event) -> None:
        self._scratch, self._cache, self._stop = scratch, cache, stop
        self._locks: dict[object, threading.Lock] = {}
        self._done: dict[object, Path] = {}

    def mlir_of(self, planned: Import, key: str | None, timeout: float | None) -> Path:
        """A private copy, which lasts as long as the scratch folder."""
        identity = tuple((path, stamp(path)) for path in planned.inputs)
        with self._locks.setdefault(identity, threading.Lock()):
            if identity not in self._done:
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                if self._cache and key:
                    self._through_cache(self._cache, key, planned, folder, timeout)
                else:
                    self._run(planned, folder, timeout)
                self._done[identity] = folder / _IMPORTED
            return self._done[identity]

    def _through_cache(
        self, cache: Cache, key: str, planned: Import, folder: Path, timeout: float | None
    ) -> None:
        with cache.locked(key, self._stop):
            if stored := cache.find(key):
                with contextlib.suppress(OSError):  # It may be evicted at any moment.
                    shutil.copyfile(stored.folder / _IMPORTED, folder / _IMPORTED)
                    return
            before = [stamp(path) for path in planned.inputs]
            self._run(planned, folder, timeout)
            if before == [stamp(path) for path in planned.inputs]:
                with contextlib.suppress(OSError):  # Storing the compile will warn of the cause.
                    cache.store(key, folder, Measurement())

    def _run(self, planned: Import, folder: Path, timeout: float | None) -> None:
        argv, log = [*planned.argv, "-o", _IMPORTED], folder.with_suffix(".log")
        if failure := run_in_turns([Command(argv, log, folder)], self._stop, timeout)[0].failure:
            if b"onnx` Python package" in (text := log.read_bytes()) or b"named 'onnx'" in text:
                failure = "needs the onnx package; install it with `pip install onnx`"
            raise ImportFailed(f"{IMPORTER} {failure}", shlex.join(argv), log)
