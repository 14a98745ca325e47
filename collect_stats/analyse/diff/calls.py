"""What changed in running a module: its kernels' times, and the runtime that it requires."""

import math
from collections.abc import Iterator, Mapping, Sequence

from collect_stats.analyse.diff.kernel_matching import Paired, match_kernels
from collect_stats.model.diff import KernelRunChange, MetricChange, ModuleDiff, RequirementChange
from collect_stats.model.execution import Execution
from collect_stats.model.outcomes import time_caveats, unlike_conditions
from collect_stats.model.parts import Kernel
from collect_stats.model.quantities import plural
from collect_stats.model.report import Entry

_SIGMAS = 3
# Looks are weighted by the time since the last one, so they tell about as much as half as many.
_WORTH_OF_A_LOOK = 0.5
# How far a time strays that the runtime took by the wall's clock.
_COUNTED_NOISE = 0.1
_LEAST_SHARE_OF_CALL = 0.02
# By how much a kernel must change if the whole call did not go the same way.
_PERCENT_ON_ITS_OWN = 50


def kernel_time_changes(
    base: Execution | None,
    new: Execution | None,
    sized: Sequence[Paired],
    call: MetricChange | None,
) -> tuple[KernelRunChange, ...] | None:
    """Each kernel's change in time. `sized` is how the size diff paired them."""
    if not (base and new and base.kernels and new.kernels and call and call.change is not None):
        return None
    before, after = ({k.name: k.time_us for k in side} for side in (base.kernels, new.kernels))
    changes = []
    for ours, theirs, match in _each_once(sized, before, after):
        # A kernel in which no look found the call has no row.
        base_us = before.get(ours.name, 0) if ours else None
        new_us = after.get(theirs.name, 0) if theirs else None
        change = (new_us or 0) - (base_us or 0)
        percent: float = _PERCENT_ON_ITS_OWN
        if call.threshold and call.verdict == ("regressed" if change > 0 else "improved"):
            percent = call.threshold.percent or 0
        least = max(
            _SIGMAS * math.hypot(_noise(base, base_us), _noise(new, new_us)),
            min(base_us or 0, new_us or 0) * percent / 100,
            max(call.base or 0, call.new or 0) * _LEAST_SHARE_OF_CALL,
            1,
        )
        names = (ours.name if ours else None, theirs.name if theirs else None)
        changes.append(KernelRunChange(*names, match, base_us, new_us, change, abs(change) > least))
    return tuple(sorted(changes, key=lambda each: (not each.finding, -abs(each.change_us))))


def _each_once(
    sized: Sequence[Paired], before: Mapping[str, int], after: Mapping[str, int]
) -> Iterator[Paired]:
    """The pairs, with each name once: a kernel has one time for all its variants."""
    seen: tuple[set[str], set[str]] = (set(), set())
    for pair in sorted(sized, key=lambda pair: None in pair):
        named = [(k.name, own) for k, own in zip(pair[:2], seen, strict=True) if k]
        if not any(name in own for name, own in named):
            for name, own in named:
                own.add(name)
            yield pair
    base_rest, new_rest = (
        [Kernel(name, "", 0, False) for name in timed if name not in own]
        for timed, own in zip((before, after), seen, strict=True)
    )
    yield from match_kernels(base_rest, new_rest)


def _noise(execution: Execution, time_us: int | None) -> float:
    """The standard error of a kernel's time, as far as it comes from splitting the call."""
    if time_us is None or not (whole := execution.latency_us):
        return 0
    share = min(time_us / whole, 1)
    if not execution.kernel_samples:
        return _COUNTED_NOISE * time_us * (1 - share)
    looks = execution.kernel_samples * _WORTH_OF_A_LOOK
    return whole * math.sqrt((share * (1 - share) + 1 / looks) / looks)


def requirement_changes(base: Entry, new: Entry) -> Iterator[RequirementChange]:
    """What the new module asks of a runtime beyond the base, if both tell."""
    before, after = (entry.module and entry.module.requires for entry in (base, new))
    if before and after:
        for name, version in after.items():
            if name not in before or not _serves(before[name], version):
                yield RequirementChange(name, before.get(name), version)


def _serves(offered: str | int, needed: str | int) -> bool:
    """A runtime loads older versions of a module, but only one major version of the bytecode."""
    ours, theirs = (
        [(len(part), part) for part in str(each).split(".")] for each in (offered, needed)
    )
    return ours[:-1] == theirs[:-1] and ours[-1] >= theirs[-1]


def requirement_notes(modules: Sequence[ModuleDiff]) -> Iterator[str]:
    """Which runtime the new modules need, where the base's may not do."""
    changes = dict.fromkeys(each for module in modules for each in module.requirement_changes)
    for each in changes:
        if each.base is None:
            yield f"Unlike the base, the new side needs a runtime with the module {each.name}."
        elif str(each.base).split(".")[:-1] == str(each.new).split(".")[:-1]:
            yield f"A runtime with {each.name} {each.base} is too old for {each.name} {each.new}."
        else:
            yield f"No runtime loads both {each.name} {each.base} and {each.new}."


def call_notes(pairs: Sequence[tuple[Entry, Entry]]) -> Iterator[str]:
    """What could make a comparison of the modules' calls mislead."""
    ran = [(a.execution, b.execution) for a, b in pairs if a.execution and b.execution]
    unlike: dict[str, str] = {}
    for base, new in ran:
        for name, before, after in unlike_conditions(base, new):
            unlike.setdefault(name, f"{name} ({before} to {after})")
    if unlike:
        yield (
            f"The sides' calls differ in {', '.join(unlike.values())}, which may explain a change "
            "in their times and memory."
        )
    yield from time_caveats(entry.execution for pair in pairs for entry in pair)
    for side, ours in (("base", 0), ("new", 1)):
        if count := sum(1 for p in pairs if p[1 - ours].execution and not p[ours].execution):
            yield f"In {side}, {plural(count, 'module')} had no --execute, and may not work."
    if any(n.reference == "baseline" and n.tolerance is None and n.max_error for _, n in ran):
        yield (
            "The sides may be different models, so a difference in their outputs is a verdict "
            "only under --tolerance."
        )
