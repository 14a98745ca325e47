"""Compiles a task in a scratch folder and measures it. The same code runs here and on workers."""

import platform
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from collect_stats.compile.invocation import Bounds, Invocation, Placed, compile_in_turns
from collect_stats.compile.pass_timing import TIMING_FLAGS, slowest_passes
from collect_stats.model.profile import Profile
from collect_stats.model.report import Measurement
from collect_stats.process.children import Finished, Sample
from collect_stats.profile.failures import Whereabouts
from collect_stats.profile.watcher import Watcher


class Task(msgspec.Struct, frozen=True):
    """One invocation, or two that are compared."""

    sides: tuple[Invocation, ...]
    repeat: int
    timeout: float | None
    passes: bool
    memory_limit: int | None = None
    watched: bool = False


class Outcome(msgspec.Struct, frozen=True):
    """`warning` says why passes that were asked for are missing."""

    measurement: Measurement
    failure: str | None = None
    warning: str | None = None
    worker_surroundings: str | None = None  # Their digest, if a cluster did the work.
    profiles: tuple[Profile, ...] = ()  # If it was watched, one for each repeat.
    whereabouts: Whereabouts | None = None  # If it was watched, and failed.


def side_folder(scratch: Path, index: int) -> Path:
    """Holds what the compiler wrote, once `measure` returns."""
    return scratch / f"side-{index}"


def side_log(scratch: Path, index: int) -> Path:
    return scratch / f"side-{index}.log"


def side_phases(scratch: Path, index: int) -> Path:
    """Holds the IR after each phase of a watched compile."""
    return scratch / f"side-{index}.phases"


def first_samples(measurement: Measurement, count: int) -> Measurement:
    samples = {name: getattr(measurement, name)[:count] for name in Sample._fields}
    return replace(measurement, **samples)


def measure(task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
    bounds = Bounds(stop, task.timeout, task.memory_limit)
    sides = [
        Placed(side, side_folder(scratch, index), side_log(scratch, index))
        for index, side in enumerate(task.sides)
    ]
    watchers = [
        Watcher(side, side_phases(scratch, index), bounds) if task.watched else None
        for index, side in enumerate(sides)
    ]
    runs: list[list[Finished]] = [[] for _ in sides]
    order = list(zip(sides, watchers, runs, strict=True))
    for _ in range(task.repeat):
        alive = [each for each in order if not any(run.failure for run in each[2])]
        placed = [watcher.prepared() if watcher else side for side, watcher, _ in alive]
        results = compile_in_turns(placed, bounds)
        for (_, watcher, own), finished in zip(alive, results, strict=True):
            own.append(watcher.take(finished) if watcher else finished)
        order.reverse()  # Neither side always goes first.

    outcomes = []
    for side, watcher, own in zip(task.sides, watchers, runs, strict=True):
        outcome = Outcome(_measurement(side, own), own[-1].failure)
        if watcher:
            outcome = _with_profiles(outcome, watcher, own[-1], passes=task.passes)
        elif task.passes and not outcome.failure:
            outcome = _with_passes(outcome, side, scratch, bounds)
        outcomes.append(outcome)
    return outcomes


def _measurement(side: Invocation, runs: Sequence[Finished]) -> Measurement:
    samples = {name: tuple(getattr(run.sample, name) for run in runs) for name in Sample._fields}
    known = Measurement(compiler_version=side.compiler.version, host=platform.node() or None)
    return replace(known, **samples)


def _with_profiles(outcome: Outcome, watcher: Watcher, last: Finished, *, passes: bool) -> Outcome:
    if last.failure:
        return replace(outcome, whereabouts=watcher.whereabouts(last))
    if failure := watcher.restore_outputs():
        return replace(outcome, failure=failure, whereabouts=Whereabouts())
    profiles, warning = watcher.profiles(), None
    if passes:
        profiles, warning = watcher.with_passes(profiles)
    return replace(outcome, profiles=profiles, warning=warning)


def _with_passes(outcome: Outcome, side: Invocation, scratch: Path, bounds: Bounds) -> Outcome:
    log = scratch / "timing.log"
    [finished] = compile_in_turns([Placed(side, scratch / "timing", log, TIMING_FLAGS)], bounds)
    passes = None if finished.failure else slowest_passes(log.read_text(errors="replace"))
    if passes:
        return replace(outcome, measurement=replace(outcome.measurement, passes=passes))
    cause = finished.failure or "printed no timing as JSON"
    return replace(outcome, warning=f"no pass times: with --mlir-timing the compiler {cause}")
