"""The pipeline's first stage, which yields MLIR. A model is imported once for all its targets."""

import contextlib
import shlex
import shutil
import tempfile
import threading
from pathlib import Path

from collect_stats.compile.cache.keys import source_key
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.watching import Facts
from collect_stats.digests import unchanged
from collect_stats.errors import CollectStatsError, FileError
from collect_stats.process.children import Bounds, Command, run_in_turns
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.importers import IMPORTERS, Source, advice_on

_IMPORTED = "model.mlir"  # Also for bytecode, which the compiler tells by its content.


class ImportFailed(CollectStatsError):
    def __init__(self, message: str, command: str, log: Path) -> None:
        super().__init__(message)
        self.command, self.log = command, log


class ImportStage:
    def __init__(self, cache: Cache | None, scratch: Path, bounds: Bounds) -> None:
        self._cache, self._scratch, self._bounds = cache, scratch, bounds
        self._locks: dict[object, threading.Lock] = {}
        self._done: dict[object, Path] = {}

    def mlir_of(self, source: Source, compiler: Compiler) -> Path:
        """The model as MLIR. An import is a private copy, in the scratch folder."""
        if not source.importer:
            return source.path
        identity = (*source.stamps.items(), source.importer, source.importer_flags)
        with self._locks.setdefault(identity, threading.Lock()):
            if identity not in self._done:
                folder = Path(tempfile.mkdtemp(dir=self._scratch))
                if self._cache:
                    self._through_cache(self._cache, source, compiler, folder)
                else:
                    self._run(source, folder)
                self._done[identity] = folder / _IMPORTED
            return self._done[identity]

    def _through_cache(
        self, cache: Cache, source: Source, compiler: Compiler, folder: Path
    ) -> None:
        key = source_key(source, compiler, cache.memos)
        with cache.locked(key, self._bounds.stop):
            if cache.find(key) is not None:
                with contextlib.suppress(OSError):  # It may be evicted at any moment.
                    for name in filter(None, (source.parameter_file, _IMPORTED)):
                        shutil.copyfile(cache.files_of(key) / name, folder / name)
                    return
            self._run(source, folder)
            if unchanged(source.stamps):
                with contextlib.suppress(OSError):  # Storing the compile will warn of the cause.
                    cache.store(key, folder, Facts())

    def _run(self, source: Source, folder: Path) -> None:
        argv, log = [*source.import_argv, "-o", _IMPORTED], folder.with_suffix(".log")
        stop, timeout, memory_limit = self._bounds
        [finished] = run_in_turns([Command(argv, log, folder)], stop, timeout, None, memory_limit)
        if failure := finished.failure:
            if advice := advice_on(source.path, log):
                failure += f"; {advice}"
            name = IMPORTERS[source.path.suffix.lower()].name
            raise ImportFailed(f"{name} {failure}", shlex.join(argv), log)


def add_parameter_file(source: Source, mlir: Path, folder: Path) -> None:
    """Puts what the importer wrote beside `mlir` into a module's folder."""
    if source.parameter_file and (written := mlir.with_name(source.parameter_file)).exists():
        if (folder / written.name).exists():
            cause = "the importer and the compiler both write it; give one of them another name"
            raise FileError(written.name, cause)
        shutil.copyfile(written, folder / written.name)
