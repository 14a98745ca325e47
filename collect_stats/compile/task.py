"""Compiles a task in a scratch folder and measures it. The same code runs here and on workers."""

import platform
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from collect_stats.compile.invocation import Invocation, Placed, compile_in_turns
from collect_stats.compile.watching import Facts, Outcome, Watch
from collect_stats.model.report import Measurement
from collect_stats.process.children import Bounds, Finished, Sample


class Task(msgspec.Struct, frozen=True):
    """Compiles that take turns on one machine, so that their times can be compared."""

    compiles: tuple[tuple[Invocation, Watch], ...]
    repeat: int
    timeout: float | None
    memory_limit: int | None

    def placed_in(self, scratch: Path) -> list[Placed]:
        """Where `measure` leaves the files and the log of each."""
        return [Placed(each, scratch / str(at)) for at, (each, _) in enumerate(self.compiles)]


def measure(task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
    bounds = Bounds(stop, task.timeout, task.memory_limit)
    places = task.placed_in(scratch)
    watchers = []
    for place, (_, watch) in zip(places, task.compiles, strict=True):
        place.workspace.mkdir()
        watchers.append(watch.watcher(place, bounds))
    runs: list[list[Finished]] = [[] for _ in watchers]
    order = deque(zip(watchers, runs, strict=True))
    for _ in range(task.repeat):
        alive = [(watcher, own) for watcher, own in order if not (own and own[-1].failure)]
        results = compile_in_turns([watcher.prepared() for watcher, _ in alive], bounds)
        for (watcher, own), finished in zip(alive, results, strict=True):
            own.append(watcher.take(finished))
        order.rotate()  # None always goes first.
    return [
        watcher.concluded(_outcome(place.invocation, own), own[-1])
        for place, watcher, own in zip(places, watchers, runs, strict=True)
    ]


def _outcome(invocation: Invocation, runs: Sequence[Finished]) -> Outcome:
    samples = {name: tuple(getattr(run.sample, name) for run in runs) for name in Sample._fields}
    known = Measurement(compiler_version=invocation.compiler.version, host=platform.node() or None)
    return Outcome(Facts(replace(known, **samples)), runs[-1].failure)
