"""Proves a search's winner on fresh measurements, and drops the flags that it does not need."""

import itertools
from collections.abc import Sequence

from benchmark_defs.target_flags import owners, with_overrides
from collect_stats.model.diff import MetricChange
from collect_stats.model.trials import Allowing, FlagGain, distinct
from collect_stats.trials.records import diff_of, front_of, trial_of
from collect_stats.trials.tunables import Tunable
from collect_stats.trials.tuning import Flags, Tuner
from collect_stats.trials.workbench import Variant, Workbench

_CANDIDATES = 3
_COMPILE_REPEATS = 5
_MOST_TRADE_OFFS = 5
# A call that takes this many times as long as the first is told apart without taking turns.
_FAR = 2
# Without a confidence interval, only a gain this large counts.
_PLAIN_PERCENT = 10


class Proof:
    """`winner` keeps the budgets, and is the default unless something is proved to beat that."""

    def __init__(self, tuner: Tuner, metrics: Sequence[str]) -> None:
        self._tuner, self._metrics = tuner, metrics
        self._tunables: Sequence[Tunable] = ()
        self.winner: Flags | None = None
        self.is_settled = False
        self.remeasured: set[Flags] = set()  # In the same turns as the default's latest figures.
        self.gains: list[FlagGain] = []
        self.allowing: list[Allowing] = []

    def run(self, tunables: Sequence[Tunable]) -> None:
        """Each stage leaves a result that holds, since time may run out in the next."""
        tuner, self._tunables = self._tuner, tunables
        ranked = sorted(tuner.scores, key=lambda each: (each != tuner.best, tuner.scores[each]))
        candidates = [each for each in ranked if each and tuner.scores[each].excess == 0]
        if not tuner.best and not tuner.scores[()].excess:
            candidates = []
        self.winner = next(filter(self._wins, candidates[:_CANDIDATES]), None)
        self.is_settled = self.winner is not None
        lean, gains = self._pruned(self.winner) if self.winner else ((), [])
        trials = [trial_of(each, "") for each in tuner.variants.values()]
        front = [*(t for t in trials if t.flags == self.winner), *front_of(trials, self._metrics)]
        others = [
            each.flags for each in distinct(front, self._metrics) if each.flags != self.winner
        ]
        if self._wins(lean, others[:_MOST_TRADE_OFFS]):
            self.winner, self.gains = lean, gains
        else:
            self.winner, self.gains = (() if tuner.variants[()].keeps_budgets else None), []
        self.is_settled = True

    def _wins(self, flags: Flags, others: Sequence[Flags] = ()) -> bool:
        """Measures a variant afresh, in turns with the default."""
        wanted = list(dict.fromkeys([(), flags, *others]))
        variants = self._tuner.bench.time(self._tuner.make(wanted, repeat=_COMPILE_REPEATS))
        self._tuner.variants |= dict(zip(wanted, variants, strict=True))
        self.remeasured = set(wanted)
        default, own = (self._tuner.variants[each] for each in ((), flags))
        if not flags or not _is_fit(own):
            return False
        return not default.keeps_budgets or self._is_gain(self._change(default, own))

    def _change(self, base: Variant, new: Variant) -> MetricChange | None:
        diff = diff_of(base, new, together=self._tuner.compares_compiles)
        return diff.metrics.get(self._tuner.metric) if diff else None

    def _is_gain(self, change: MetricChange | None) -> bool:
        if change is None or not change.change or change.change > 0:
            return False
        if not self._tuner.margin:
            return True
        if change.change == -1:  # A microsecond, say, which may be rounding.
            return False
        if change.interval_percent:
            return change.interval_percent[1] < 0
        return (change.percent or 0) < -_PLAIN_PERCENT

    def _is_needed(self, without: Variant, winner: Variant) -> bool:
        if not _is_fit(without):
            return True
        change = self._change(without, winner)
        is_likely = change is not None and (change.percent or 0) < -100 * self._tuner.margin
        return is_likely or self._is_gain(change)

    def _pruned(self, flags: Flags) -> tuple[Flags, list[FlagGain]]:
        """Drops what adds nothing. Two flags may each do the other's work, so it tries again."""
        self.gains = [FlagGain(part, self._purpose_of(part), None) for part in _parts_of(flags)]
        while True:
            parts = _parts_of(flags)
            winner, *withouts = self._beside(flags, [_without(flags, [part]) for part in parts])
            pairs = list(zip(parts, withouts, strict=True))
            idle = [part for part, without in pairs if not self._is_needed(without, winner)]
            if not idle:
                break
            leaner = _without(flags, idle)
            if len(idle) > 1 and self._is_needed(*reversed(self._beside(flags, [leaner]))):
                leaner = _without(flags, idle[:1])
            if not (flags := leaner):
                return flags, []
        return flags, [
            FlagGain(
                part, self._purpose_of(part), trial_of(without, ""), self._change(without, winner)
            )
            for part, without in pairs
        ]

    def _beside(
        self, flags: Flags, others: Sequence[Flags], bench: Workbench | None = None
    ) -> list[Variant]:
        """A variant and others, of which those that come near it are timed in turns with it."""
        bench = bench or self._tuner.bench
        made = self._tuner.make([flags, *others], bench=bench, repeat=_COMPILE_REPEATS)
        variants = bench.probe(made, by_kernel=False)
        if self._tuner.goal == "latency" or "latency_us" in bench.needed:
            bound = _FAR * (variants[0].value("latency_us") or 0)
            near = [each for each in variants if (each.value("latency_us") or 0) <= bound]
            timed = {each.flags: each for each in bench.time(near)}
            variants = [timed.get(each.flags, each) for each in variants]
        return variants

    def _purpose_of(self, part: Flags) -> str | None:
        holders = (t for t in self._tunables if any(part[0] in choice for choice in t.choices))
        return next((each.purpose for each in holders if each.purpose), None)

    def try_withheld(self, withheld: Sequence[Tunable], bench: Workbench) -> None:
        """Measures what the best flags would gain from each kind of flag that is not allowed."""
        tuner = self._tuner
        flags = tuner.best if self.winner is None else self.winner
        kinds = {each.needs: [t for t in withheld if t.needs == each.needs] for each in withheld}
        self.allowing = [
            Allowing(str(kind), first.choices[0], first.purpose, None, "there was no time to try")
            for kind, (first, *_) in kinds.items()
        ]
        for at, (kind, tunables) in enumerate(kinds.items()):
            choices = [(each, choice) for each in tunables for choice in each.choices]
            wanted = [tuple(with_overrides([*flags], [*choice])) for _, choice in choices]
            own, *others = self._beside(flags, wanted, bench)
            found = []
            for (tunable, choice), variant in zip(choices, others, strict=True):
                change = self._change(own, variant) if _has_run(variant) else None
                if self._is_gain(change):
                    found.append(Allowing(str(kind), choice, tunable.purpose, change))
            nothing = Allowing(str(kind), (), "", None, "nothing that works here gains")
            self.allowing[at] = min(
                found, key=lambda each: (each.change and each.change.percent) or 0, default=nothing
            )


def _has_run(variant: Variant) -> bool:
    return variant.execution is not None and variant.execution.status == "ok"


def _is_fit(variant: Variant) -> bool:
    return _has_run(variant) and variant.keeps_budgets


def _parts_of(flags: Flags) -> list[Flags]:
    """Each flag, with its value if that is a word of its own."""
    named = zip(owners([*flags]), flags, strict=True)
    groups = itertools.groupby(named, key=lambda pair: pair[0])
    return [tuple(word for _, word in group) for _, group in groups]


def _without(flags: Flags, parts: Sequence[Flags]) -> Flags:
    return tuple(word for part in _parts_of(flags) if part not in parts for word in part)
