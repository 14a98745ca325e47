"""Runs commands and prints what each cost: `supervisor.py TIMEOUT (COUNT FOLDER LOG ARGV...)...`

It is a process of its own for two reasons. Linux starts a child's peak memory at its parent's,
so the parent must be small. And when standard input closes, which happens however the caller
dies, there is still someone to kill each command's whole process group.

Several commands take turns, each stopped while another runs. A machine's speed drifts from one
second to the next, and only turns this short let two compiles see the same machine.
"""

import os
import select
import signal
import sys
import time

_TURN_SECONDS = 0.02
_DYING_SECONDS = 0.25


def _tree_bytes(root: int) -> int:
    """Private memory summed over the process tree, plus shared files once. 0 without /proc."""
    private = shared = 0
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
        if size != parent_size:  # Between fork and exec a child shows its parent's memory.
            private += int(resident) - int(mapped)
            shared = max(shared, int(mapped))
    return (private + shared) * os.sysconf("SC_PAGE_SIZE")


def _signal_group(group: int, number: int) -> bool:
    """False if the group is gone."""
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


class _Child:
    def __init__(self, folder: str, log: str, *argv: str) -> None:
        self._folder, self._log, self._argv = folder, log, argv
        self._pid = self._peak = 0
        self.seconds = 0.0  # Of its own turns.
        self.result = ""

    def go(self) -> None:
        if self._pid:
            _signal_group(self._pid, signal.SIGCONT)
            return
        with open(self._log, "w", errors="replace") as log:
            streams = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                *((os.POSIX_SPAWN_DUP2, log.fileno(), stream) for stream in (1, 2)),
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
        self._peak = max(self._peak, _tree_bytes(self._pid))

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
        cpu_ms = round(1000 * (usage.ru_utime + usage.ru_stime))
        peak = max(self._peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        code = os.waitstatus_to_exitcode(status)
        self.result = f"{ending} {code} {cpu_ms} {round(1000 * self.seconds)} {peak}"


def _take_turn(child: _Child, wakeups: int) -> bool:
    """Lets it run until it ends or its turn does. False if we are told to stop."""
    start, before = time.monotonic(), child.seconds
    child.go()
    while not child.result and (left := start + _TURN_SECONDS - time.monotonic()) > 0:
        ready = select.select([0, wakeups], [], [], left)[0]
        if 0 in ready or (ready and set(os.read(wakeups, 64)) - {signal.SIGCHLD}):
            return False
        child.seconds = before + time.monotonic() - start
        child.reap()
    if not child.result:
        child.sample()
        child.seconds = before + time.monotonic() - start
    return True


def _supervise(timeout: float, children: list[_Child]) -> None:
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    waiting = list(children)
    try:
        while waiting and _take_turn(child := waiting.pop(0), wakeups):
            if 0 < timeout < child.seconds:
                child.kill("timeout")
            if not child.result:
                if waiting:
                    child.pause()
                waiting.append(child)
    finally:
        for child in children:
            child.kill("stopped")


def _main(timeout: str, *words: str) -> None:
    children = []
    while words:
        end = 1 + int(words[0])
        children.append(_Child(*words[1:end]))
        words = words[end:]
    _supervise(float(timeout), children)
    os.write(1, "\n".join(child.result for child in children).encode())


if __name__ == "__main__":
    _main(*sys.argv[1:])
