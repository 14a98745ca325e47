"""Compiling from Python."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

from collect_stats.compile.cache.store import Cache
from collect_stats.compile.engine import Engine
from collect_stats.compile.jobs import free_folder, model_jobs
from collect_stats.compile.settings import Settings
from collect_stats.errors import UsageError, python_warning
from collect_stats.files import StrPath
from collect_stats.model.report import Report


class Runner:
    """Compiles in the background. The arguments are those of `collect-stats run`."""

    def __init__(
        self,
        *,
        compiler: StrPath | None = None,
        jobs: int | None = None,
        repeat: int = 1,
        timeout: float | None = None,
        memory_limit: int | None = None,
        cache: bool = True,
        cache_dir: StrPath | None = None,
        out_dir: StrPath | None = None,
        scheduler: str | None = None,
    ) -> None:
        if repeat < 1:
            raise UsageError("repeat must be 1 or more")
        settings = Settings(
            compiler=compiler,
            jobs=jobs,
            repeat=repeat,
            timeout=timeout,
            memory_limit=memory_limit,
            cache=Cache(cache_dir) if cache else None,
            out_dir=out_dir,
            scheduler=scheduler,
        )
        self._engine = Engine(settings, python_warning)
        self._folders: dict[object, str] = {}  # For each model, target and flags.
        self._taken: set[str] = set()
        self._lock = threading.Lock()

    def submit(
        self, model: StrPath, target: str | None = None, flags: Sequence[str] = ()
    ) -> Future[Report]:
        """Returns at once. The report has one entry or, if the compile failed, one problem."""
        [job] = model_jobs([model], [target] if target else [], flags)
        job = job.with_flags(flags)
        identity = (job.model, job.folder, *(flag.absolute for flag in job.flags))
        with self._lock:
            if identity not in self._folders:
                self._folders[identity] = free_folder(job.folder, self._taken)
        job = job._replace(folder=self._folders[identity])
        return self._engine.submit([job], lambda reports: reports[0])

    def close(self, *, cancel: bool = False) -> None:
        """Waits for every compile, or with `cancel`, kills those that have not finished."""
        if cancel:
            self._engine.cancel()
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=error_type is not None)
