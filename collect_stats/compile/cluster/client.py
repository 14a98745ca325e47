"""Sends tasks to a dask.distributed cluster, and only to workers with the right compilers."""

import contextlib
import functools
import os
import threading
import time
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from collect_stats.compile.cluster import worker
from collect_stats.compile.task import Task
from collect_stats.compile.watching import Outcome
from collect_stats.errors import CollectStatsError, Warn
from collect_stats.extras import how_to_install
from collect_stats.toolchain.compiler import Compiler

try:
    import distributed
except ImportError:
    raise CollectStatsError(f"--scheduler needs dask; {how_to_install('cluster')}") from None

_CONNECT_SECONDS = 10
# How long to wait for a first worker, or for a lost one to come back.
_WORKER_SECONDS = 30
_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3

# Modules are large by nature, and each is sent once.
warnings.filterwarnings("ignore", "Sending large graph")


class Cluster:
    def __init__(self, address: str, warn: Warn) -> None:
        self._address, self._warn = address, warn
        self._run_id = uuid.uuid4().hex
        # For each set of compilers, what each worker has against it.
        self._objections: dict[frozenset[str], dict[str, str | None]] = {}
        self._lock = threading.Lock()
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CollectStatsError(f"{address}: no dask scheduler answers: {error}") from error

    def close(self) -> None:
        # Dask cannot interrupt a running task, so the workers are told to kill its compiler.
        with contextlib.suppress(Exception):
            if self._client.status == "running":
                self._client.run(worker.stop_run, self._run_id, on_error="ignore")
        self._client.close()

    def measure(self, task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
        """Runs a task on one worker, and leaves its files in `scratch` as if it had run here."""
        paths = {path for each, _ in task.compiles for path in each.inputs.values()}
        parcels = {p: worker.Parcel(Path(p).read_bytes(), os.access(p, os.X_OK)) for p in paths}
        for _ in range(_MOST_ATTEMPTS):
            if result := self._attempt(task, parcels, stop):
                outcomes, files = result
                for name, content in files.items():
                    (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).write_bytes(content)
                return outcomes
        raise CollectStatsError(f"its worker was lost {_MOST_ATTEMPTS} times")

    def _attempt(
        self, task: Task, parcels: dict[str, worker.Parcel], stop: threading.Event
    ) -> tuple[list[Outcome], dict[str, bytes]] | None:
        """The outcomes and files of a task. None if every worker that could take it was lost."""
        allowed = list(self.workers_with([each.compiler for each, _ in task.compiles], stop))
        # Wrapped, so that dask does not search the arguments for tasks and keys of its own.
        call = functools.partial(worker.run_task, self._run_id, task, parcels)
        future: Any = self._client.submit(call, key=f"compile-{uuid.uuid4()}", workers=allowed)
        try:
            while not future.done():
                if stop.wait(_POLL_SECONDS):
                    raise CancelledError
                if not self._live_workers().keys() & allowed:
                    return None
            result: tuple[list[Outcome], dict[str, bytes]] = future.result(_WORKER_SECONDS)
            return result
        except (distributed.KilledWorker, CancelledError, TimeoutError):
            if stop.is_set():
                raise CancelledError from None
            return None
        finally:
            future.release()

    def _live_workers(self) -> dict[str, int]:
        """The number of threads of each worker, by its address."""
        if self._client.status != "running":
            raise CollectStatsError(f"{self._address}: the scheduler is gone")
        threads: dict[str, int] = self._client.nthreads()
        return threads

    def workers_with(self, compilers: Sequence[Compiler], stop: threading.Event) -> dict[str, int]:
        """Waits for workers that have all these compilers, and gives each one's threads."""
        needed = {each.fingerprint: each for each in compilers}
        objections = self._objections.setdefault(frozenset(needed), {})
        deadline = time.monotonic() + _WORKER_SECONDS
        while True:
            live = self._live_workers()
            with self._lock:
                new = [address for address in live if address not in objections]
                objections |= self._vetted(new, list(needed.values()))
            if usable := {a: n for a, n in live.items() if objections.get(a, "") is None}:
                return usable
            never_had_one = None not in objections.values()
            if (objections and never_had_one) or time.monotonic() > deadline:
                wanted = " and ".join(each.version or each.path for each in needed.values())
                cause = f"no worker has this compiler, {wanted}" if wanted else "it has no worker"
                raise CollectStatsError(f"{self._address}: {cause}")
            if stop.wait(_POLL_SECONDS):
                raise CancelledError

    def _vetted(self, addresses: list[str], compilers: list[Compiler]) -> dict[str, str | None]:
        """What each of these workers has against the compilers."""
        if not addresses:
            return {}
        try:
            answers = self._client.run(
                worker.objection, compilers, workers=addresses, on_error="return"
            )
        except OSError:
            return {}  # A worker left meanwhile. Those that stay are asked again.
        for address, answer in answers.items():
            if answer:
                self._warn(f"the worker {address} is refused: {answer}")
        return {address: answer and str(answer) for address, answer in answers.items()}
