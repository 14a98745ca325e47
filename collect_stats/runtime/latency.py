"""Times calls with IREE's benchmark tool. Calls that are compared take turns."""

import math
import re
import statistics
import time
import uuid
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from collect_stats.errors import CollectStatsError
from collect_stats.model.diff import CONFIDENCE
from collect_stats.model.execution import Execution, KernelRun
from collect_stats.model.metrics import median
from collect_stats.process.children import Bounds, Finished
from collect_stats.runtime.calls import Call, CallFailed, run_commands
from collect_stats.runtime.sampling import Shares, sampled
from collect_stats.toolchain.runtimes import BENCHMARK_TOOL

_PROBE_SECONDS, _COUNTING_SECONDS = 0.2, 0.08
# A round is a new process, since its layout in memory moves the time more than a repeat does.
# It times a few batches of calls, after one that warms up.
_BATCH_SECONDS, _BATCHES = 0.015, 3
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 24
_SECONDS_EACH = 0.7
# A comparison goes on while it cannot tell the sides apart, nor say that they are this close.
_DECIDING_SECONDS, _CLOSE = 12.0, 0.035
# A slow call gets one process, and one that is slower still is made only once.
_SLOW_SECONDS, _SLOW_TOTAL_SECONDS, _MOST_SLOW_BATCHES, _ONCE_SECONDS = 0.3, 4.0, 5, 10.0
_SMALL_PROCESS_BYTES = 16 << 20
# Looking at a call takes some microseconds, in which a short one reaches its next system call.
_SHORTEST_SAMPLED_SECONDS = 0.001
# The count of a call that was sampled only adds `calls`, which is not worth more than this.
_LONGEST_COUNTED_SECONDS = 0.5
_STATISTICS_FLAG = "--dispatch_statistics"
_TIMES = (
    r'"run_type": "iteration",[^}]*?"iterations": (\d+),\s*"real_time": ([^,]+),'
    r'\s*"cpu_time": ([^,]+),\s*"time_unit": "(\w+)"'
)
_CALL_ROW = re.compile(rf'/real_time",\s*{_TIMES}')
_KERNEL_ROW = re.compile(rf'/([^/"]+)",\s*{_TIMES},\s*"calls": ([^,]+)')
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Timer:
    """The samples of one call's time. After a failure it takes no more."""

    def __init__(self, call: Call, first: Finished, bounds: Bounds) -> None:
        self.call, self._bounds = call, bounds
        self.samples: list[float] = []
        self.estimate = 0.0  # Seconds for one call.
        self.failure: CollectStatsError | None = None
        self._loads: list[float] = []
        self._shares: Shares | None = None
        self._counted: list[KernelRun] = []  # By the runtime, whose clock is the wall's.
        self.first_seconds = first.sample.wall_ms / 1000  # For loading and one call.
        self._resident = first.sample.peak_rss_bytes
        # The peak of a small process is known only if it lasts long enough to be looked at.
        self._knows_resident = self._resident > _SMALL_PROCESS_BYTES

    def probe(self, *, by_kernel: bool = True) -> None:
        """Finds roughly how long a call takes, and in which kernels."""
        if not self.call.runtime.has_tool(BENCHMARK_TOOL):
            self.failure = CollectStatsError(f"{self.call.runtime.folder} has no {BENCHMARK_TOOL}")
            return
        seconds = _PROBE_SECONDS if by_kernel else _BATCH_SECONDS
        flags = ["--benchmark_format=json", f"--benchmark_min_time={seconds}s"]
        if not self.call.is_on_cpu:  # A GPU's driver compiles the kernels in the first call.
            flags.append("--benchmark_min_warmup_time=0.001")
        if by_kernel:
            finished, self._shares = sampled(self.call, flags, self.bounds_for(3))
        else:
            finished = self._benchmarked(flags)
        if batches := self._batches(finished):
            self.estimate = batches[-1][1]
            if by_kernel and self.call.runtime.has_flag(BENCHMARK_TOOL, _STATISTICS_FLAG):
                self._count(flags)

    def _count(self, flags: Sequence[str]) -> None:
        """Has the runtime count and time the kernels. A driver that cannot gives none."""
        if self._shares and self.estimate > _LONGEST_COUNTED_SECONDS:
            return
        is_sampled = self._shares and self.estimate >= _SHORTEST_SAMPLED_SECONDS
        calls = 1 if is_sampled else math.ceil(_COUNTING_SECONDS / self.estimate)
        self._benchmarked([*flags, f"{_STATISTICS_FLAG}=true", f"--benchmark_min_time={calls}x"])
        self._counted = [
            KernelRun(name, round(float(wall) * _SECONDS[unit] * 1e6), round(float(calls)))
            for name, _, wall, _, unit, calls in _KERNEL_ROW.findall(self.call.log())
        ]
        if self._counted and not is_sampled:
            self._shares = None

    def _benchmarked(self, flags: Sequence[str]) -> Finished:
        return run_commands([self.call.command(BENCHMARK_TOOL, *flags)], self.bounds_for(3))[0]

    def bounds_for(self, calls: int) -> Bounds:
        """The limits for a process that makes several calls. The user's time limit is for one."""
        timeout = self._bounds.timeout
        return self._bounds._replace(timeout=timeout and calls * timeout + 3)

    def take(self, finished: Finished, *, each_batch: bool) -> None:
        """Reads a round, for one sample or for one from each batch."""
        if batches := self._batches(finished):
            warm = [seconds for _, seconds in batches[1:]]
            self.samples += warm if each_batch else [statistics.median(warm)]
            in_calls = sum(count * seconds for count, seconds in batches)
            self._loads.append(max(finished.cpu_us / 1e6 - in_calls, 0))

    def _batches(self, finished: Finished) -> list[tuple[int, float]]:
        """Each batch's number of calls, and the time of one."""
        rows = _CALL_ROW.findall(self.call.log())
        try:
            if finished.code < 0 or finished.was_stopped:
                self.call.require_success(finished)
            if finished.failure or not rows:
                raise CollectStatsError(f"{BENCHMARK_TOOL} {finished.failure or 'gave no time'}")
        except CollectStatsError as error:
            self.failure = error
            return []
        if not self._knows_resident:
            self._resident = max(self._resident, finished.sample.peak_rss_bytes)
        return [
            (int(count), float(cpu if self.call.has_cpu_clock else wall) * _SECONDS[unit])
            for count, wall, cpu, unit in rows
        ]

    def added_to(self, execution: Execution, turns: str | None) -> Execution:
        """The execution with what was measured."""
        if isinstance(self.failure, CallFailed):
            return replace(execution, status="failed", reason=f"called again, it {self.failure}")
        if self.failure:
            return replace(execution, reason=execution.reason or f"no latency: {self.failure}")
        samples = _in_us(self.samples or [self.estimate])
        latency = median(samples)
        found: dict[str, Any] = {"latency_us": latency, "latency_us_samples": samples}
        if not self.call.runtime.launcher:  # Or else the process is an emulator's, or ssh.
            found["resident_bytes"] = self._resident or None
            if self.call.has_cpu_clock and (loads := _in_us(self._loads)):
                found |= {"load_us": median(loads), "load_us_samples": loads}
        if kernels := self._kernels(latency):
            found["kernels"] = tuple(sorted(kernels, key=lambda each: -each.time_us))
            found["outside_kernels_us"] = max(latency - sum(each.time_us for each in kernels), 0)
            found["kernel_samples"] = self._shares.samples if self._shares else None
        clock: Any = "cpu" if self.call.has_cpu_clock else "wall"
        return replace(execution, clock=clock, turns=turns if self.samples else None, **found)

    def _kernels(self, latency_us: int) -> list[KernelRun]:
        if self._shares:
            calls = {each.name: each.calls for each in self._counted}
            # A kernel that no sample met still took some time.
            one_sample = latency_us // self._shares.samples
            times = {each.name: min(each.time_us, one_sample) for each in self._counted}
            times |= {name: round(s * latency_us) for name, s in self._shares.by_kernel.items()}
            return [KernelRun(name, time_us, calls.get(name)) for name, time_us in times.items()]
        # They include any wait for a processor, and on several threads they overlap.
        scale = min(latency_us / (sum(each.time_us for each in self._counted) or 1), 1)
        return [replace(each, time_us=int(each.time_us * scale)) for each in self._counted]


def _in_us(seconds: Sequence[float]) -> tuple[int, ...]:
    return tuple(max(round(each * 1e6), 1) for each in seconds)


def time_in_turns(timers: Sequence[Timer], rounds: int | None = None) -> str | None:
    """Samples timers that were probed, afresh. Gives a name for these turns, if there are any.

    With `rounds` it takes a quick look, in place of going on until the samples tell enough.
    """
    alive = [each for each in timers if not each.failure]
    for timer in alive:
        timer.samples = []
    slowest = max((each.estimate for each in alive), default=math.inf)
    if slowest > _ONCE_SECONDS:
        return None
    if slowest > _SLOW_SECONDS:
        batches = rounds or min(math.ceil(_SLOW_TOTAL_SECONDS / slowest), _MOST_SLOW_BATCHES)
        _round(alive, slowest, batches, each_batch=True)
        return _name_for(timers)
    batch, start = max(slowest, _BATCH_SECONDS), time.monotonic()
    for done in range(1, (rounds or _MOST_ROUNDS) + 1):
        _round(alive, batch, _BATCHES if batch == _BATCH_SECONDS else 2, each_batch=False)
        # None always goes first.
        alive = [each for each in (*alive[1:], *alive[:1]) if not each.failure]
        seconds = time.monotonic() - start
        if rounds or done < _FEWEST_ROUNDS or seconds < len(alive) * _SECONDS_EACH:
            continue
        if seconds > _DECIDING_SECONDS or _is_decided([t for t in timers if not t.failure]):
            break
    return _name_for(timers)


def _name_for(timers: Sequence[Timer]) -> str | None:
    return uuid.uuid4().hex[:12] if len(timers) > 1 else None


def _round(timers: Sequence[Timer], seconds: float, batches: int, *, each_batch: bool) -> None:
    """Runs a process for each, with batches of about `seconds`, or of two calls if that is less."""
    if not timers:
        return
    commands = []
    for timer in timers:
        own = min(seconds, max(2 * timer.estimate, _BATCH_SECONDS))
        calls = max(round(own / max(timer.estimate, 1e-7)), 1)
        flags = [f"--benchmark_min_time={calls}x", f"--benchmark_repetitions={batches + 1}"]
        commands.append(timer.call.command(BENCHMARK_TOOL, "--benchmark_format=json", *flags))
    bounds = timers[0].bounds_for(2 * batches + 2)
    if all(each.call.has_cpu_clock and not each.call.runtime.launcher for each in timers):
        ended = run_commands(commands, bounds)
    else:  # Stopping one would not stop its clock.
        ended = [run_commands([command], bounds)[0] for command in commands]
    for timer, finished in zip(timers, ended, strict=True):
        timer.take(finished, each_batch=each_batch)


def _is_decided(timers: Sequence[Timer]) -> bool:
    """Whether each is known to be close to the first, or known not to be."""
    for other in timers[1:]:
        from scipy.special import stdtrit

        ratios = [math.log(b / a) for a, b in zip(timers[0].samples, other.samples, strict=True)]
        error = statistics.stdev(ratios) / math.sqrt(len(ratios))
        margin = stdtrit(len(ratios) - 1, (1 + CONFIDENCE) / 2) * error
        rounding = 1e-6 / timers[0].estimate  # Latencies are whole microseconds.
        if margin > max(_CLOSE, rounding, abs(statistics.fmean(ratios)) / 2):
            return False
    return True
