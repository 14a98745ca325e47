"""Runs commands under the supervisor, and says why they failed."""

import os
import re
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

from collect_stats.errors import CollectStatsError
from collect_stats.model.quantities import show
from collect_stats.process.scratch import require_posix

POLL_SECONDS = 0.05
_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))
_LOG_BYTES_SEARCHED = 1 << 20
_LONGEST_DIAGNOSTIC = 400
# The compiler's diagnostics, and the runtime's, which start with a status such as NOT_FOUND.
_TELLING_LINE = r"(?i:error:|assertion|unknown command)|\b[A-Z_]{7,}; "


class Ticking(NamedTuple):
    """Dates a command's progress: `ticks` gets the times at which its log and `phases` grew."""

    ticks: Path
    phases: Path


class Command(NamedTuple):
    """A program to run in `folder`, with both its output streams going to `log`."""

    argv: Sequence[str]
    log: Path
    folder: Path = Path()
    ticking: Ticking | None = None


class Bounds(NamedTuple):
    """What ends a command early."""

    stop: threading.Event
    timeout: float | None = None
    memory_limit: int | None = None


class Sample(NamedTuple):
    """What one command cost. A `Measurement` has a tuple of each."""

    cpu_ms: int
    wall_ms: int
    peak_rss_bytes: int


class Finished(NamedTuple):
    failure: str | None
    sample: Sample
    code: int = 0
    was_stopped: bool = False  # By a limit.
    cpu_us: int = 0


def run_in_turns(
    commands: Sequence[Command],
    stop: threading.Event,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    memory_limit: int | None = None,
) -> list[Finished]:
    """Runs the commands in short turns. Each one's times cover only its own.

    Raises CancelledError once `stop` is set.
    """
    require_posix()
    argv = [sys.executable, "-I", "-S", _SUPERVISOR, str(timeout or 0), str(memory_limit or 0)]
    for command in commands:
        ticking = map(os.path.abspath, command.ticking) if command.ticking else ("", "")
        words = [*map(os.path.abspath, (command.folder, command.log)), *ticking, *command.argv]
        argv += [str(len(words)), *words]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    ) as supervisor:
        assert supervisor.stdout
        try:
            while not select.select([supervisor.stdout], [], [], POLL_SECONDS)[0]:
                if stop.is_set():
                    raise CancelledError
        finally:
            output, complaint = supervisor.communicate()  # This closes its standard input.
    rows = [line.split() for line in output.decode().split("\n")]
    if any(not row or row[0] == "stopped" for row in rows):
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        raise CollectStatsError(f"the process that watched {commands[0].argv[0]} failed: {cause}")
    finished = []
    for command, (ending, code, cpu_us, *costs) in zip(commands, rows, strict=True):
        sample, stopped = Sample(round(int(cpu_us) / 1000), *map(int, costs)), None
        if ending == "timeout":
            stopped = f"timed out after {timeout:g} s"
        elif memory_limit and sample.peak_rss_bytes > memory_limit:  # Also between two samples.
            stopped = f"went over the memory limit of {show(memory_limit)}"
        failure = stopped or (failure_in(command.log, int(code)) if int(code) else None)
        finished.append(Finished(failure, sample, int(code), stopped is not None, int(cpu_us)))
    return finished


def failure_in(log: Path, code: int) -> str:
    # A shell passes a signal on as 128 + N, and pip's wrapper as 256 - N.
    number = -code if code < 0 else code - 128 if 128 < code < 160 else 256 - code
    if number == signal.SIGKILL:
        cause = "was killed (SIGKILL), as happens when memory runs out"
    elif number in set(signal.Signals) and number < 32 and code != 255:
        cause = f"crashed ({signal.Signals(number).name})"
    else:
        cause = f"failed with exit code {code}"
    with open(log, "rb") as file:
        lines = file.read(_LOG_BYTES_SEARCHED).decode(errors="replace").strip().splitlines()
    telling = (line for line in lines if re.search(_TELLING_LINE, line))
    diagnostic = next(telling, lines[0] if lines else "").strip()[:_LONGEST_DIAGNOSTIC]
    return f"{cause}: {diagnostic}" if diagnostic else cause
