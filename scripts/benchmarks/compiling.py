"""`run`: its cost beside ninja's, and how well it tells a change from noise."""

import contextlib
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from benchmark_defs.suite import DEFAULT_SUITE
from collect_stats.toolchain.compiler import find_compiler, unwrapped
from scripts.benchmarks.timing import TOOL, cost_of, median_costs

MODELS = DEFAULT_SUITE.parent.parent / "models"
# Compiles for real, then spins until it has used a given share more CPU time.
SLOWED = """#!{python} -IS
import os, sys, time
_, status, usage = os.wait4(os.posix_spawn({real!r}, [{real!r}, *sys.argv[1:]], os.environ), 0)
goal = time.process_time() * (1 + {share}) + (usage.ru_utime + usage.ru_stime) * {share}
while time.process_time() < goal:
    pass
sys.exit(os.waitstatus_to_exitcode(status))
"""


def against_ninja(folder):
    cache, wrapper = folder / "cache", find_compiler(None)
    cost_of(TOOL, "generate", "--out", folder / "project")
    run = [TOOL, "run", "--jobs", 2, "--cache-dir", cache]

    def ninja(compiler):
        shutil.rmtree(build := folder / "build", ignore_errors=True)
        cost_of("cmake", "-GNinja", f"-DIREE_COMPILE={compiler}", "-B", build, folder / "project")
        return cost_of("ninja", "-C", build, "-j", 2)

    def cold():
        shutil.rmtree(cache, ignore_errors=True)
        return cost_of(*run)

    # `run` skips pip's Python wrapper around the compiler, so ninja is timed both ways.
    *built, first, cached = median_costs(
        lambda: ninja(wrapper), lambda: ninja(unwrapped(wrapper)), cold, run, rounds=7
    )
    print(f"cached {cached.seconds:.2f} s (goal: 1 s); cold {first.seconds:.2f} s, which is")
    for title, each in zip(("as generated", "without pip's wrapper"), built, strict=True):
        ratio = first.seconds / each.seconds
        print(f"  {ratio:.2f} times ninja {title}, {each.seconds:.2f} s (goal: 1.1)")


@contextlib.contextmanager
def competing_compile():
    """Keeps another compile running without pause."""
    real, done = unwrapped(find_compiler(None)), threading.Event()

    def compete():
        while not done.is_set():
            argv = [real, MODELS / "attention.mlir", "--iree-hal-target-backends=cuda"]
            subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)

    threading.Thread(target=compete).start()
    try:
        yield
    finally:
        done.set()


def power(folder):
    real = unwrapped(find_compiler(None))

    def slowed(share):
        path = folder / f"slowed-{share}"
        path.write_text(SLOWED.format(python=sys.executable, real=real, share=share))
        path.chmod(0o755)
        return path

    def verdicts(base: Path, new: Path):
        compilers = ["--baseline-compiler", base, "--compiler", new]
        argv = ["run", MODELS / "conv.mlir", *compilers, "--repeat", 10, "--no-cache"]
        cost_of(TOOL, *argv, "-o", folder / "diff.json")
        metrics = json.loads((folder / "diff.json").read_text())["modules"][0]["metrics"]
        print("  cpu_ms", metrics["cpu_ms"], flush=True)
        return {name: change["verdict"] for name, change in metrics.items()}

    same, slower = slowed(0), slowed(0.1)
    with competing_compile():
        found = sum(verdicts(same, slower)["cpu_ms"] == "regressed" for _ in range(20))
        alarms = sum(
            bool({"regressed", "improved"} & {*verdicts(same, same).values()}) for _ in range(20)
        )
    print(f"10% more CPU time found {found} times in 20 (goal: 16)")
    print(
        f"a compiler against itself called changed, in any metric, {alarms} times in 20 (goal: 1)"
    )
