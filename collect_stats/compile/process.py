"""Runs a command under the supervisor, and says why it failed."""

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

from collect_stats.errors import CollectStatsError, UsageError

POLL_SECONDS = 0.05
_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))
_LOG_BYTES_SEARCHED = 1 << 20
_LONGEST_DIAGNOSTIC = 400


class Finished(NamedTuple):
    failure: str | None
    cpu_ms: int
    wall_ms: int
    peak_rss_bytes: int


def run_process(
    argv: Sequence[str],
    log: Path,
    stop: threading.Event,
    *,
    cwd: Path | None = None,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """Both output streams go to `log`. Raises CancelledError once `stop` is set."""
    if os.name != "posix":
        raise UsageError("running the compiler needs Linux or macOS; on Windows, use WSL")
    with open(log, "wb") as log_file:
        supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, str(timeout or 0), *argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    assert supervisor.stdin
    assert supervisor.stdout
    with supervisor:
        try:
            while not select.select([supervisor.stdout], [], [], POLL_SECONDS)[0]:
                if stop.is_set():
                    raise CancelledError
        finally:
            supervisor.stdin.close()
            words = supervisor.stdout.read().decode().split()
    if not words:
        raise CollectStatsError(f"the process that watched {argv[0]} was killed")
    code, cpu_ms, wall_ms, peak = map(int, words[1:])
    if words[0] == "timeout":
        return Finished(f"timed out after {timeout:g} s", cpu_ms, wall_ms, peak)
    return Finished(_failure(code, log) if code else None, cpu_ms, wall_ms, peak)


def _failure(code: int, log: Path) -> str:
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
    telling = (line for line in lines if re.search(r"(?i)error:|assertion|unknown command", line))
    diagnostic = next(telling, lines[0] if lines else "").strip()[:_LONGEST_DIAGNOSTIC]
    return f"{cause}: {diagnostic}" if diagnostic else cause
