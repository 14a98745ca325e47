"""Compiles a task in a scratch folder and measures it. The same code runs here and on workers."""

import platform
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmark_defs.paths import MODULE_DIR_VARIABLE, MODULE_FILENAME, STATISTICS_FLAGS
from collect_stats.compile.compiler import Compiler
from collect_stats.compile.flags import bare_name
from collect_stats.compile.measure.process import Command, Finished, Sample, run_in_turns
from collect_stats.model.report import Measurement, PassTime
from collect_stats.read.compiler.pass_timing import TIMING_FLAGS, slowest_passes


class Invocation(msgspec.Struct, frozen=True):
    """`inputs` holds the file behind each relative path that `model` and `flags` use."""

    compiler: Compiler
    model: str
    flags: tuple[str, ...]
    inputs: dict[str, str]


class Task(msgspec.Struct, frozen=True):
    """One invocation, or two that are compared."""

    sides: tuple[Invocation, ...]
    repeat: int
    timeout: float | None
    passes: bool


class Outcome(msgspec.Struct, frozen=True):
    """`warning` says why passes that were asked for are missing."""

    measurement: Measurement
    failure: str | None = None
    warning: str | None = None


def side_folder(scratch: Path, index: int) -> Path:
    """Holds what the compiler wrote, once `measure` returns."""
    return scratch / f"side-{index}"


def side_log(scratch: Path, index: int) -> Path:
    return scratch / f"side-{index}.log"


def first_samples(measurement: Measurement, count: int) -> Measurement:
    samples = {name: getattr(measurement, name)[:count] for name in Sample._fields}
    return replace(measurement, **samples)


def measure(task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
    runs: list[list[Finished]] = [[] for _ in task.sides]
    order = list(range(len(task.sides)))
    for _ in range(task.repeat):
        alive = [index for index in order if not any(run.failure for run in runs[index])]
        staged = [(task.sides[i], side_folder(scratch, i), side_log(scratch, i)) for i in alive]
        for index, finished in zip(alive, _compile(staged, (), task.timeout, stop), strict=True):
            runs[index].append(finished)
        order.reverse()  # Neither side always goes first.

    outcomes = []
    for side, own in zip(task.sides, runs, strict=True):
        failure, passes, warning = own[-1].failure, None, None
        if task.passes and not failure:
            passes, warning = _passes(side, scratch, task.timeout, stop)
        samples = {name: tuple(getattr(run.sample, name) for run in own) for name in Sample._fields}
        measurement = Measurement(
            compiler_version=side.compiler.version, host=platform.node() or None, passes=passes
        )
        outcomes.append(Outcome(replace(measurement, **samples), failure, warning))
    return outcomes


def _compile(
    sides: Sequence[tuple[Invocation, Path, Path]],
    more_flags: Sequence[str],
    timeout: float | None,
    stop: threading.Event,
) -> list[Finished]:
    """Each invocation comes with its folder and its log."""
    commands = []
    for side, folder, log in sides:
        # The input's spelling is stored in the module, so every input goes by a relative name.
        shutil.rmtree(folder, ignore_errors=True)
        for name, source in side.inputs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(source)
        flags = [*side.flags, *STATISTICS_FLAGS, *more_flags, "-o", MODULE_FILENAME]
        flags = [flag.replace(MODULE_DIR_VARIABLE, ".") for flag in flags]
        commands.append(
            Command([side.compiler.executable, bare_name(side.model), *flags], log, folder)
        )
    results = run_in_turns(commands, stop, timeout) if commands else []
    for index, (side, folder, _) in enumerate(sides):
        for name in side.inputs:
            (folder / name).unlink(missing_ok=True)
        if not results[index].failure and not (folder / MODULE_FILENAME).is_file():
            results[index] = results[index]._replace(failure="ended well, but wrote no module")
    return results


def _passes(
    side: Invocation, scratch: Path, timeout: float | None, stop: threading.Event
) -> tuple[tuple[PassTime, ...] | None, str | None]:
    log = scratch / "timing.log"
    [finished] = _compile([(side, scratch / "timing", log)], TIMING_FLAGS, timeout, stop)
    passes = None if finished.failure else slowest_passes(log.read_text(errors="replace"))
    cause = finished.failure or "printed no timing as JSON"
    return passes, None if passes else f"no pass times: with --mlir-timing the compiler {cause}"
