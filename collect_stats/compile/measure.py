"""Compiles a task in a scratch folder and measures it. The same code runs here and on workers."""

import platform
import shutil
import threading
from pathlib import Path

import msgspec

from benchmark_defs.paths import MODULE_DIR_VARIABLE, MODULE_FILENAME, STATISTICS_FLAGS
from collect_stats.compile.compiler import Compiler
from collect_stats.compile.flags import bare_name
from collect_stats.compile.process import Finished, run_process
from collect_stats.model.report import Measurement, PassTime
from collect_stats.read.pass_timing import TIMING_FLAGS, slowest_passes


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


def measure(task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
    runs: list[list[Finished]] = [[] for _ in task.sides]
    order = list(enumerate(task.sides))
    for _ in range(task.repeat):
        for index, side in order:
            if not any(run.failure for run in runs[index]):
                folder, log = side_folder(scratch, index), side_log(scratch, index)
                runs[index].append(_compile(side, (), folder, log, task.timeout, stop))
        order.reverse()  # Neither side always goes first, or always finds the caches warm.

    outcomes = []
    for side, own in zip(task.sides, runs, strict=True):
        failure, passes, warning = own[-1].failure, None, None
        if task.passes and not failure:
            passes, warning = _passes(side, scratch, task.timeout, stop)
        measurement = Measurement(
            compiler_version=side.compiler.version,
            cpu_ms=tuple(run.cpu_ms for run in own),
            wall_ms=tuple(run.wall_ms for run in own),
            peak_rss_bytes=tuple(run.peak_rss_bytes for run in own),
            host=platform.node() or None,
            passes=passes,
        )
        outcomes.append(Outcome(measurement, failure, warning))
    return outcomes


def _compile(
    side: Invocation,
    more_flags: tuple[str, ...],
    folder: Path,
    log: Path,
    timeout: float | None,
    stop: threading.Event,
) -> Finished:
    """The input's spelling is stored in the module, so every input goes by a relative name."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, source in side.inputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(source)
    flags = [
        f.replace(MODULE_DIR_VARIABLE, ".") for f in (*side.flags, *STATISTICS_FLAGS, *more_flags)
    ]
    argv = [side.compiler.executable, bare_name(side.model), *flags, "-o", MODULE_FILENAME]
    finished = run_process(argv, log, stop, cwd=folder, timeout=timeout)
    for name in side.inputs:
        (folder / name).unlink(missing_ok=True)
    if not finished.failure and not (folder / MODULE_FILENAME).is_file():
        return finished._replace(failure="ended without an error, but wrote no module")
    return finished


def _passes(
    side: Invocation, scratch: Path, timeout: float | None, stop: threading.Event
) -> tuple[tuple[PassTime, ...] | None, str | None]:
    log = scratch / "timing.log"
    finished = _compile(side, TIMING_FLAGS, scratch / "timing", log, timeout, stop)
    passes = None if finished.failure else slowest_passes(log.read_text(errors="replace"))
    cause = finished.failure or "printed no timing as JSON"
    return passes, None if passes else f"no pass times: with --mlir-timing the compiler {cause}"
