"""Finds which kernels a call spends its time in, by stopping it and looking where it is.

It needs Linux and nothing of the runtime, so it works with every release.
"""

import bisect
import contextlib
import os
import random
import signal
import struct
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from collect_stats.errors import CollectStatsError
from collect_stats.process.children import Bounds, Finished
from collect_stats.read.binary.window import open_window
from collect_stats.read.executables import cpu_elf
from collect_stats.read.executables.layout import Code
from collect_stats.read.vmfb.segments import read_segments
from collect_stats.runtime.calls import Call, run_commands
from collect_stats.toolchain.runtimes import BENCHMARK_TOOL

_GAP_SECONDS = 0.0003
_STACK_BYTES = 1 << 14
_FEWEST_SAMPLES = 30
_LONGER = "--benchmark_min_time=1.5s"
# The benchmark prints its context once the module is loaded, and its result after the last call.
_LOADED, _ENDED = b'"benchmarks"', b'"iterations"'
_NOTE_PID = ("sh", "-c", 'echo $$ > pid && exec "$@"', "sh")


class Shares(NamedTuple):
    """Each kernel's part of the CPU time. What is left of 1 is the runtime's own."""

    by_kernel: dict[str, float]
    samples: int


class _Library(NamedTuple):
    """An executable's kernels, and the bytes from the first to the last."""

    kernels: list[Code]
    code: bytes


def sampled(call: Call, flags: Sequence[str], bounds: Bounds) -> tuple[Finished, Shares | None]:
    """Runs the benchmark with `flags`, and looks at it meanwhile where that can be done."""
    can_look = call.has_cpu_clock and not call.runtime.launcher and hasattr(os, "pidfd_open")
    if not (libraries := _libraries(call) if can_look else []):
        return run_commands([call.command(BENCHMARK_TOOL, *flags)], bounds)[0], None
    sampler = _Sampler(libraries)
    finished = _watched(call, flags, bounds, sampler)
    if not finished.failure and not sampler.shares():  # On a busy machine we get few turns.
        sampler = _Sampler(libraries)
        finished = _watched(call, [*flags, _LONGER], bounds, sampler)
    return finished, sampler.shares()


def _watched(call: Call, flags: Sequence[str], bounds: Bounds, sampler: "_Sampler") -> Finished:
    command = call.command(BENCHMARK_TOOL, *flags)
    command.log.write_bytes(b"")
    with ThreadPoolExecutor(1) as pool:
        command = command._replace(argv=[*_NOTE_PID, *command.argv])
        running = pool.submit(run_commands, [command], bounds)
        while not running.done() and _LOADED not in command.log.read_bytes():
            time.sleep(0.002)
        # The process ends at any moment, and a container may forbid looking.
        with contextlib.suppress(OSError, ValueError):
            pid = int((call.folder / "pid").read_text())
            sampler.watch(pid, lambda: running.done() or _ENDED in command.log.read_bytes())
        return running.result()[0]


def _libraries(call: Call) -> list[_Library]:
    assert call.subject.path
    found = []
    with contextlib.suppress(CollectStatsError), open_window(call.subject.path) as data:
        for each in read_segments(data).executables:
            if each.format == "CPU ELF" and each.data:
                kernels = sorted(cpu_elf.take_apart(each.data).kernels, key=lambda k: k.start)
                end = max(kernel.start + kernel.size for kernel in kernels)
                found.append(_Library(kernels, each.data[kernels[0].start : end]))
    return found


class _Sampler:
    def __init__(self, libraries: Sequence[_Library]) -> None:
        self._libraries = libraries
        self._kernels: list[Code] = []  # By their addresses in the process.
        self._mappings: list[range] = []  # Those that hold kernels.
        self._seconds: Counter[str | None] = Counter()
        self._count = 0

    def shares(self) -> Shares | None:
        if self._count < _FEWEST_SAMPLES or not self._kernels:
            return None
        whole = self._seconds.total()
        return Shares({name: t / whole for name, t in self._seconds.items() if name}, self._count)

    def watch(self, pid: int, has_ended: Callable[[], bool]) -> None:
        with contextlib.ExitStack() as stack:
            process = os.pidfd_open(pid)  # A signal through it can reach no other process.
            stack.callback(os.close, process)
            memory, state = (
                stack.enter_context(open(f"/proc/{pid}/{name}", "rb", buffering=0)).fileno()
                for name in ("mem", "syscall")
            )
            self._find_kernels(pid, memory)
            clock = ~pid << 3 | 2  # The id that clock_getcpuclockid gives.
            before, chance = time.clock_gettime_ns(clock), random.Random(0)
            while self._kernels and not has_ended():
                # An even beat could meet each call at the same point.
                time.sleep(chance.uniform(0, 2 * _GAP_SECONDS))
                signal.pidfd_send_signal(process, signal.SIGSTOP)
                try:
                    if place := _stopped_at(state):
                        now = time.clock_gettime_ns(clock)
                        self._seconds[self._owner(memory, *place)] += now - before
                        self._count, before = self._count + 1, now
                finally:
                    signal.pidfd_send_signal(process, signal.SIGCONT)

    def _find_kernels(self, pid: int, memory: int) -> None:
        with open(f"/proc/{pid}/maps") as maps:
            rows = [line.split() for line in maps]
        # IREE's loader maps memory of no file, and the system's a file that IREE wrote for it.
        for row in (r for r in rows if "x" in r[1] and (len(r) < 6 or "dylib" in r[5])):
            start, end = (int(each, 16) for each in row[0].split("-"))
            content = os.pread(memory, end - start, start)
            for kernels, code in self._libraries:
                if (offset := content.find(code)) >= 0:
                    shift = start + offset - kernels[0].start
                    self._kernels += (each._replace(start=each.start + shift) for each in kernels)
                    self._mappings.append(range(start, end))
        self._kernels.sort(key=lambda each: each.start)

    def _owner(self, memory: int, stack_pointer: int, address: int) -> str | None:
        """The kernel at `address` or, in code that kernels share, the one that called it."""
        if name := self._kernel_at(address):
            return name
        if not any(address in mapping for mapping in self._mappings):
            return None
        stack = os.pread(memory, _STACK_BYTES, stack_pointer & ~7)
        callers = (self._kernel_at(word) for [word] in struct.iter_unpack("Q", stack))
        return next(filter(None, callers), None)

    def _kernel_at(self, address: int) -> str | None:
        index = bisect.bisect_right(self._kernels, address, key=lambda each: each.start) - 1
        if index < 0 or address >= self._kernels[index].start + self._kernels[index].size:
            return None
        return self._kernels[index].name


def _stopped_at(state: int) -> tuple[int, int] | None:
    """The stack pointer and the program counter, once the process has stopped."""
    for _ in range(100):
        if len(words := os.pread(state, 256, 0).split()) >= 3:
            return int(words[-2], 16), int(words[-1], 16)
        time.sleep(0.00002)
    return None
