"""Compiling from Python."""

import threading
from concurrent.futures import Future
from typing import Self

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.results import ReportResult, report_result
from collect_stats.api.session import CompileOptions, settings_of
from collect_stats.compile.engine import Engine
from collect_stats.compile.planning import free_folder, model_specs
from collect_stats.compile.spec import CompileResult, report_of
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import python_warning
from collect_stats.files import StrPath
from collect_stats.toolchain.releases import toolchain_named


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
        self._repeat = arguments.count(repeat, "repeat", 1) or 1
        options = CompileOptions(jobs=jobs, timeout=timeout, memory_limit=memory_limit)
        options |= CompileOptions(cache_dir=cache_dir, out_dir=out_dir, scheduler=scheduler)
        settings = settings_of(options)
        assert settings.cache
        named = arguments.compiler(compiler, "compiler")
        self._toolchain = toolchain_named(named, settings.cache.releases, Diagnostics())
        self._engine = Engine(
            settings if cache else settings._replace(cache=None), python_warning, [self._toolchain]
        )
        self._folders: dict[object, str] = {}  # For each model, target and flags.
        self._taken: set[str] = set()
        self._lock = threading.Lock()

    def submit(
        self, model: StrPath, target: str | None = None, flags: arguments.Texts = ()
    ) -> Future[ReportResult]:
        """Starts a compile. Its report has one entry or, if it failed, one problem."""
        flags = arguments.texts(flags, "flags")
        [spec] = model_specs([model], [target] if target else [], flags, self._toolchain)
        spec = spec.with_flags(flags)
        identity = (spec.model.path, spec.folder, *(flag.absolute for flag in spec.flags))
        with self._lock:
            if identity not in self._folders:
                self._folders[identity] = free_folder(spec.folder or "", self._taken)
        spec = replace(spec, folder=self._folders[identity])
        return _as_report(self._engine.submit(spec, self._repeat))

    def close(self, *, cancel: bool = False) -> None:
        """Waits for every compile, or with `cancel`, kills those that have not finished."""
        if cancel:
            self._engine.cancel()
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(cancel=error_type is not None)


def _as_report(compiling: Future[CompileResult]) -> Future[ReportResult]:
    """A future that ends as `compiling` does. Cancelling either cancels the other."""
    future: Future[ReportResult] = Future()

    def pass_on(_: object) -> None:
        if compiling.cancelled():
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(report_result(report_of([compiling.result()])))
            except BaseException as error:
                future.set_exception(error)

    future.add_done_callback(lambda _: compiling.cancel())
    compiling.add_done_callback(pass_on)
    return future
