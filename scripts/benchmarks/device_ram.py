"""RAM at run time: our figures against IREE's own process, and what looking for them costs."""

import filecmp
import json
import os
import re
import statistics
import subprocess
import sys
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
MAPPED = "--module_mode=mmap"
MIB = 2**20
# The tool maps no parameters, and the runtime's API does. It prints its own pages before it starts.
MAPPING_PARAMETERS = """
import re, sys, numpy, iree.runtime as rt
print(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
config, index = rt.Config("local-sync"), rt.ParameterIndex()
index.load(sys.argv[2], mmap=True)
vm, provider = config.vm_instance, index.create_provider(scope="model")
needed = rt.create_io_parameters_module(vm, provider), rt.create_hal_module(vm, config.device)
module = rt.load_vm_modules(*needed, rt.VmModule.mmap(vm, sys.argv[1]), config=config)[-1]
module.torch_jit(*[numpy.zeros((1, 128), "i8")] * 3)
"""


def against_the_process(folder):
    """`$BENCH_MODELS` may name more ONNX models, of static shape."""
    from huggingface_hub import hf_hub_download

    minilm = hf_hub_download(MINILM, "onnx/model.onnx")
    compare(folder, "MiniLM", minilm, *TOKENS)
    external = "--import-flag=--externalize-params"
    compare(folder, "MiniLM with parameters", minilm, *TOKENS, external)
    for model in filter(None, os.environ.get("BENCH_MODELS", "").split(os.pathsep)):
        compare(folder, Path(model).name, model)


def compare(folder, name, *arguments):
    entry, argv = _compiled(folder, name, *arguments)
    loaded, mapped = (entry["memory"][f"{mode}_peak_bytes"] for mode in ("loaded", "mapped"))
    print(name)
    _print("loaded", loaded, cost_of(*argv).mib * MIB, "the process's peak")
    if parameters := next((folder / name).glob("*/*.irpa"), None):
        script = [sys.executable, "-c", MAPPING_PARAMETERS, entry["module"]["path"], parameters]
        peak, before = _anonymous_peak(script)
        _print("mapped", mapped, peak - 1024 * int(before), "what Python's process grows by")
    else:
        peak, _ = _anonymous_peak([*argv, MAPPED])
        _print("mapped", mapped, peak, "the process less its mapped files")


def _compiled(folder, name, *arguments):
    """A module's entry, and the command that calls it."""
    report, out = folder / "report.json", folder / name
    cost_of(TOOL, "run", *arguments, "--target=host", "--execute", "--out-dir", out, "-o", report)
    [entry] = json.loads(report.read_text())["compilation_statistics"]
    call = [f"--module={entry['module']['path']}", f"--function={entry['execution']['function']}"]
    call += [f"--input={each}" for each in entry["execution"]["inputs"]]
    call += [f"--parameters=model={each}" for each in out.glob("*/*.irpa")]
    runtime = find_runtime(None, Toolchain.find(None), ())
    return entry, runtime.argv(RUN_TOOL, "--device=local-sync", "--output=", *call)


def _print(mode, ours, measured, what):
    print(
        f"  {mode} RAM {ours / MIB:.1f} MiB, {what} {measured / MIB:.1f} MiB: "
        f"{ours / measured - 1:+.1%} (goal: within 15%)",
        flush=True,
    )


def _anonymous_peak(argv):
    """The peak without the pages of files, which the system can drop, and what was printed."""
    peak = 0
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+)", status):
                peak = max(peak, int(found[1]) * 1024)
            time.sleep(0.002)
        printed = process.stdout.read()
    if process.returncode:
        raise SystemExit(f"{argv}: exited with {process.returncode}")
    return peak, printed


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
