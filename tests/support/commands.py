"""Runs the real command line, compiler and build tools."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from collect_stats.toolchain.compiler import find_compiler, unwrapped
from tests.support.quick import skip_if_quick
from tests.support.warm_tool import WarmTool

TOOL = [sys.executable, "-m", "collect_stats"]
COMPILER = unwrapped(find_compiler(None))
_WARM_TOOL = WarmTool()
_PATIENCE_SECONDS = 600
_COMPILING_COMMANDS = {"run", "profile", "compare", "tune"}


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def entries(self):
        entries = self.json["compilation_statistics"]
        return {entry["compilation_info"]["name"]: entry for entry in entries}


def cli(*arguments, code=0, env=None, cwd=".", fresh=False, **options):
    """Runs the real command line, and checks its exit code and that it did not crash.

    It is forked from a warm process, unless it is to be `fresh`, has `options` for
    `subprocess.run`, or depends on how its process was started.
    """
    words, env = [*map(str, arguments)], os.environ | (env or {})
    if _COMPILING_COMMANDS & {*words[:1]}:
        skip_if_quick()
    if fresh or options or words[:1] == ["record"] or not _WARM_TOOL.suits(env):
        options |= {"env": env, "cwd": cwd, "timeout": _PATIENCE_SECONDS}
        done = subprocess.run([*TOOL, *words], capture_output=True, **options)
    else:
        done = _WARM_TOOL.run(words, env, cwd, _PATIENCE_SECONDS)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "a fault in collect-stats" not in result.err
    assert "Traceback" not in result.err or "--debug" in arguments
    assert result.code == code, result.err
    return result


def as_data(*arguments, **options):
    return cli(*arguments, "--format", "json", **options)


def compile_module(source, output, *flags):
    subprocess.run([COMPILER, source, *flags, "-o", output], check=True, capture_output=True)
    return Path(output)


def on_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | env
    with subprocess.Popen([*TOOL, *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:
            pass  # Linux ends a terminal with an error.
    os.close(ours)
    return shown.decode()


def build(source, folder="build"):
    for argv in (
        ["cmake", "-G", "Ninja", "-S", source, "-B", folder],
        ["cmake", "--build", folder],
    ):
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
