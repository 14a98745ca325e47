"""`record`: the time that it adds to a compile."""

import compileall
import json
import os
import statistics
from pathlib import Path

import collect_stats
from benchmark_defs.suite import DEFAULT_SUITE
from collect_stats.compile.compiler import find_compiler, unwrapped
from scripts.benchmarks.timing import TOOL, cost_of

MODELS = DEFAULT_SUITE.parent.parent / "models"
ROUNDS = 15


def _with_weights(folder, mib):
    """The weights are in a parameter file, which the compiler copies into the module."""
    import numpy as np
    from safetensors.numpy import save_file

    count = mib << 18
    weights = np.random.default_rng(0).random(count, np.float32)
    save_file({"w": weights}, folder / "weights.safetensors")
    kind = f"tensor<{count}xf32>"
    (folder / "large.mlir").write_text(f"""
        util.global private @w = #flow.parameter.named<"model"::"w"> : {kind}
        func.func @f(%a: {kind}) -> {kind} {{
          %w = util.global.load @w : {kind}
          %r = arith.addf %a, %w : {kind}
          return %r : {kind}
        }}""")
    return [
        folder / "large.mlir",
        f"--iree-parameter-import=model={folder / 'weights.safetensors'}",
        f"--iree-parameter-import-maximum-size={mib << 21}",
    ]


def added_time(folder):
    os.environ["COLLECT_STATS_CACHE_DIR"] = str(folder / "cache")
    compileall.compile_dir(collect_stats.__path__[0], quiet=1)  # As pip does on installing.
    compiler, module = unwrapped(find_compiler(None)), folder / "module.vmfb"
    for arguments in ([MODELS / "mlp.mlir"], _with_weights(folder, 500)):
        argv = [compiler, *arguments, "--iree-hal-target-backends=vmvx", "-o", module]
        plain, recorded, around = [], [], []
        for _ in range(ROUNDS):
            plain.append(cost_of(*argv).seconds)
            recorded.append(cost_of(TOOL, "record", "--", *argv).seconds)
            own_ms = json.loads(Path(f"{module}.record.json").read_text())["wall_ms"]
            around.append(recorded[-1] - own_ms / 1000)
        before, after, outside = map(statistics.median, (plain, recorded, around))
        print(
            f"{module.stat().st_size / 2**20:.1f} MiB: {before:.3f} s plain, {after:.3f} s "
            f"recorded, {after / before:.2f} times; {outside:.3f} s of that outside the "
            f"compiler (goal: 0.1 s), and {around[0]:.3f} s in the first round"
        )
    del os.environ["COLLECT_STATS_CACHE_DIR"]
