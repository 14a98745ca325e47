"""What came of running a module."""

from typing import Literal

import msgspec

from collect_stats.model.parts import Count

ExecutionStatus = Literal["ok", "wrong", "failed", "not run"]
# Only running a module gives these.
RUN_TIME_METRICS = frozenset({"latency_us", "load_us", "resident_bytes", "max_error"})


class KernelRun(msgspec.Struct, frozen=True, gc=False):
    """A kernel's part of one call, over all the times that it is dispatched."""

    name: str
    time_us: Count
    calls: Count | None = None  # Null where the runtime does not count them.


class Execution(msgspec.Struct, frozen=True, gc=False):
    """One function of a module, called by IREE's own runtime. What is not known is null."""

    status: ExecutionStatus
    reason: str | None = None  # Why it is not `ok`, or why some figure is missing.
    function: str | None = None
    inputs: tuple[str, ...] = ()
    runtime: str | None = None  # Its release.
    threads: Count | None = None
    clock: Literal["cpu", "wall"] | None = None
    latency_us: Count | None = None
    load_us: Count | None = None
    resident_bytes: Count | None = None
    reference: Literal["onnxruntime", "baseline"] | None = None
    max_error: float | None = None
    kernels: tuple[KernelRun, ...] | None = None  # Slowest first.
    tolerance: float | None = None  # Null where `max_error` is reported, but is no verdict.
    latency_us_samples: tuple[Count, ...] = ()
    load_us_samples: tuple[Count, ...] = ()
    outside_kernels_us: Count | None = None  # With the kernels, it adds up to `latency_us`.
    kernel_samples: Count | None = None  # How often the call was looked at, if that is the method.
    host: str | None = None
    device: str | None = None  # The processor or GPU, by its model's name.
    launcher: str | None = None  # The program alone, since its arguments may hold a secret.
    stand_in: bool = False  # A module for this host was run in its place, for the outputs alone.
    turns: str | None = None  # Equal in executions that took turns, whose samples are pairs.

    @property
    def is_broken(self) -> bool:
        return self.status in ("wrong", "failed")
