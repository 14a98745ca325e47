"""Compiles a task in a scratch folder and measures it. The same code runs here and on workers."""

import contextlib
import os
import platform
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmark_defs.paths import MODULE_DIR_VARIABLE, MODULE_FILENAME, STATISTICS_FLAGS
from collect_stats.compile.cache.surroundings import TOOLCHAIN_VARIABLE
from collect_stats.compile.compiler import Compiler
from collect_stats.compile.flags import bare_name
from collect_stats.compile.measure.process import Command, Finished, Sample, run_in_turns
from collect_stats.compile.measure.staging import staged
from collect_stats.model.report import Measurement, PassTime
from collect_stats.read.compiler.pass_timing import TIMING_FLAGS, slowest_passes


class Invocation(msgspec.Struct, frozen=True):
    """`inputs` holds the file behind each relative path that `model` and `flags` use."""

    compiler: Compiler
    model: str
    flags: tuple[str, ...]
    inputs: dict[str, str]
    folders: tuple[str, ...]  # That must be there, though no input may be in them.
    programs: tuple[str, ...]  # That the flags name, to be found on PATH.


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
    worker_surroundings: str | None = None  # Their digest, if a cluster did the work.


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
        placed = [(task.sides[i], side_folder(scratch, i), side_log(scratch, i)) for i in alive]
        for index, finished in zip(alive, _compile(placed, (), task.timeout, stop), strict=True):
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
    if not sides:
        return []
    commands = []
    with contextlib.ExitStack() as stack:
        for side, folder, log in sides:
            # The input's spelling is stored in the module, so every input goes by a relative name.
            stack.enter_context(staged(folder, side.model, side.inputs, side.folders))
            flags = [*side.flags, *STATISTICS_FLAGS, *more_flags, "-o", MODULE_FILENAME]
            flags = [flag.replace(MODULE_DIR_VARIABLE, ".") for flag in flags]
            argv = [side.compiler.executable, bare_name(side.model), *flags]
            commands.append(Command(argv, log, folder))
        temporary = stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent))
        results = run_in_turns(commands, stop, timeout, _environment(temporary))
    for index, (_, folder, _) in enumerate(sides):
        if not results[index].failure and not (folder / MODULE_FILENAME).is_file():
            results[index] = results[index]._replace(failure="ended well, but wrote no module")
    return results


def _environment(temporary: str) -> dict[str, str]:
    """Ours, with relative paths that still lead somewhere, and nothing left by a killed linker."""
    search_path = os.pathsep.join(map(os.path.abspath, os.get_exec_path()))
    paths = {
        name: os.path.abspath(value)
        for name, value in os.environ.items()
        if TOOLCHAIN_VARIABLE.fullmatch(name) and "/" in value and os.path.exists(value)
    }
    return os.environ | paths | {"PATH": search_path, "TMPDIR": temporary}


def _passes(
    side: Invocation, scratch: Path, timeout: float | None, stop: threading.Event
) -> tuple[tuple[PassTime, ...] | None, str | None]:
    log = scratch / "timing.log"
    [finished] = _compile([(side, scratch / "timing", log)], TIMING_FLAGS, timeout, stop)
    passes = None if finished.failure else slowest_passes(log.read_text(errors="replace"))
    cause = finished.failure or "printed no timing as JSON"
    return passes, None if passes else f"no pass times: with --mlir-timing the compiler {cause}"
