"""Runs one command and prints what it cost. Run as a script: `supervisor.py TIMEOUT ARGV...`

It is a process of its own for two reasons. Linux starts a child's peak memory at its parent's,
so the parent must be small. And when standard input closes, which happens however the caller
dies, there is still someone to kill the command's whole process group.
"""

import os
import select
import signal
import sys
import time

_SAMPLE_SECONDS = 0.025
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


def _kill_group(group: int) -> None:
    deadline = time.monotonic() + _DYING_SECONDS
    try:
        while time.monotonic() < deadline:
            os.killpg(group, signal.SIGKILL)
            time.sleep(0.005)
    except OSError:
        return  # The group is gone.


def _supervise(timeout: float, argv: list[str]) -> str:
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
    start = time.monotonic()
    try:
        pid = os.posix_spawnp(
            argv[0], argv, os.environ, file_actions=streams, setpgroup=0, setsigdef=[signal.SIGPIPE]
        )
    except OSError as error:
        print(f"error: cannot run {argv[0]}: {error.strerror}", file=sys.stderr)
        return "exited 127 0 0 0"

    ending, peak = "exited", 0
    while True:
        ready = select.select([0, wakeups], [], [], _SAMPLE_SECONDS)[0]
        signals = set(os.read(wakeups, 64)) if wakeups in ready else set()
        if 0 in ready or signals - {signal.SIGCHLD}:
            ending = "stopped"
        elif 0 < timeout < time.monotonic() - start:
            ending = "timeout"
        if ending != "exited":
            os.kill(pid, signal.SIGKILL)
        finished, status, usage = os.wait4(pid, os.WNOHANG if ending == "exited" else 0)
        if finished:
            break
        peak = max(peak, _tree_bytes(pid))
    wall_ms = round(1000 * (time.monotonic() - start))
    _kill_group(pid)
    cpu_ms = round(1000 * (usage.ru_utime + usage.ru_stime))
    peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return f"{ending} {os.waitstatus_to_exitcode(status)} {cpu_ms} {wall_ms} {peak}"


if __name__ == "__main__":
    os.write(1, _supervise(float(sys.argv[1]), sys.argv[2:]).encode())
