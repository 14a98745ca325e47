"""`compare`: compiles and runs every variant, and finds the steps between releases."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.compile.engine import Engine
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import CollectStatsError
from collect_stats.files import for_system
from collect_stats.model.budget import Budget
from collect_stats.model.diff import ModuleDiff
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import CPU_TIME, DISPATCH_BYTES, FILE_BYTES, Threshold
from collect_stats.model.quantities import plural
from collect_stats.model.trials import Cause, Step, Trial
from collect_stats.profile.watcher import Profiling
from collect_stats.runtime.compiled import CompiledModules
from collect_stats.runtime.signatures import find_signature
from collect_stats.runtime.values import is_integer
from collect_stats.trials.records import causes_in, diff_of, model_and_target, notes_on, trial_of
from collect_stats.trials.workbench import Variant, Workbench, compile_variants

# A second look, under `profile`, must show at least this much of a step in compile time.
_CONFIRMING_PERCENT = 10
_MOST_PHASES = 2
_EXPLAINED_AS = {
    "file_bytes": "shipped_bytes",
    "mapped_peak_bytes": "loaded_peak_bytes",
    "device_peak_bytes": "loaded_peak_bytes",
}


class Row(NamedTuple):
    """A variant to make. `name` tells it from the others of its model and target."""

    name: str
    flags: tuple[str, ...]
    spec: CompileSpec


class Comparison:
    """Fills `trials` and `steps`, which after an interrupt hold what was finished."""

    def __init__(
        self,
        engine: Engine,
        modules: CompiledModules | None,
        budgets: Sequence[Budget],
        thresholds: Mapping[str, Threshold],
        metrics: Sequence[str],
        diagnostics: Diagnostics,
    ) -> None:
        self._engine, self._modules, self._budgets = engine, modules, budgets
        self._thresholds, self._diagnostics = thresholds, diagnostics
        self._step_metrics = dict.fromkeys(
            [FILE_BYTES.key, DISPATCH_BYTES.key, *metrics, *thresholds]
        )
        self.variants: list[Variant] = []
        self.trials: list[Trial] = []
        self.steps: list[Step] = []
        self.notes: dict[str, None] = {}

    def run(self, rows_by_module: Sequence[Sequence[Row]], repeat: int) -> None:
        """Each module is a model for a target, and has the same rows."""
        compiled = self._compiled(rows_by_module, repeat)
        if self._modules:
            self._modules.prepare_stand_ins([result for own in compiled for result in own])
        modules = list(zip(rows_by_module, compiled, strict=True))
        groups = grouped(zip(_group_keys(compiled), modules, strict=True))
        for number, group in enumerate(groups.values()):
            rows = [row for own, _ in group for row in own]
            variants = self._examined(rows, [result for _, own in group for result in own])
            self.variants += variants
            self.notes |= dict.fromkeys(notes_on(variants))
            self.trials += self._trials(number, rows, variants, has_models=len(group) > 1)
            for series in grouped(
                ((repr(v.result.spec.model), v.flags), v) for v in variants
            ).values():
                self.steps += self._steps([each for each in series if each.works])

    def _compiled(
        self, rows_by_module: Sequence[Sequence[Row]], repeat: int
    ) -> list[list[CompileResult]]:
        engine, tell = self._engine, self._diagnostics
        futures = [engine.measure_together([r.spec for r in own], repeat) for own in rows_by_module]
        compiled = []
        for done, (rows, future) in enumerate(zip(rows_by_module, futures, strict=True)):
            tell.say(f"compiling {plural(len(rows), 'variant')} of {rows[0].spec.info.name}")
            tell.progress(done, len(futures))
            compiled.append(future.result())
        tell.progress(len(futures), len(futures))
        # All were in memory at once, which is no fault of the one that the system then killed.
        return [
            [engine.submit(each.spec).result() if _was_killed(each) else each for each in own]
            for own in compiled
        ]

    def _examined(self, rows: Sequence[Row], results: Sequence[CompileResult]) -> list[Variant]:
        bench, variants = Workbench(self._modules, self._budgets), []
        if self._modules:
            self._diagnostics.say(
                f"running {plural(sum(bool(r.entry) for r in results), 'variant')}"
            )
        for done, (row, result) in enumerate(zip(rows, results, strict=True)):
            self._diagnostics.progress(done, len(rows) + 1)
            variants += bench.probe([bench.add(row.flags, result)], by_kernel=True)
        self._diagnostics.progress(len(rows), len(rows) + 1)
        variants = bench.time(variants)
        self._diagnostics.progress(1, 1)
        bench.keep_only([])
        return variants

    def _trials(
        self, group: int, rows: Sequence[Row], variants: Sequence[Variant], *, has_models: bool
    ) -> Iterator[Trial]:
        first = next((each for each in variants if each.works), None)
        names: dict[str | None, str] = {}
        for row, variant in zip(rows, variants, strict=True):
            name, diff = row.name, None
            if has_models:
                model = row.spec.info.name.removesuffix(f" [{model_and_target(row.spec)[1]}]")
                name = model if name == "default" else f"{model}, {name}"
            if first and variant is not first:
                together = first.result.spec.model == row.spec.model
                diff = diff_of(first, variant, self._thresholds, together=together)
            twin = names.setdefault(variant.identity, name) if variant.identity else name
            trial = trial_of(variant, name, diff)
            yield replace(trial, group=group, same_as=twin if twin != name else None)

    def _steps(self, series: Sequence[Variant]) -> Iterator[Step]:
        """The steps of one model with one set of flags, from each compiler to the next."""
        for before, after in itertools.pairwise(series):
            diff = diff_of(before, after, self._thresholds, together=True)
            assert diff
            old, new, all_causes = trial_of(before, ""), trial_of(after, ""), [*causes_in(diff)]
            for metric in self._step_metrics:
                change = diff.metrics.get(metric)
                if not change or change.verdict not in ("regressed", "improved"):
                    continue
                cause_of = _EXPLAINED_AS.get(metric, metric)
                causes: Sequence[Cause] | None = [c for c in all_causes if c.metric == cause_of]
                if metric == CPU_TIME.key:
                    causes = self._phases_behind(before, after, diff)
                if causes is not None:
                    assert change.base is not None
                    assert change.new is not None
                    figures = (new.model, metric, new.compiler, change.base, change.new)
                    yield Step(*figures, new.target, new.flags, old.compiler, tuple(causes))

    def _phases_behind(
        self, before: Variant, after: Variant, diff: ModuleDiff
    ) -> list[Cause] | None:
        """Profiles both sides of a step in compile time. None if that does not show it again."""
        specs = [replace(v.result.spec, watch=Profiling(), folder=None) for v in (before, after)]
        self._diagnostics.say(f"profiling the change with {trial_of(after, '').compiler}")
        old, new = compile_variants(self._engine, specs, together=1)
        again = diff_of(Variant((), old), Variant((), new), together=True)
        if not again or not (profile := again.profile):
            return []
        sign = 1 if diff.metrics[CPU_TIME.key].verdict == "regressed" else -1
        if sign * profile.change_ms * 100 < _CONFIRMING_PERCENT * profile.base_ms:
            return None
        causes = []
        for noun, deltas, count in (
            ("phase ", profile.phases, _MOST_PHASES),
            ("", profile.kernels, 1),
        ):
            alike = [each for each in deltas or () if each.finding and sign * each.change_ms > 0]
            for each in sorted(alike, key=lambda each: -abs(each.change_ms))[:count]:
                causes.append(Cause(CPU_TIME.key, noun + each.name, each.change_ms))
        return causes


def _was_killed(result: CompileResult) -> bool:
    return not result.entry and "(SIGKILL)" in result.problems[0].message


def _group_keys(compiled: Sequence[Sequence[CompileResult]]) -> Iterator[object]:
    """Models for one target that take the same arguments are taken for exports of one model."""
    first_of_target: dict[str, object] = {}
    for own in compiled:
        target = model_and_target(own[0].spec)[1]
        key = next(filter(None, map(_arguments_of, own)), None)
        if key is not None:
            first_of_target.setdefault(target, key)
        yield target, key or first_of_target.get(target)


def _arguments_of(result: CompileResult) -> object:
    if not (module := result.at_hand and result.at_hand.module) or not module.path:
        return None
    model = result.spec.model
    try:
        signature = find_signature(for_system(module.path), model.path, model.function)
    except CollectStatsError:
        return None
    kinds = (each and (each.shape, is_integer(each.element)) for each in signature.arguments)
    return signature.result_count, *kinds
