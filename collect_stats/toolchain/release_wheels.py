"""Asks pip, as a child process, which releases there are, and has it install one.

Nothing that pip prints is passed on, since any part of an index's address may be a secret.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from collect_stats.errors import CollectStatsError
from collect_stats.process.children import Command, run_in_turns
from collect_stats.process.scratch import scratch_folder
from collect_stats.toolchain.programs import COMPILER_WHEEL, RUNTIME_WHEEL
from collect_stats.toolchain.release_names import VERSION, series_of

_TICK_SECONDS = 0.25
# The user's index, proxy, certificates and constraints hold. These are about their environment.
_SETTINGS = {
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_REQUIRE_VENV": "0",
    "PIP_DRY_RUN": "0",
    "PIP_QUIET": "0",
    "PIP_VERBOSE": "0",
    "PIP_JSON": "0",
    "PIP_NO_INPUT": "1",
    "PIP_NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}
_WHEELS_ONLY = ("--only-binary=:all:", "--no-cache-dir")
_UNREACHABLE = r"Retrying \(Retry|Could not fetch URL|ConnectionError|timed out"
# The first pattern that pip's output has gives the cause.
_CAUSES = (
    (
        "No module named pip",
        "this Python has no pip; add it with `python -m ensurepip`, `uv pip install pip`, "
        "`uv tool install collect-stats --with pip` or `pipx inject collect-stats pip`",
    ),
    ("No space left|quota exceeded|File too large", "there is no room on the disk"),
    (r"\(constraint\)", "pip's constraints rule it out"),
    ("--require-hashes", "pip is set to require hashes"),
    ("CERTIFICATE_VERIFY_FAILED", "pip does not trust the index's certificate"),
    (
        r"(?:HTTP error|Error:?) 40[13]|40[13] (?:Client )?Error",
        "the index refuses pip's credentials",
    ),
    (_UNREACHABLE, "pip cannot reach its index"),
    (f"No matching distribution found for {RUNTIME_WHEEL}", "pip finds no wheel of its runtime"),
    ("No matching distribution", f"pip finds no wheel of {COMPILER_WHEEL} for this Python"),
    ("is invalid|BadZipFile|DO NOT MATCH THE HASHES", "a wheel is damaged"),
)


class PipFailed(CollectStatsError):
    """The message is the cause alone."""


class Listing(NamedTuple):
    versions: list[str]
    failure: str | None  # Why there may be more.


def list_versions() -> Listing:
    """The versions of the compiler that have a wheel for this Python."""
    words = ["index", "versions", COMPILER_WHEEL, "--pre", "--retries=1", *_WHEELS_ONLY]
    output, has_failed = _pip(words, {}, lambda: None)
    line = re.search(r"(?m)^Available versions: (.*)", output)
    versions = [v for v in line[1].strip().split(", ") if re.fullmatch(VERSION, v)] if line else []
    if has_failed or not versions or re.search(_UNREACHABLE, output):
        return Listing(versions, _cause(output, f"index versions {COMPILER_WHEEL}"))
    return Listing(versions, None)


def install_wheels(version: str, target: Path, temporary: Path, tick: Callable[[], None]) -> None:
    """Puts a release's compiler and runtime in `target`. Their dependencies are ours too."""
    # A patch of the compiler, such as 3.7.1, may have no runtime of its own.
    runtime = f"=={version}" if "rc" in version else f"=={series_of(version)}.*,<={version}"
    wheels = [f"{COMPILER_WHEEL}=={version}", RUNTIME_WHEEL + runtime]
    place = [f"--target={target}", "--no-user", "--prefix=", "--root=/"]
    words = ["install", "--no-deps", "--no-compile", *_WHEELS_ONLY, *place, *wheels]
    output, has_failed = _pip(words, {"TMPDIR": str(temporary)}, tick)
    if has_failed:
        raise PipFailed(_cause(output, f"download --no-deps {wheels[0]}"))


def _cause(output: str, command: str) -> str:
    known = (cause for pattern, cause in _CAUSES if re.search(pattern, output))
    return next(known, f"pip failed; `python -m pip {command}` may show why")


def _pip(words: list[str], env: Mapping[str, str], tick: Callable[[], None]) -> tuple[str, bool]:
    """What pip printed, and whether it failed. It does not outlive this call, nor this process."""
    stop = threading.Event()
    with scratch_folder() as folder, ThreadPoolExecutor(1) as pool:
        command = Command([sys.executable, "-P", "-m", "pip", *words], folder / "log")
        try:
            running = pool.submit(
                run_in_turns, [command], stop, None, {**os.environ, **_SETTINGS, **env}
            )
            while not wait([running], _TICK_SECONDS).done:
                tick()
        finally:
            stop.set()
        [finished] = running.result()
        return command.log.read_text(errors="replace"), finished.failure is not None
