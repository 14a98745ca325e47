"""`tune`: scores the search's points by compiling and running them, within a time limit."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchmark_defs.target_flags import owners
from collect_stats.compile.engine import Engine
from collect_stats.compile.spec import CompileSpec
from collect_stats.diagnostics import Diagnostics
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import plural, show
from collect_stats.trials.records import goal_of
from collect_stats.trials.search import BROKEN, Point, Score, Search
from collect_stats.trials.tunables import Tunable
from collect_stats.trials.workbench import Variant, Workbench, compile_variants

Flags = tuple[str, ...]

# A gain that is smaller than this may be noise.
_MARGINS = {"latency": 0.03, "compile time": 0.06, "ram": 0.03}
# A compile or a call is given up once it takes this many times as long as the best one's, and
# some seconds more. The first factor is for when that time is what counts.
_FAR_WORSE, _FAR_WORSE_ANYWAY, _GRACE_SECONDS = 4, 12, 3
# A call within this factor of the best is worth timing in turns with it.
_NEAR = 1.7
_CONFIRMING_ROUNDS = 3
_MOST_FOR_PROOF = 0.35


class TimeIsUp(Exception):
    """What is left of the time limit is needed for something else."""


class Clock(NamedTuple):
    start: float
    limit: float

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.limit - self.elapsed


class Tuner:
    """Makes and scores the variants of one spec. `variants` has the latest figures of each."""

    def __init__(
        self,
        engine: Engine,
        bench: Workbench,
        spec: CompileSpec,
        metric: str,
        clock: Clock,
        diagnostics: Diagnostics,
    ) -> None:
        self.engine, self.bench, self.spec, self.metric = engine, bench, spec, metric
        self.clock, self._diagnostics = clock, diagnostics
        self.goal = goal_of(metric)
        self.margin = _MARGINS.get(self.goal, 0) if METRICS[metric].noisy else 0
        self.variants: dict[Flags, Variant] = {}
        self.scores: dict[Flags, Score] = {}
        self.best: Flags = ()
        self.compiles = 0
        self._batch_seconds = 0.0  # For compiling and running as many as there are slots.

    @property
    def compares_compiles(self) -> bool:
        return self.goal == "compile time"

    def make(
        self,
        wanted: Sequence[Flags],
        *,
        bench: Workbench | None = None,
        repeat: int = 1,
        reserve: float | None = None,
    ) -> list[Variant]:
        """Compiles and calls variants. With `reserve` it gives up on those that take far too long.

        Raises TimeIsUp unless that many seconds of the limit are left.
        """
        compile_limit, call_limit = (None, None) if reserve is None else self._patience()
        left = math.inf if reserve is None else self.clock.left - reserve
        if left < self._batch_seconds / 2:
            raise TimeIsUp
        timeout = compile_limit and min(compile_limit, left)
        specs = [replace(self.spec.with_flags(flags), timeout=timeout) for flags in wanted]
        together = repeat if self.compares_compiles else 0
        variants = []
        for flags, result in zip(
            wanted, compile_variants(self.engine, specs, together=together), strict=True
        ):
            measurement = result.entry and result.entry.measurement
            self.compiles += 0 if measurement and measurement.cached else together or 1
            if timeout != compile_limit and any("timed out" in p.message for p in result.problems):
                raise TimeIsUp
            is_kept = reserve is None or flags == self.best
            variants.append(
                (bench or self.bench).add(
                    flags, result, timeout=call_limit, to_be_timed_again=is_kept
                )
            )
        return variants

    def start(self) -> Variant:
        """Measures the default."""
        [default] = self.bench.probe(self.make([()]), by_kernel=False)
        self._note(default, default.value(self.metric))
        self._batch_seconds = self._seconds_for_compiling(default)
        return default

    def search(self, tunables: Sequence[Tunable], seed: int, *, is_patient: bool) -> None:
        """Leaves the best flags in `best`, also when it raises TimeIsUp or is cancelled."""

        def flags_of(point: Point) -> Flags:
            flags: list[str] = []
            # The user's own come first in the table, and win over a flag of the same name.
            for at, choice in sorted(point):
                words, taken = [*tunables[at].choices[choice]], owners(flags)
                flags += (
                    w for w, name in zip(words, owners(words), strict=True) if name not in taken
                )
            return tuple(flags)

        def evaluate(points: Sequence[Point], best: Point) -> list[Score]:
            self._announce(flags_of(best))
            wanted = [flags_of(point) for point in points]
            if new := [each for each in dict.fromkeys(wanted) if each not in self.scores]:
                self._score(new)
            return [self.scores[each] for each in wanted]

        counts = [len(each.choices) for each in tunables]
        search = Search(counts, evaluate, width=self.engine.slots, margin=self.margin, seed=seed)
        try:
            search.run(is_patient=is_patient)
        finally:
            self._announce(flags_of(search.best))

    def _score(self, wanted: Sequence[Flags]) -> None:
        """Scores variants against the best, so that a machine whose speed drifts misleads none."""
        began, reserve = time.monotonic(), self._seconds_for_proof()
        best = self.variants[self.best]
        if self.compares_compiles or (self.margin and not self.bench.timer_of(best)):
            best, *variants = self.make([self.best, *wanted], reserve=reserve)
        else:
            variants = self.make(wanted, reserve=reserve)
        best, *variants = self.bench.probe([best, *variants], by_kernel=False)
        ratios = {each.flags: _ratio(each, best, self.metric) for each in variants}
        if self.goal == "latency":
            for rounds, below in ((1, _NEAR), (_CONFIRMING_ROUNDS, 1 - self.margin)):
                near = [
                    each
                    for each in variants
                    if ratios[each.flags] < below and each.identity != best.identity
                    if self.bench.timer_of(each)
                ]
                if near:
                    best, *near = self.bench.time([best, *near], rounds=rounds)
                    ratios |= {each.flags: _ratio(each, best, self.metric) for each in near}
                    variants = [
                        *(v for v in variants if v.flags not in {n.flags for n in near}),
                        *near,
                    ]
        twins = {self.variants[flags].identity: score.value for flags, score in self.scores.items()}
        for each in sorted(variants, key=lambda each: wanted.index(each.flags)):
            value = each.value(self.metric)
            if self.margin:
                value = ratios[each.flags] * self.scores[self.best].value
            if not self.compares_compiles and each.identity and each.works:
                value = twins.setdefault(each.identity, math.inf if value is None else value)
            self._note(each, value)
        leader = min(self.scores, key=self.scores.__getitem__)
        self.bench.keep_only([self.variants[each] for each in ((), self.best, leader, *wanted)])
        self._batch_seconds = 0.7 * self._batch_seconds + 0.3 * (time.monotonic() - began)
        self._diagnostics.progress(int(self.clock.elapsed), math.ceil(self.clock.limit))

    def _note(self, variant: Variant, value: float | None) -> None:
        has_run = variant.execution is not None and variant.execution.status == "ok"
        self.variants[variant.flags] = variant
        is_usable = has_run and value is not None and value < math.inf
        self.scores[variant.flags] = Score(variant.excess, value or 0) if is_usable else BROKEN

    def _announce(self, best: Flags) -> None:
        if self.scores[best] < self.scores[self.best]:
            metric, variant = METRICS[self.metric], self.variants[best]
            figure = f"{metric.title} {show(variant.value(self.metric), metric.unit)}"
            tried = plural(len(self.variants), "variant")
            over = "" if variant.keeps_budgets else ", over budget"
            self._diagnostics.say(f"after {self.clock.elapsed:.0f} s and {tried}: {figure}{over}")
        self.best = best

    def _patience(self) -> tuple[float, float | None]:
        """The seconds after which to give up a compile, and a call."""
        default, timer = self.variants[()], self.bench.timer_of(self.variants[self.best])
        for_compile = _FAR_WORSE if self.compares_compiles else _FAR_WORSE * 1.5
        for_call = _FAR_WORSE if self.goal == "latency" else _FAR_WORSE_ANYWAY
        slowest = max(map(self._seconds_for_compiling, (default, self.variants[self.best])))
        call_limit = for_call * timer.first_seconds + _GRACE_SECONDS if timer else None
        return for_compile * slowest + _GRACE_SECONDS, call_limit

    def _seconds_for_compiling(self, variant: Variant) -> float:
        """When it shares the machine with others, a compile has about one core."""
        return max(variant.value("cpu_ms") or 0, variant.value("wall_ms") or 0) / 1000

    def seconds_for_timing(self, count: float) -> float:
        """About what it takes to time `count` variants in turns with the default."""
        timers = [self.bench.timer_of(self.variants[each]) for each in ((), self.best)]
        default, best = (max(1, 6 * each.first_seconds) if each else 0 for each in timers)
        return default + count * best

    def _seconds_for_proof(self) -> float:
        flags = len(self.best)
        batches = math.ceil(flags / self.engine.slots) + 3
        needed = batches * self._batch_seconds + 2 * self.seconds_for_timing(flags / 2 + 3)
        if self.compares_compiles:
            needed += 8 * (flags + 2) * self._seconds_for_compiling(self.variants[()])
        return min(needed, _MOST_FOR_PROOF * self.clock.limit)


def _ratio(variant: Variant, other: Variant, metric: str) -> float:
    own, theirs = variant.value(metric), other.value(metric)
    return own / theirs if own is not None and theirs else math.inf
