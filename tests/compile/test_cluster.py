"""`run --scheduler`, on a real dask cluster bound to 127.0.0.1."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

import distributed
import psutil
import pytest

from tests.support.commands import COMPILER, TOOL, as_data, cli
from tests.support.compilers import (
    calls,
    hanging_children,
    model,
    release_waiting,
    wait_until,
    wrapper,
)
from tests.support.exporters import TFLITE, use_exporters
from tests.support.files import write

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, stack):
        self.stack, self.workers = stack, []
        self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self.client = stack.enter_context(
            distributed.Client(scheduler_file="scheduler.json", timeout=90)
        )
        self.flags = ["--scheduler", self.client.scheduler.address, "--target", "vmvx"]

    def start(self, *arguments, env=None):
        argv = [sys.executable, "-m", "dask", *arguments, *LOCAL]
        process = self.stack.enter_context(
            subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL)
        )
        self.stack.callback(process.kill)
        return process

    def add_workers(self, *compilers):
        for compiler in compilers:
            env = os.environ | {"COLLECT_STATS_COMPILERS": str(compiler)}
            options = ["--no-nanny", "--nthreads", "1", "--local-directory", "dask"]
            self.workers.append(self.start("worker", self.flags[1], *options, env=env))
        self.client.wait_for_workers(len(self.workers), timeout=90)


@pytest.fixture
def cluster():
    with contextlib.ExitStack() as stack:
        yield Cluster(stack)


def test_tune_compiles_on_the_workers_and_calls_here(cluster):
    cluster.add_workers(COMPILER, COMPILER)
    lean = "--iree-vm-bytecode-module-strip-source-map=true"
    argv = ["tune", model(), "--minimize=vm_component_bytes", *cluster.flags]
    found = as_data(*argv).json
    assert lean in found["best"]["flags"]
    assert found["best"]["metrics"]["loaded_peak_bytes"] > 0
    assert found["best"]["outputs"] == "checked"


def test_only_workers_with_the_same_compilers_are_used(cluster):
    ours, old, other = wrapper("ours"), wrapper("old"), wrapper("other")
    cluster.add_workers(other)
    argv = ["run", model(), "--compiler", ours, *cluster.flags]
    assert "no worker has this compiler" in cli(*argv, code=3).err

    cluster.add_workers(f"{ours}{os.pathsep}{old}")
    write("spec.mlir", "module attributes { transform.with_named_sequence } {}")
    spec = "--flag=--iree-codegen-tuning-spec-path=spec.mlir"
    result = as_data(*argv, spec, write("bad.mlir", "nonsense"), code=3)
    assert "is refused: it has a different compiler" in result.err
    assert "error:" in Path(result.json["problems"][0]["log"]).read_text()
    remote = result.entries["add.mlir [vmvx]"]
    local = as_data("run", "add.mlir", "--target", "vmvx", spec, "--no-cache").entries[
        "add.mlir [vmvx]"
    ]
    assert remote["module"]["tree"] == local["module"]["tree"]
    assert remote["measurement"]["host"] == platform.node()

    [module] = as_data(*argv, "--baseline-compiler", old).json["modules"]
    assert module["metrics"]["file_bytes"]["verdict"] == "unchanged"
    assert sorted(call[0] for call in calls()) == ["old", "ours", "ours", "ours"]


def test_lost_workers_job_is_run_again_and_a_signal_reaches_the_workers(cluster):
    compiler = wrapper()
    cluster.add_workers(compiler, compiler)
    argv = [*TOOL, "run", "--compiler", compiler, *cluster.flags, "-o", "r.json"]
    with subprocess.Popen([*argv, model("wait.mlir")]) as process:
        wait_until(calls)
        ancestors = {parent.pid for parent in psutil.Process(int(calls()[0][2])).parents()}
        next(worker for worker in cluster.workers if worker.pid in ancestors).kill()
        wait_until(lambda: len(calls()) == 2)
        release_waiting()
    assert process.returncode == 0
    assert len(json.loads(Path("r.json").read_text())["compilation_statistics"]) == 1

    with subprocess.Popen([*argv, model("hang.mlir")]) as process:
        wait_until(hanging_children)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    wait_until(lambda: not hanging_children())


def test_a_worker_watches_a_compile(cluster):
    cluster.add_workers(compiler := wrapper())
    argv = ["profile", model(), "--compiler", compiler, "--reproducers", "out", *cluster.flags]
    [entry] = as_data(*argv).entries.values()
    [kernel] = entry["profile"]["kernels"]
    assert kernel["reproducer"]
    assert kernel["source"]["line"]
    assert entry["memory"]["device_peak_bytes"]


def test_a_worker_needs_no_importer(cluster):
    cluster.add_workers(compiler := wrapper())
    use_exporters()
    [entry] = as_data("profile", TFLITE, "--compiler", compiler, *cluster.flags).entries.values()
    assert "net/stem" in [kernel["source"]["layer"] for kernel in entry["profile"]["kernels"]]
