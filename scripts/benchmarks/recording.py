"""`record`: the time that it adds to a compile."""

import compileall
import json
import os
import statistics
import sys
import time
from pathlib import Path

import collect_stats
from collect_stats.toolchain.compiler import find_compiler, unwrapped
from scripts.benchmarks.timing import TOOL

ROUNDS = 5


def _with_weights(folder, mib):
    """It has no kernels, and its weights are in a parameter file, so it compiles quickly."""
    import numpy as np
    from safetensors.numpy import save_file

    count = mib << 18
    weights = np.random.default_rng(0).random(count, np.float32)
    save_file({"w": weights}, folder / "weights.safetensors")
    kind = f"tensor<{count}xf32>"
    (folder / "large.mlir").write_text(f"""
        util.global private @w = #flow.parameter.named<"model"::"w"> : {kind}
        func.func @f() -> {kind} {{
          %w = util.global.load @w : {kind}
          return %w : {kind}
        }}""")
    return [
        folder / "large.mlir",
        f"--iree-parameter-import=model={folder / 'weights.safetensors'}",
        f"--iree-parameter-import-maximum-size={mib << 21}",
    ]


def _seconds_of(*argv):
    """Wall and CPU."""
    start, words = time.monotonic(), [*map(str, argv)]
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime


def added_time(folder):
    """A compile varies by more than `record` adds, so its own time is taken from each round."""
    os.environ["COLLECT_STATS_CACHE_DIR"] = str(folder / "cache")
    compileall.compile_dir(collect_stats.__path__[0], quiet=1)  # As pip does on installing.
    compiler, module = unwrapped(find_compiler(None)), folder / "module.vmfb"
    for mib in (1, 100):
        argv = [compiler, *_with_weights(folder, mib), "--iree-hal-target-backends=vmvx"]
        argv += ["--iree-opt-const-eval=false", "-o", module]
        rounds = []
        for _ in range(ROUNDS):
            plain, _ = _seconds_of(*argv)
            wall, cpu = _seconds_of(TOOL, "record", "--", *argv)
            own = json.loads(Path(f"{module}.record.json").read_text())
            rounds.append((plain, wall, wall - own["wall_ms"] / 1000, cpu - own["cpu_ms"] / 1000))
        plain, wall, added, added_cpu = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{module.stat().st_size / 2**20:.0f} MiB: {plain:.3f} s plain, {wall:.3f} s recorded; "
            f"{added:.3f} s outside the compiler (goal: 0.1 s), {added_cpu:.3f} s of CPU time; "
            f"{rounds[0][2]:.3f} s in the first round"
        )
    idle = statistics.median(_seconds_of(sys.executable, "-c", "")[0] for _ in range(ROUNDS))
    print(f"starting Python alone: {idle:.3f} s")
    del os.environ["COLLECT_STATS_CACHE_DIR"]
