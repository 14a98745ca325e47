"""`--execute`, beside a competing compile: how exact it is, what it finds, and what it costs."""

import json
import re
import statistics
import subprocess

from collect_stats.toolchain.runtimes import BENCHMARK_TOOL, find_runtime
from scripts.benchmarks.compiling import competing_compile
from scripts.benchmarks.timing import TOOL, median_costs
from tests.support.commands import compile_module
from tests.support.running import matmuls

HOST = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host")


def _module(folder, size, count):
    model = matmuls(folder / f"{size}x{count}.mlir", size, count)
    return compile_module(model, model.with_suffix(".vmfb"), *HOST)


def result_of(folder, *arguments):
    subprocess.run([TOOL, *map(str, arguments), "-o", folder / "out.json"], capture_output=True)
    return json.loads((folder / "out.json").read_text())


def native_us(module, shape, duration="0.5s"):
    flags = ["--device=local-sync", f"--module={module}", "--function=main", f"--input={shape}=0.5"]
    flags += ["--benchmark_format=json", f"--benchmark_min_time={duration}"]
    printed = subprocess.check_output(find_runtime(None, None, ()).argv(BENCHMARK_TOOL, *flags))
    return 1000 * float(re.search(rb'"cpu_time": (.*),', printed)[1])


def exactness(folder):
    for size, count in ((128, 10), (256, 20), (512, 14)):
        module, ours, theirs, sums = _module(folder, size, count), [], [], []
        with competing_compile():
            for _ in range(7):
                [entry] = result_of(folder, "module-sizes", module, "--execute")[
                    "compilation_statistics"
                ]
                ours.append((ran := entry["execution"])["latency_us"])
                sums.append(sum(each["time_us"] for each in ran["kernels"]) / ours[-1])
                theirs.append(native_us(module, f"{size}x{size}xf32"))
            sizes = [TOOL, "module-sizes", module]
            plain, executed = median_costs(sizes, [*sizes, "--execute"], rounds=3)
        ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
        print(f"a call of {statistics.median(ours) / 1000:.2f} ms:")
        print(f"  {ratio:.3f} times {BENCHMARK_TOOL}'s (goal: within 5%)")
        print(f"  its kernels add up to {min(sums):.1%} to {max(sums):.1%} (goal: within 10%)")
        print(f"  --execute adds {executed.seconds - plain.seconds:.1f} s (goal: 3 s)", flush=True)


def power(folder):
    base, slower = _module(folder, 192, 20), _module(folder, 192, 22)

    def verdict(new):
        [module] = result_of(folder, "diff", base, new, "--execute")["modules"]
        return module["metrics"]["latency_us"]["verdict"]

    with competing_compile():
        found = sum(verdict(slower) == "regressed" for _ in range(20))
        alarms = sum(verdict(base) in ("regressed", "improved") for _ in range(20))
    print(f"22 products in place of 20 were found slower {found} times in 20 (goal: 19)")
    print(f"a module against itself was called changed {alarms} times in 20 (goal: 1)")


def errors(folder):
    """The errors from which the default tolerances are chosen."""
    report = result_of(folder, "run", "real", "--target", "host", "--execute", "--tolerance", 1)
    for entry in report["compilation_statistics"]:
        ran = entry["execution"]
        print(entry["compilation_info"]["name"], ran["status"], ran["max_error"], ran["latency_us"])
