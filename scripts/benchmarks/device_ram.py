"""RAM at run time: our figures against IREE's own process, and what looking for them costs."""

import filecmp
import json
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from collect_stats.profile.banners import ELIDING_FLAGS
from collect_stats.profile.host_ir import host_pass
from collect_stats.profile.phase_dumps import IR_FLAGS
from collect_stats.toolchain.compiler import Toolchain, find_compiler, find_tool, unwrapped
from collect_stats.toolchain.runtimes import RUN_TOOL, find_runtime
from scripts.benchmarks.profiling import X86_64, side_by_side
from scripts.benchmarks.timing import TOOL, cost_of
from scripts.benchmarks.weights import MINILM

TOKENS = ["--input=1x128xi64"] * 3
MAPPED = ["--module_mode=mmap", "--parameter_mode=mmap"]
MIB = 2**20


def against_the_process(folder):
    """`$BENCH_MODELS` may name more ONNX models, of static shape."""
    from huggingface_hub import hf_hub_download

    minilm = hf_hub_download(MINILM, "onnx/model.onnx")
    compare(folder, "MiniLM", minilm, TOKENS)
    compare(folder, "MiniLM with parameters", minilm, TOKENS, "--import-flag=--externalize-params")
    for model in filter(None, os.environ.get("BENCH_MODELS", "").split(os.pathsep)):
        compare(folder, Path(model).name, model, [])


def compare(folder, name, model, inputs, *options):
    report, out = folder / "report.json", folder / name
    argv = [model, "--target=host", "--execute", *inputs, *options, "--out-dir", out, "-o", report]
    cost_of(TOOL, "run", *argv)
    [entry] = json.loads(report.read_text())["compilation_statistics"]
    memory, execution = entry["memory"], entry["execution"]
    call = [f"--module={entry['module']['path']}", f"--function={execution['function']}"]
    call += [f"--input={each}" for each in execution["inputs"]]
    call += [f"--parameters=model={each}" for each in out.glob("*/*.irpa")]
    argv = find_runtime(None, Toolchain.find(None), ()).argv(RUN_TOOL, "--device=local-sync", *call)
    argv.append("--output=")
    print(name)
    _print("loaded", memory["loaded_peak_bytes"], cost_of(*argv).mib * MIB, "the process's peak")
    _print("loaded", memory["loaded_peak_bytes"], execution["resident_bytes"], "resident_bytes")
    anonymous = _anonymous_peak([*argv, *MAPPED])
    _print("mapped", memory["mapped_peak_bytes"], anonymous, "the process's own pages")


def _print(mode, ours, measured, what):
    print(
        f"  {mode} RAM {ours / MIB:.1f} MiB, {what} {measured / MIB:.1f} MiB: "
        f"{ours / measured - 1:+.1%} (goal: within 15%)",
        flush=True,
    )


def _anonymous_peak(argv):
    """The pages of a mapped file count as resident too, but the system can drop them."""
    peak = 0
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+)", status):
                peak = max(peak, int(found[1]) * 1024)
            time.sleep(0.002)
    if process.returncode:
        raise SystemExit(f"{argv}: exited with {process.returncode}")
    return peak


def added_time(folder, rounds=3):
    """The compiler's CPU time with and without printing its IR, at once and on one core."""
    from huggingface_hub import hf_hub_download

    model, mlir = hf_hub_download(MINILM, "onnx/model.onnx"), folder / "minilm.mlir"
    cost_of(find_tool("iree-import-onnx"), model, "--opset-version", 17, "-o", mlir)
    plain = [unwrapped(find_compiler(None)), mlir, *X86_64]
    printing = [f"--mlir-print-ir-before={host_pass(())}", f"--mlir-print-ir-tree-dir={folder}/ir"]
    watched = [*plain, *printing, *IR_FLAGS, *ELIDING_FLAGS, "-o", folder / "watched.vmfb"]
    ratios = []
    for _ in range(rounds):
        samples = side_by_side(folder, [*plain, "-o", folder / "plain.vmfb"], watched)
        ratios.append(samples[1].cpu_ms / samples[0].cpu_ms)
    assert filecmp.cmp(folder / "plain.vmfb", folder / "watched.vmfb", shallow=False)
    print(f"MiniLM: {statistics.median(ratios):.3f} times the CPU time (goal: 1.03), same module")
