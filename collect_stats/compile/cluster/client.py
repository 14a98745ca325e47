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
from collect_stats.compile.task import Outcome, Task
from collect_stats.errors import CollectStatsError, Warn
from collect_stats.toolchain.compiler import Compiler

try:
    import distributed
except ImportError:
    raise CollectStatsError(
        "--scheduler needs dask; install the extra collect-stats[cluster] "
        "(or just `pip install distributed`)"
    ) from None

_CONNECT_SECONDS = 10
# How long to wait for a first worker, or for a lost one to come back.
_WORKER_SECONDS = 30
_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3

# Modules are large by nature, and each is sent once.
warnings.filterwarnings("ignore", "Sending large graph")


class Cluster:
    def __init__(self, address: str, compilers: Sequence[Compiler], warn: Warn) -> None:
        self._address, self._compilers, self._warn = address, compilers, warn
        self._run_id = uuid.uuid4().hex
        self._objections: dict[str, str | None] = {}
        self._lock = threading.Lock()
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CollectStatsError(f"{address}: no dask scheduler answers: {error}") from error
        try:
            self.slots = sum(self._wait_for_workers(threading.Event()).values())
        except BaseException:
            self._client.close()
            raise

    def close(self) -> None:
        # Dask cannot interrupt a running task, so the workers are told to kill its compiler.
        with contextlib.suppress(Exception):
            if self._client.status == "running":
                self._client.run(worker.stop_run, self._run_id, on_error="ignore")
        self._client.close()

    def measure(self, task: Task, scratch: Path, stop: threading.Event) -> list[Outcome]:
        """As `measure.measure`. The task is one unit, so both its sides run on one worker."""
        paths = {path for side in task.sides for path in side.inputs.values()}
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
        """None if all the workers that could take it were lost. Dask retries among the rest."""
        allowed = list(self._wait_for_workers(stop))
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

    def _wait_for_workers(self, stop: threading.Event) -> dict[str, int]:
        deadline = time.monotonic() + _WORKER_SECONDS
        while True:
            live = self._live_workers()
            with self._lock:
                self._vet([address for address in live if address not in self._objections])
            if usable := {a: n for a, n in live.items() if self._objections.get(a, "") is None}:
                return usable
            never_had_one = None not in self._objections.values()
            if (self._objections and never_had_one) or time.monotonic() > deadline:
                wanted = " and ".join(each.version or each.path for each in self._compilers)
                raise CollectStatsError(f"{self._address}: no worker has this compiler, {wanted}")
            if stop.wait(_POLL_SECONDS):
                raise CancelledError

    def _vet(self, addresses: list[str]) -> None:
        if not addresses:
            return
        try:
            answers = self._client.run(
                worker.objection, self._compilers, workers=addresses, on_error="return"
            )
        except OSError:
            return  # A worker left meanwhile. Those that stay are asked again.
        for address, answer in answers.items():
            self._objections[address] = answer and str(answer)
            if answer:
                self._warn(f"the worker {address} is refused: {answer}")
