"""Turns specs into variants that have been compiled, run and held against the budgets."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from benchmark_defs.paths import SCHEDULING_STATS_FILENAME
from collect_stats.analyse.budgets import check
from collect_stats.collect.compressed import Compressor
from collect_stats.compile.cache.store import files_in
from collect_stats.compile.engine import Engine
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.diagnostics import Diagnostics
from collect_stats.digests import digest_of, file_digest
from collect_stats.files import for_system
from collect_stats.model.budget import Budget, Check, glob_matches
from collect_stats.model.execution import Execution
from collect_stats.model.metrics import COMPRESSED_BYTES, gated_samples_of, median
from collect_stats.model.report import Entry, Report
from collect_stats.profile.memory_watch import MemoryWatch
from collect_stats.runtime.compiled import CompiledModules
from collect_stats.runtime.execute import Checked
from collect_stats.runtime.latency import Timer, time_in_turns


class TrialWatch(MemoryWatch, frozen=True):
    """Naming the weights of every variant would take a third as long as compiling them."""

    cache_name: ClassVar[str] = "trial"
    names_weights: ClassVar[bool] = False


class Variant(NamedTuple):
    """A compile with `flags` added. Those with one `identity` have the same bytes and runtime."""

    flags: tuple[str, ...]
    result: CompileResult
    identity: str | None = None
    budgets: Check | None = None  # None if no budget is for it.

    @property
    def entry(self) -> Entry | None:
        return self.result.entry

    @property
    def works(self) -> bool:
        return bool(self.entry) and not (self.execution and self.execution.is_broken)

    @property
    def execution(self) -> Execution | None:
        return self.entry.execution if self.entry else None

    @property
    def keeps_budgets(self) -> bool:
        return self.works and (self.budgets is None or self.budgets.passed)

    @property
    def excess(self) -> float:
        """How far it is from keeping its budgets, as the sum of the logarithms of the ratios."""
        if self.budgets is None or self.budgets.passed:
            return 0
        missed = [each for each in self.budgets.results if each.status != "ok"]
        if not missed or any(each.used is None for each in missed):
            return math.inf
        return sum(math.log1p(-(e.headroom or 0) / (e.limit or 1)) for e in missed)

    def value(self, metric: str) -> float | None:
        samples = gated_samples_of(self.entry).get(metric) if self.entry else None
        return median(samples) if samples else None


def budgets_for(name: str, budgets: Sequence[Budget]) -> list[Budget]:
    """Those that are for this module. Its variants are rivals, so no sum is taken over them."""
    own = (each for each in budgets if glob_matches(each.match, name))
    return [replace(each, sum=False, complete=False) for each in own]


def compile_variants(
    engine: Engine, specs: Sequence[CompileSpec], *, together: int = 0
) -> list[CompileResult]:
    """Compiles side by side or else, to compare their times, `together` times in turns."""
    if together:
        return engine.measure_together(specs, together).result()
    return [future.result() for future in [engine.submit(spec) for spec in specs]]


class Workbench:
    """Holds variants that are compared with each other. Without `modules` none is run."""

    def __init__(
        self,
        modules: CompiledModules | None,
        budgets: Sequence[Budget],
        also_needed: Sequence[str] = (),
    ) -> None:
        self._modules, self._budgets = modules, budgets
        self._examiner = modules.examiner() if modules else None
        self.needed = {*also_needed, *(key for each in budgets for key in each.limits)}
        self._checked: dict[str, Checked] = {}
        self._folders: dict[str, Path] = {}  # Of the files that a timer needs.

    def add(
        self,
        flags: tuple[str, ...],
        result: CompileResult,
        *,
        timeout: float | None = None,
        to_be_timed_again: bool = False,
    ) -> Variant:
        """Calls a compiled variant once, unless one with the same bytes has been called."""
        if not (entry := result.entry) or not (own := result.at_hand):
            return Variant(flags, result)
        assert own.module
        assert own.module.path
        module = Path(for_system(own.module.path))
        if COMPRESSED_BYTES.key in self.needed:
            own = Compressor(Diagnostics()).with_compressed_bytes(own, str(module))
            size = own.module.compressed_bytes if own.module else None
            entry = replace(
                entry, module=entry.module and replace(entry.module, compressed_bytes=size)
            )
        files = sorted(f for f in files_in(module.parent) if f.name != SCHEDULING_STATS_FILENAME)
        spec = result.spec
        identity = digest_of([spec.toolchain.compiler, repr(spec.model), *map(file_digest, files)])
        is_known = identity in (self._folders if to_be_timed_again else self._checked)
        if self._modules and self._examiner and not is_known:
            self._checked[identity] = self._modules.check(result, self._examiner, timeout=timeout)
            self._folders[identity] = module.parent
        else:
            shutil.rmtree(module.parent)
        return self._current(Variant(flags, replace(result, entry=entry, at_hand=None), identity))

    def timer_of(self, variant: Variant) -> Timer | None:
        """None for one that cannot be timed, or no longer."""
        checked = self._checked.get(variant.identity or "")
        return checked.timer if checked and variant.works else None

    def probe(self, variants: Sequence[Variant], *, by_kernel: bool) -> list[Variant]:
        """The variants with a first, rough latency."""
        for timer in self._timers(variants):
            if not timer.estimate:
                timer.probe(by_kernel=by_kernel)
        return self._timed(variants, None)

    def time(self, variants: Sequence[Variant], *, rounds: int | None = None) -> list[Variant]:
        """The variants with latencies that are taken in turns, afresh."""
        self.probe(variants, by_kernel=False)
        return self._timed(variants, time_in_turns(self._timers(variants), rounds))

    def keep_only(self, variants: Sequence[Variant]) -> None:
        """Removes the files of all others, of which a search would fill the disk."""
        for identity in self._folders.keys() - {each.identity for each in variants}:
            shutil.rmtree(self._folders.pop(identity))
            if timer := self._checked[identity].timer:
                shutil.rmtree(timer.call.folder)
            self._checked[identity] = self._checked[identity]._replace(timer=None)

    def _timers(self, variants: Sequence[Variant]) -> list[Timer]:
        return list(dict.fromkeys(filter(None, map(self.timer_of, variants))))

    def _timed(self, variants: Sequence[Variant], turns: str | None) -> list[Variant]:
        for variant in variants:
            if variant.identity and (timer := self.timer_of(variant)):
                checked = self._checked[variant.identity]
                execution = timer.added_to(checked.execution, turns)
                self._checked[variant.identity] = checked._replace(execution=execution)
        return [self._current(each) for each in variants]

    def _current(self, variant: Variant) -> Variant:
        """The variant with the latest execution of its bytes, and judged by that."""
        if checked := self._checked.get(variant.identity or ""):
            variant = variant._replace(result=variant.result.with_execution(checked.execution))
        if not variant.entry or not (budgets := budgets_for(variant.entry.name, self._budgets)):
            return variant
        return variant._replace(
            budgets=check(Report(compilation_statistics=(variant.entry,)), budgets)
        )
