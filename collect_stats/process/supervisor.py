"""Runs commands and prints what each cost.

    supervisor.py TIMEOUT MEMORY_LIMIT (COUNT FOLDER LOG TICKS PHASES ARGV...)...

It is a process of its own for two reasons. Linux starts a child's peak memory at its parent's,
so the parent must be small. And when standard input closes, which happens however the caller
dies, there is still someone to kill each command's whole process group.

Several commands take turns, each stopped while another runs. A machine's speed drifts from one
second to the next, and only turns this short let two compiles see the same machine.

A command with a TICKS file is watched: every few milliseconds that file gets its CPU clock, the
size of its LOG and the number of files in the folder PHASES. What the command wrote can
then be dated afterwards, and it never waits for a reader.
"""

import contextlib
import fcntl
import os
import select
import signal
import sys
import time

_TURN_SECONDS = 0.02
_TICK_SECONDS = 0.004  # Linux updates the clock of another process about this often.
# A tick costs a twentieth of that. So as a compile goes on, ticks are this share of it apart.
_TICK_SHARE, _LONGEST_TICK_SECONDS = 0.01, 0.01
# Memory is sampled after each turn. A lone watched compile without a limit needs that less often.
_LONG_TURN_SECONDS = 0.1
_PACING_SECONDS = 0.2
_DYING_SECONDS = 0.25
_PIPE_BYTES = 1 << 20


def _tree(root: int) -> tuple[list[int], int]:
    """Its processes, parents first, and their private memory plus shared files once.

    Without /proc there are none.
    """
    pids, private, shared = [], 0, 0
    waiting = [(str(root), "")]
    while waiting:
        pid, parent_size = waiting.pop()
        try:
            with open(f"/proc/{pid}/statm") as file:
                size, resident, mapped = file.read().split()[:3]
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/children") as file:
                    waiting += [(child, size) for child in file.read().split()]
        except (OSError, ValueError):
            continue
        pids.append(int(pid))
        if size != parent_size:  # Between fork and exec a child shows its parent's memory.
            private += int(resident) - int(mapped)
            shared = max(shared, int(mapped))
    return pids, (private + shared) * os.sysconf("SC_PAGE_SIZE")


def _highest_memory(pid: str) -> int:
    """The most that a process has had resident since it began its program. 0 without /proc."""
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/status", "rb") as file:
        return int(file.read().partition(b"VmHWM:")[2].split()[0]) * 1024
    return 0


def _cpu_seconds(pids: list[int]) -> float:
    """Of these processes, and of the children that they have waited for."""
    seconds = 0.0
    for pid in pids:
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                user, system = file.read(4096).rpartition(b")")[2].split()[13:15]
            own = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid gives.
        except (OSError, ValueError):
            continue
        seconds += own + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return seconds


class _Ticker:
    def __init__(self, ticks: str, phases: str) -> None:
        self._phases = phases
        self._has_cpu_clock = sys.platform == "linux" and _cpu_seconds([os.getpid()]) > 0
        self._ticks = os.open(ticks, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.write(self._ticks, b"cpu\n" if self._has_cpu_clock else b"wall\n")
        self._pipe = self._log = -1
        self._buffer = memoryview(bytearray(_PIPE_BYTES))
        self._size = self.phase_count = 0
        self._clock = 0.0
        self._paced = (0.0, 0.0)  # The wall time and the clock when the nap was last set.
        self.nap_seconds = _TICK_SECONDS

    def relay_to(self, log: int) -> int:
        """A pipe for the command to write to, which is emptied into `log` at each tick.

        LLVM writes a few bytes at a time. That costs it much more on a file, or on a pipe whose
        reader wakes for each write.
        """
        (self._pipe, inlet), self._log = os.pipe(), os.dup(log)
        os.set_blocking(self._pipe, False)
        # With a small pipe the command waits more, but uses no more CPU time.
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return inlet

    def drain(self) -> None:
        if not select.select([self._pipe], [], [], 0)[0]:
            return
        size = os.readv(self._pipe, [self._buffer])
        self._size += size
        output = self._buffer[:size]
        while output:
            output = output[os.write(self._log, output) :]

    def tick(self, pids: list[int], wall_seconds: float) -> None:
        before = self._size, self.phase_count
        self.drain()
        with contextlib.suppress(FileNotFoundError):
            # All that was printed before a phase ended must be seen with it, if not earlier.
            while (count := len(os.listdir(self._phases))) != self.phase_count:
                self.phase_count = count
                self.drain()
        if (self._size, self.phase_count) == before:
            return
        self._clock = max(self._clock, _cpu_seconds(pids) if self._has_cpu_clock else wall_seconds)
        row = round(1000 * self._clock), self._size, self.phase_count
        os.write(self._ticks, b"%d %d %d\n" % row)
        self._pace(wall_seconds)

    def _pace(self, wall_seconds: float) -> None:
        """On a busy machine the command's clock runs slowly, and fewer ticks tell as much."""
        waited, worked = wall_seconds - self._paced[0], self._clock - self._paced[1]
        if waited >= _PACING_SECONDS:
            tick = min(max(self._clock * _TICK_SHARE, _TICK_SECONDS), _LONGEST_TICK_SECONDS)
            self.nap_seconds = tick * max(waited / max(worked, _TICK_SECONDS), 1)
            self._paced = wall_seconds, self._clock


def _signal_group(group: int, number: int) -> bool:
    """False if the group is gone."""
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


class _Supervised:
    def __init__(self, folder: str, log: str, ticks: str, phases: str, *argv: str) -> None:
        self._folder, self._log, self._argv = folder, log, argv
        self._ticker = _Ticker(ticks, phases) if ticks else None
        self._pids: list[int] = []
        self._pid = self.peak = 0
        self.seconds = 0.0  # Of its own turns.
        self.result = ""

    @property
    def is_under_way(self) -> bool:
        """Whether it is watched, and so far on that its processes are known, behind any wrapper."""
        return self._ticker is not None and self._ticker.phase_count > 1

    @property
    def nap_seconds(self) -> float:
        return self._ticker.nap_seconds if self._ticker else _TURN_SECONDS

    def go(self) -> None:
        if self._pid:
            _signal_group(self._pid, signal.SIGCONT)
            return
        with open(self._log, "w", errors="replace") as log:
            output = self._ticker.relay_to(log.fileno()) if self._ticker else log.fileno()
            streams = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                *((os.POSIX_SPAWN_DUP2, output, stream) for stream in (1, 2)),
            ]
            try:
                os.chdir(self._folder)
                self._pid = os.posix_spawnp(
                    self._argv[0],
                    self._argv,
                    os.environ,
                    file_actions=streams,
                    setpgroup=0,
                    setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
                )
            except OSError as error:
                print(f"error: cannot run {self._argv[0]}: {error.strerror}", file=log)
                self.result = "exited 127 0 0 0"

    def pause(self) -> None:
        _signal_group(self._pid, signal.SIGSTOP)

    def sample(self) -> None:
        self._pids, size = _tree(self._pid)
        self.peak = max(self.peak, size, _highest_memory(str(self._pid)))

    def tick(self) -> None:
        if self._ticker and not self.result:
            self._ticker.tick(self._pids or [self._pid], self.seconds)

    def kill(self, ending: str) -> None:
        if self._pid and not self.result:
            os.kill(self._pid, signal.SIGKILL)
            self.reap(ending, 0)

    def reap(self, ending: str = "exited", options: int = os.WNOHANG) -> None:
        """Sets `result` if the command has ended, and then kills whatever it left running."""
        finished, status, usage = os.wait4(self._pid, options)
        if not finished:
            return
        deadline = time.monotonic() + _DYING_SECONDS
        while _signal_group(self._pid, signal.SIGKILL) and time.monotonic() < deadline:
            time.sleep(0.005)
        if self._ticker:
            self._ticker.drain()
        cpu_us = round(1e6 * (usage.ru_utime + usage.ru_stime))
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if peak <= _highest_memory("self") and self.peak:  # That is ours, which it started with.
            peak = 0
        peak = max(peak, self.peak)
        code = os.waitstatus_to_exitcode(status)
        self.result = f"{ending} {code} {cpu_us} {round(1000 * self.seconds)} {peak}"


def _take_turn(child: _Supervised, seconds: float, wakeups: int) -> bool:
    """Lets it run until it ends or its turn does. False if we are told to stop."""
    start, before = time.monotonic(), child.seconds
    child.go()
    while not child.result and (left := start + seconds - time.monotonic()) > 0:
        ready = select.select([0, wakeups], [], [], min(left, child.nap_seconds))[0]
        if 0 in ready or (ready and set(os.read(wakeups, 64)) - {signal.SIGCHLD}):
            return False
        child.seconds = before + time.monotonic() - start
        child.reap()
        child.tick()
    if not child.result:
        child.sample()
        child.seconds = before + time.monotonic() - start
    return True


def _supervise(timeout: float, memory_limit: int, children: list[_Supervised]) -> None:
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    waiting = list(children)
    try:
        while waiting:
            child = waiting.pop(0)
            is_unhurried = child.is_under_way and not waiting and not memory_limit
            if not _take_turn(
                child, _LONG_TURN_SECONDS if is_unhurried else _TURN_SECONDS, wakeups
            ):
                break
            if 0 < timeout < child.seconds:
                child.kill("timeout")
            if 0 < memory_limit < child.peak:
                child.kill("memory")
            if not child.result:
                if waiting:
                    child.pause()
                waiting.append(child)
    finally:
        for child in children:
            child.kill("stopped")


def _main(timeout: str, memory_limit: str, *words: str) -> None:
    children = []
    while words:
        end = 1 + int(words[0])
        children.append(_Supervised(*words[1:end]))
        words = words[end:]
    _supervise(float(timeout), int(memory_limit), children)
    os.write(1, "\n".join(child.result for child in children).encode())


if __name__ == "__main__":
    _main(*sys.argv[1:])
