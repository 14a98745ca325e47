"""Wrappers around the real compiler that count their calls, or misbehave for some models."""

import sys
import time
from pathlib import Path

import psutil

from tests.support.commands import COMPILER
from tests.support.data import SOURCES
from tests.support.files import write

EXPORT = (
    "--iree-preprocessing-pass-pipeline=builtin.module(iree-flow-outline-constants,"
    "iree-io-export-parameters{path=weights.irpa minimum-size=4096})"
)
WRAPPER = """#!{python} -IS
import os, signal, subprocess, sys, time
arguments = sys.argv[1:]
if not arguments[0].startswith("--"):
    with open({calls!r}, "a") as calls:
        print({name!r}, arguments[0], os.getpid(), file=calls)
    model = arguments[0]
    if model.startswith("hang"):  # Like pip's wrapper, it leaves the work to a child.
        subprocess.call([sys.executable, "-c", "import time; time.sleep(300)", {calls!r}])
    if model.startswith("wait"):
        while not os.path.exists({calls!r} + ".go"):
            time.sleep(0.02)
    if model.startswith("hungry"):
        eat = "import time; x = b'x' * 300_000_000; t = time.process_time()\\n"
        eat += "while time.process_time() < t + 0.5: pass\\ntime.sleep(2)"
        for child in [subprocess.Popen([sys.executable, "-c", eat]) for _ in range(2)]:
            child.wait()
    if model.startswith(("crash", "killed")):
        os.kill(os.getpid(), signal.SIGSEGV if model.startswith("crash") else signal.SIGKILL)
    if model.startswith("silent"):
        sys.exit()
os.execv({real!r}, [{real!r}, *arguments])
"""


def wrapper(name="counting"):
    calls = str(Path("calls").absolute())
    text = WRAPPER.format(python=sys.executable, calls=calls, name=name, real=COMPILER)
    path = write(Path(name, "iree-compile").absolute(), text)
    path.chmod(0o755)
    return path


def script(path, body):
    path = write(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def linker():
    """`./mylld`, which finds the real linker beside itself."""
    Path("real-lld").symlink_to(Path(COMPILER).with_name("iree-lld"))
    return script("mylld", 'exec "$(dirname "$0")/real-lld" "$@"')


def weighty_model(name, value):
    """Its one constant is large enough for `EXPORT` to move."""
    kind, numbers = "tensor<2048xf32>", [value + n / 2 for n in range(2048)]
    body = f"%w = arith.constant dense<{numbers}> : {kind}\n%r = arith.addf %a, %w : {kind}"
    return write(name, f"func.func @f(%a: {kind}) -> {kind} {{\n{body}\nreturn %r : {kind}\n}}")


def calls():
    """The wrapper's name, the model and the process id of each compile so far."""
    path = Path("calls")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def release_waiting():
    write("calls.go", "")


def model(name="add.mlir"):
    return write(name, (SOURCES / "add.mlir").read_bytes())


def hanging_children():
    mark = str(Path("calls").absolute())
    return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
