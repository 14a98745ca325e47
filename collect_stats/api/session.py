"""What the functions that compile share: their options, and the way from these to results."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from collect_stats.api import arguments
from collect_stats.api.arguments import Paths, Texts
from collect_stats.api.execute_options import ExecuteOptions, refuse_unknown
from collect_stats.api.results import Result
from collect_stats.compile import results
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.downloads import ModelStore
from collect_stats.compile.engine import Engine
from collect_stats.compile.pipeline import Settings
from collect_stats.compile.planning import plan_specs, with_models_fetched
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath
from collect_stats.read.settings.budgets import read_budgets
from collect_stats.render.finished import FinishedLines
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.releases import toolchain_named, toolchains_named

_TICK_SECONDS = 0.2


class CompileOptions(ExecuteOptions, total=False):
    """The options of every command that compiles."""

    targets: Texts
    flags: Texts
    import_flags: Texts
    jobs: int | None
    repeat: int
    out_dir: StrPath | None
    cache: bool
    cache_dir: StrPath | None
    cache_limit: int | str | None
    scheduler: str | None
    budgets: Paths
    diagnostics: Diagnostics
    on_inputs: Callable[[Sequence[str]], None]  # Told of the files that the compiles will read.


class Interrupted(KeyboardInterrupt):
    """A signal stopped the compiles. `result` has those that had finished."""

    def __init__(self, signal: int, result: Result) -> None:
        super().__init__()
        self.signal, self.result = signal, result


def settings_of(options: CompileOptions) -> Settings:
    limit = arguments.size(options.get("cache_limit"), "cache_limit")
    cache = Cache(arguments.optional_path(options.get("cache_dir"), "cache_dir"), limit)
    return Settings(
        arguments.count(options.get("jobs"), "jobs", 1),
        arguments.positive(options.get("timeout"), "timeout"),
        arguments.size(options.get("memory_limit"), "memory_limit"),
        cache,
        arguments.optional_path(options.get("out_dir"), "out_dir"),
        options.get("scheduler"),
    )


class Session:
    """One call of a function that compiles. `kind` is the TypedDict of that function's options."""

    def __init__(self, options: CompileOptions, kind: Any) -> None:
        refuse_unknown(options, kind)
        self._options, self._settings = options, settings_of(options)
        self.diagnostics = options.get("diagnostics") or Diagnostics()
        self.flags = arguments.texts(options.get("flags"), "flags")
        self.repeat = arguments.count(options.get("repeat"), "repeat", 1) or 1
        self.inputs = list(arguments.paths(options.get("budgets"), "budgets"))
        self.budgets = [budget for path in self.inputs for budget in read_budgets(path)]
        self.signals: list[int] = []

    def toolchain(self, name: str | None) -> Toolchain:
        """That of a path or a release, which is installed if need be. A range is refused."""
        assert self._settings.cache
        return toolchain_named(name, self._settings.cache.releases, self.diagnostics)

    def toolchains(self, names: Paths | None, argument: str = "compiler") -> list[Toolchain]:
        """Those of paths, releases and ranges, in their order. Without any, the usual one."""
        assert self._settings.cache
        given = (arguments.compiler(each, argument) for each in arguments.several(names))
        named = [each for each in given if each is not None]
        found = toolchains_named(named, self._settings.cache.releases, self.diagnostics)
        return found or [self.toolchain(None)]

    def planned(self, models: Paths, toolchain: Toolchain) -> list[CompileSpec]:
        """A spec for each module, without the caller's `flags`. Models are downloaded."""
        options, tell, cache = self._options, self.diagnostics, self._settings.cache
        assert cache
        specs = plan_specs(
            arguments.paths(models, "models"),
            arguments.texts(options.get("targets"), "targets"),
            self.flags,
            arguments.texts(options.get("import_flags"), "import_flags"),
            toolchain,
            tell.say,
        )
        return with_models_fetched(specs, ModelStore(cache, tell.say, tell.progress))

    @contextlib.contextmanager
    def engine(self, specs: Sequence[CompileSpec], *, keeps_files: bool) -> Iterator[Engine]:
        """An engine that can compile `specs`. A signal stops it, and is noted in `signals`."""
        read = [str(path) for spec in specs for path in (spec.model.path, *spec.inputs.values())]
        self.inputs += read
        if on_inputs := self._options.get("on_inputs"):
            on_inputs(read)
        settings = self._settings._replace(keeps_files=keeps_files)
        if not self._options.get("cache", True):
            settings = settings._replace(cache=None)
        engine = Engine(settings, self.diagnostics.warn, [spec.toolchain for spec in specs])
        with engine.until_signalled() as self.signals:
            yield engine

    def compile_groups(
        self, engine: Engine, groups: Sequence[Sequence[CompileSpec]]
    ) -> list[list[CompileResult]]:
        """Compiles each group, and says so as it ends. The specs of one are measured together."""
        futures: list[Future[Any]] = [
            engine.measure_together(specs, self.repeat)
            if len(specs) > 1
            else engine.submit(specs[0], self.repeat)
            for specs in groups
        ]
        done = {
            future: [results.failure(spec, "interrupted") for spec in specs]
            for future, specs in zip(futures, groups, strict=True)
        }
        lines = FinishedLines(specs[0].info.name for specs in groups)
        waiting = set(futures)
        while waiting:
            ended, waiting = wait(waiting, _TICK_SECONDS, FIRST_COMPLETED)
            for future in (each for each in futures if each in ended and not each.cancelled()):
                done[future] = found = arguments.several(future.result())
                name, last = found[0].spec.info.name, found[-1].entry
                for warning in last.module.warnings if last and last.module else ():
                    self.diagnostics.warn(f"{name}: {warning}")
                is_whole = all(each.entry for each in found)
                self.diagnostics.say(lines.line_for(name, last if is_whole else None))
            self.diagnostics.progress(len(futures) - len(waiting), len(futures))
        return list(done.values())

    def raise_if_interrupted(self, result: Result) -> None:
        if self.signals:
            raise Interrupted(self.signals[0], result)
