"""Runs a command as if nothing stood between it and the build.

It shares our process group, descriptors, limits and environment, and gets the signals that we get.
"""

import contextlib
import errno
import os
import signal
import sys
import time
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    import ctypes

_EXIT_CANNOT_RUN, _EXIT_NOT_FOUND = 126, 127  # As in a shell.
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80
# What a forked child may touch before it becomes the command.
_FORK_SLACK_BYTES = 4 << 20


class Cost(NamedTuple):
    cpu_ms: int
    wall_ms: int
    peak_rss_bytes: int | None
    wrapper_cpu_ms: int | None


def say(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, os.fsencode(f"collect-stats record: {message}\n"))


def become(command: list[str]) -> NoReturn:
    """Replaces this process with the command."""
    try:
        if sys.platform == "win32":  # Its `exec` returns to the build at once.
            import subprocess

            os._exit(subprocess.call(command))
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these on starting.
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(command[0], command, _first_environment())
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A shell runs a script that has no `#!` line.
            os.execve("/bin/sh", ["sh", "-c", '"$0" "$@"', *command], _first_environment())
    except (OSError, ValueError) as error:
        say(f"error: cannot run {command[0]}: {getattr(error, 'strerror', error)}")
        os._exit(_EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_CANNOT_RUN)


def _first_environment() -> dict[bytes, bytes]:
    """The environment that we were given. In the C locale, Python adds LC_CTYPE to it."""
    try:
        with open("/proc/self/environ", "rb") as file:
            pairs = (each.partition(b"=") for each in file.read().split(b"\0"))
            return {name: value for name, equals, value in pairs if name and equals}
    except OSError:
        return dict(os.environb)


class Child:
    """A running command. From its start on, signals wait for `wait` to pass them on."""

    def __init__(self, command: list[str]) -> None:
        # A background job that touches the terminal must stop as a whole.
        self._held = signal.valid_signals() - {signal.SIGTTIN, signal.SIGTTOU}
        self._held -= {signal.SIGKILL, signal.SIGSTOP}
        parent, libc = os.getpid(), _libc()
        self._own_bytes = _own_peak_bytes()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._held)
        # Where SIGCHLD is ignored, the system discards a child's status.
        on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
        self._start = time.monotonic()
        try:
            self._pid = os.fork()
        except OSError:
            self._pid = -1
        if self._pid > 0:
            return
        if self._pid == 0 and libc:  # SIGKILL cannot be passed on, so the kernel is asked to.
            libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGKILL)
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if self._pid < 0:
            raise ChildProcessError("no process can be started")
        become(command)

    def wait(self, *, is_wrapper: bool) -> tuple[int, Cost]:
        """Waits for its exit code, or minus its signal, and its cost without a wrapper's."""
        while True:
            number, is_from_terminal = self._next_signal()
            if number != signal.SIGCHLD:
                self._pass_on(number, is_from_terminal)
                continue
            wall_ms = round(1000 * (time.monotonic() - self._start))
            # Only an ended child that is not yet reaped shows its time apart from its children's.
            own_ms = _own_cpu_ms(self._pid) if is_wrapper else None
            ended, status, usage = os.wait4(self._pid, os.WNOHANG)
            if ended:
                break
        cpu_ms = round(1000 * (usage.ru_utime + usage.ru_stime)) - (own_ms or 0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        # Linux starts a child's peak at its parent's size, so a peak as low as ours tells nothing.
        is_own = self._own_bytes is None or peak > self._own_bytes + _FORK_SLACK_BYTES
        cost = Cost(max(cpu_ms, 0), wall_ms, peak if is_own else None, own_ms)
        return os.waitstatus_to_exitcode(status), cost

    def _next_signal(self) -> tuple[int, bool]:
        if sys.platform != "linux":
            return signal.sigwait(self._held), False
        got = signal.sigwaitinfo(self._held)
        keys = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGWINCH)
        return got.si_signo, got.si_code == _SI_KERNEL and got.si_signo in keys

    def _pass_on(self, number: int, is_from_terminal: bool) -> None:
        if not is_from_terminal:  # That signals the whole group, and once is enough.
            with contextlib.suppress(OSError):
                os.kill(self._pid, number)
        if number == signal.SIGTSTP:
            _suffer(number)
            signal.pthread_sigmask(signal.SIG_BLOCK, [number])


def end_with(code: int) -> NoReturn:
    """Ends as the child did."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the compiler's.
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        _suffer(-code)
        code = 128 - code  # A container's first process cannot signal itself.
    os._exit(code)


def _suffer(number: int) -> None:
    os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])


def _libc() -> "ctypes.CDLL | None":
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            return ctypes.CDLL(None)
    return None


def _own_peak_bytes() -> int | None:
    """Our own peak memory. `getrusage` would give that of the build tool that started us."""
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as file:
        for line in file:
            if line.startswith(b"VmHWM:"):
                return int(line.split()[1]) * 1024
    return None


def _own_cpu_ms(pid: int) -> int | None:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        user, system = file.read().rpartition(b")")[2].split()[11:13]
        return 1000 * (int(user) + int(system)) // os.sysconf("SC_CLK_TCK")
    return None
