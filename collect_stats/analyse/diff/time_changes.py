"""Which phases, kernels and passes the change in a profile's time comes from."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from collect_stats.analyse.diff.kernel_matching import Paired, match_kernels
from collect_stats.model.diff import Match, ProfileChange, TimeDelta
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import Kernel
from collect_stats.model.profile import KernelTime, Profile, Stretch

_Part = Stretch | KernelTime


class _Noise(NamedTuple):
    """By how much a time may grow with no change to the work."""

    factor: float
    amount_ms: int
    spell_ms: int = 0  # Up to this much of it may fall into a spell in which the machine is slow.

    def ceiling(self, cpu_ms: float, drift: float) -> float:
        in_a_spell = _SPELL_COST * min(cpu_ms, self.spell_ms)
        return (cpu_ms * self.factor + in_a_spell) * max(drift, 1) + self.amount_ms


# The benchmark profile-noise says how often these take noise for a change, and the reverse.
# A kernel's time is gathered from all over a compile, and so is steadier than one stretch of it.
_OF_A_KERNEL = _Noise(1.4, 40)
_OF_A_STRETCH = _Noise(1.4, 40, spell_ms=1000)
_OF_REPEATS = _Noise(1.25, 20)
_SPELL_COST = 0.6
_ENOUGH_FOR_A_MEDIAN, _ENOUGH_TO_TELL_APART = 3, 5
# Load slows all parts of a compile alike. Past this factor, it is the compiler that is slower.
_MOST_DRIFT = 1.3
# A part shorter than five ticks of the clock tells little of the drift.
_TELLING_MS = 20


class _Pair(NamedTuple):
    base: _Part | None
    new: _Part | None
    match: Match | None = None


def time_changes(base: Profile, new: Profile, sized: Sequence[Paired]) -> ProfileChange:
    """The change in time by phase, kernel and pass. `sized` is how the size diff paired them."""
    phases = kernels = outside = passes = None
    if base.phases is not None and new.phases is not None:
        phases = _by_name(base.phases, new.phases)
    if base.kernels is not None and new.kernels is not None:
        kernels = list(_paired_kernels(base.kernels, new.kernels, sized))
        outside = _by_name(base.outside_kernels, new.outside_kernels)
    if base.passes is not None and new.passes is not None:
        passes = _by_name(base.passes, new.passes)
    drift = _drift([*(phases or ()), *(kernels or ())])

    def rows(pairs: Sequence[_Pair] | None) -> tuple[TimeDelta, ...] | None:
        if pairs is None:
            return None
        deltas = (_delta(pair, drift) for pair in pairs)
        return tuple(sorted(deltas, key=lambda each: (not each.finding, -abs(each.change_ms))))

    change = new.cpu_ms - base.cpu_ms
    return ProfileChange(
        base.cpu_ms, new.cpu_ms, change, rows(phases), rows(kernels), rows(outside), rows(passes)
    )


def _by_name(base: Sequence[Stretch], new: Sequence[Stretch]) -> list[_Pair]:
    waiting = grouped((each.name, each) for each in reversed(base))
    pairs = [_Pair(own.pop() if (own := waiting.get(each.name)) else None, each) for each in new]
    return pairs + [_Pair(each, None) for own in waiting.values() for each in own]


class _Unpaired:
    """One side's timed kernels, of which each can be taken once."""

    def __init__(self, kernels: Sequence[KernelTime]) -> None:
        self._waiting = grouped(((k.target or "", k.name), k) for k in reversed(kernels))

    def _timed_as(self, kernel: Kernel) -> list[KernelTime]:
        own = self._waiting.get((kernel.target, kernel.name))
        return own or self._waiting.get(("", kernel.name), [])

    def lacks(self, kernel: Kernel | None) -> bool:
        return kernel is not None and not self._timed_as(kernel)

    def take(self, kernel: Kernel | None) -> KernelTime | None:
        return self._timed_as(kernel).pop() if kernel else None

    def left(self) -> list[Kernel]:
        return [
            Kernel(name, target, each.bytes or 0, each.bytes is not None)
            for (target, name), own in self._waiting.items()
            for each in own
        ]


def _paired_kernels(
    base: Sequence[KernelTime], new: Sequence[KernelTime], sized: Sequence[Paired]
) -> Iterator[_Pair]:
    before, after = _Unpaired(base), _Unpaired(new)
    # A kernel has one time for all its variants, so a variant that came or went must not take it.
    for ours, theirs, match in sorted(sized, key=lambda pair: None in pair):
        if not before.lacks(ours) and not after.lacks(theirs):
            yield _Pair(before.take(ours), after.take(theirs), match)
    # What the modules do not list, such as the kernels that only evaluate constants.
    for ours, theirs, match in match_kernels(before.left(), after.left()):
        yield _Pair(before.take(ours), after.take(theirs), match)


def _drift(pairs: Sequence[_Pair]) -> float:
    """The factor by which the typical part's time changed, as far as load could be the cause."""
    ratios = [
        new.cpu_ms / base.cpu_ms
        for base, new, _ in pairs
        if base and new and min(base.cpu_ms, new.cpu_ms) >= _TELLING_MS
    ]
    return min(max(median(ratios), 1 / _MOST_DRIFT), _MOST_DRIFT) if ratios else 1.0


def _delta(pair: _Pair, drift: float) -> TimeDelta:
    base, new, match = pair
    part = new or base
    assert part
    change = (new.cpu_ms if new else 0) - (base.cpu_ms if base else 0)
    finding = _is_slower(new, base, drift) or _is_slower(base, new, 1 / drift)
    kernel = part if isinstance(part, KernelTime) else None
    return TimeDelta(
        part.name,
        base.cpu_ms if base else None,
        new.cpu_ms if new else None,
        change,
        finding,
        part.estimated or bool(base and base.estimated),
        base.name if base and kernel else None,
        match,
        kernel.target if kernel else None,
        kernel.source if kernel else None,
    )


def _is_slower(part: _Part | None, other: _Part | None, drift: float) -> bool:
    """Whether `part` takes longer than `other` by more than noise explains."""
    if part is None:
        return False
    noise = _OF_A_KERNEL if isinstance(part, KernelTime) else _OF_A_STRETCH
    if other is None:
        return part.cpu_ms > noise.amount_ms
    ours, theirs = part.cpu_ms_samples, other.cpu_ms_samples
    repeats = min(len(ours), len(theirs))
    if repeats < _ENOUGH_FOR_A_MEDIAN:
        return part.cpu_ms > noise.ceiling(other.cpu_ms, drift)
    if repeats >= _ENOUGH_TO_TELL_APART and min(ours) > max(theirs):
        noise = _OF_REPEATS
    # The times that are shown are those of one repeat, which may have stalled in this part.
    return part.cpu_ms > other.cpu_ms and median(ours) > noise.ceiling(median(theirs), drift)
