"""`profile`: what watching costs, whether it finds the slow kernel under load, and its memory."""

import importlib.util
import json
import os
import statistics
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmark_defs.suite import PRESETS
from collect_stats.process.children import Command, run_in_turns
from collect_stats.toolchain.compiler import find_compiler, find_tool, unwrapped
from scripts.benchmarks.compiling import MODELS, competing_compile
from scripts.benchmarks.timing import TOOL, cost_of

SLOW_MODELS = Path(__file__).parents[2] / "tests" / "data" / "compile"
SLOW_KERNELS = {"slow_kernel.mlir": "wide_multiply", "slow_in_mlir.mlir": "long_chain"}
X86_64 = [flag for target in PRESETS["x86_64"] for flag in target.flags()]
# Runs the command line, and then prints the peak of its own process alone.
OWN_PEAK = """
import atexit, re
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from collect_stats.cli.main import main
main()
"""


def _profile_in(report):
    [entry] = json.loads(report.read_text())["compilation_statistics"]
    return entry["profile"]


def overhead(folder, rounds=7):
    [package] = importlib.util.find_spec("onnx").submodule_search_locations
    onnx = Path(package, "backend/test/data/light/light_squeezenet.onnx")
    model, report = folder / "squeezenet.mlir", folder / "report.json"
    cost_of(find_tool("iree-import-onnx"), onnx, "--opset-version", 17, "-o", model)
    profile = [TOOL, "profile", "--target", "x86_64", "--cache-dir", folder / "cache", "-o", report]
    cost_of(*profile, MODELS / "mlp.mlir")  # The compiler is read for its fingerprint only once.
    compiler = unwrapped(find_compiler(None))
    plain = [compiler, model, *X86_64, "--mlir-disable-threading", "-o", folder / "plain.vmfb"]
    ratios, inside = [], []
    for _ in range(rounds):
        with open(model, "a") as file:
            file.write("\n")  # So that it is not in the cache.
        # At once and on one core, so that both meet the same machine. Turns would not stop ours.
        samples = side_by_side(folder, plain, [*profile, model])
        ratios.append(samples[1].cpu_ms / samples[0].cpu_ms)
        inside.append(_profile_in(report)["cpu_ms"] / samples[0].cpu_ms)
    print(
        f"SqueezeNet: {statistics.median(ratios):.2f} times the CPU time of a plain compile on one "
        f"thread (goal: 1.3), from {min(ratios):.2f} to {max(ratios):.2f}; "
        f"the watched compiler alone, {statistics.median(inside):.2f} times"
    )


def side_by_side(folder, *commands):
    core = min(os.sched_getaffinity(0))

    def sample_of(index):
        os.sched_setaffinity(0, [core])  # Of this thread, and of what it starts.
        command = Command([*map(str, commands[index])], folder / f"{index}.log")
        [finished] = run_in_turns([command], threading.Event())
        if finished.failure:
            raise SystemExit(f"{command.argv}: {finished.failure}")
        return finished.sample

    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(sample_of, range(len(commands))))


def ranking(folder, rounds=20):
    report = folder / "report.json"
    with competing_compile():
        for model, slow in SLOW_KERNELS.items():
            leads = []
            for _ in range(rounds):
                argv = [SLOW_MODELS / model, "--target", "x86_64", "--no-cache", "-o", report]
                cost_of(TOOL, "profile", *argv)
                times = {each["name"]: each["cpu_ms"] for each in _profile_in(report)["kernels"]}
                [own] = (ms for name, ms in times.items() if name.startswith(slow))
                leads.append(own / max(ms for n, ms in times.items() if not n.startswith(slow)))
            print(
                f"{model}: {slow} first in {sum(lead > 1 for lead in leads)} of {rounds} "
                f"(goal: all), with at least {min(leads):.1f} times the time of any other",
                flush=True,
            )


def own_memory(folder):
    peaks = []
    for megabytes in (1, 90):
        model = _weighty_model(folder / f"weights-{megabytes}.mlir", megabytes)
        argv = ["profile", model, "--cache-dir", folder / "cache", "-o", folder / "report.json"]
        done = subprocess.run(
            [sys.executable, "-c", OWN_PEAK, *argv], capture_output=True, text=True, check=True
        )
        peaks.append(int(done.stdout) / 1024)
        compiler = _profile_in(folder / "report.json")["peak_rss_bytes"] / 2**20
        print(f"{megabytes} MB of weights: ours {peaks[-1]:.0f} MiB, the compiler's {compiler:.0f}")
    print(f"{peaks[1] / peaks[0]:.2f} times the memory for 90 times the weights (goal: flat)")


def _weighty_model(path, megabytes):
    """A chain of layers with 1 MB each, which all share one kernel."""
    random, kind = np.random.default_rng(0), "tensor<500x500xf32>"
    with open(path, "w") as file:
        file.write(f"func.func @main(%x0: {kind}, %zero: {kind}) -> {kind} {{\n")
        for n in range(megabytes):
            weights = random.random(500 * 500, np.float32).tobytes().hex()
            file.write(f'%w{n} = arith.constant dense<"0x{weights}"> : {kind}\n')
            file.write(f"%x{n + 1} = linalg.matmul ins(%x{n}, %w{n} : {kind}, {kind}) ")
            file.write(f"outs(%zero : {kind}) -> {kind}\n")
        file.write(f"return %x{megabytes} : {kind}\n}}\n")
    return path
