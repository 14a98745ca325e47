"""Starts the tool as a fork of a process that has already done the imports.

Most commands in the tests take far less time than Python needs to start them. A fork is still a
process of its own, with its own arguments, environment, folder, streams and exit code.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from tests.support.quick import skipping_programs

_LIBRARIES = ("filelock", "jinja2", "onnx", "pandas", "scipy.special", "tabulate", "tomlkit")
# Python or a library reads these as it loads, so a fork would not notice a change.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


def _start_up_settings(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


class WarmTool:
    """The process that forks. It starts on first use, and ends with the tests."""

    def __init__(self):
        self._environment = dict(os.environ)
        self._lock = threading.Lock()
        self._server = None

    def suits(self, environment):
        return _start_up_settings(environment) == _start_up_settings(self._environment)

    def run(self, arguments, environment, cwd, timeout):
        """Runs the tool with nothing on its standard input, and gives a `CompletedProcess`."""
        with self._lock, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            if not self._server:
                self._start()
            socket.send_fds(self._socket, [b"."], [out.fileno(), err.fileno()])
            self._connection.send((arguments, environment, os.path.abspath(cwd)))
            code = self._wait(self._connection.recv(), timeout)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, code, out.read(), err.read())

    def _wait(self, pid, timeout):
        has_ended = False
        try:
            has_ended = self._connection.poll(timeout)
        finally:
            if not has_ended:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            code = self._connection.recv()
        assert has_ended, f"the tool still ran after {timeout} s"
        return code

    def _start(self):
        self._socket, theirs = socket.socketpair()
        with theirs, skipping_programs(False):
            self._server = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                cwd=Path(__file__).parents[2],
                env=self._environment,
            )
        self._connection = Connection(os.dup(self._socket.fileno()))
        atexit.register(self._stop)

    def _stop(self):
        self._connection.close()
        self._socket.close()
        self._server.wait()


def _load_everything():
    import collect_stats

    modules = pkgutil.walk_packages(collect_stats.__path__, "collect_stats.")
    for name in (*_LIBRARIES, *(each.name for each in modules)):
        # The hub's client and dask read their settings from the environment as they load.
        if not name.endswith("__main__") and ".cluster." not in name:
            importlib.import_module(name)
    assert not {"huggingface_hub", "distributed"} & sys.modules.keys()


def _read_the_compiler_once():
    """Each test's cache starts empty, so each would digest the compiler's 300 MB again."""
    import iree.compiler

    from collect_stats import digests

    read = digests._read_digest
    programs = Path(iree.compiler.__path__[0], "_mlir_libs").iterdir()
    known = {digests.stamp(each): read(each) for each in programs if each.is_file()}
    digests._read_digest = lambda path: known.get(digests.stamp(path)) or read(path)


def _serve():
    """Forks for each request. It returns only in a fork, with what that is to run."""
    with socket.socket(fileno=os.dup(0)) as requests, Connection(os.dup(0)) as connection:
        while streams := socket.recv_fds(requests, 1, 2)[1]:
            request = connection.recv()
            if not (pid := os.fork()):
                return streams, *request
            for stream in streams:
                os.close(stream)
            connection.send(pid)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become_the_tool(streams, arguments, environment, folder):
    for number, stream in enumerate((os.open(os.devnull, os.O_RDONLY), *streams)):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.argv[1:] = arguments
    try:
        runpy.run_module("collect_stats", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if not isinstance(end.code, int):
            raise
        # Python's own exit, less the slow freeing of every module.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(end.code)


if __name__ == "__main__":
    _load_everything()
    _read_the_compiler_once()
    gc.freeze()
    _become_the_tool(*_serve())
