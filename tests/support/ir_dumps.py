"""Compiles with the dumps that `profile` reads, and builds an entry from them."""

import re
import shutil
import subprocess
from pathlib import Path

import msgspec

from collect_stats.compile.spec import ModelFile
from collect_stats.model.ir_facts import HostIr, IrFacts
from collect_stats.model.report import CompilationInfo, Entry, ModuleComponentSizes, Report
from collect_stats.profile.banners import ELIDING_FLAGS
from collect_stats.profile.host_ir import host_pass, read_host_ir, with_memory
from collect_stats.profile.onnx_nodes import with_onnx_nodes
from collect_stats.profile.phase_dumps import IR_FLAGS, read_ir_facts
from collect_stats.profile.source_lines import with_ir_facts
from tests.support.commands import COMPILER, TOOL, as_data
from tests.support.files import write

CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
)


def dumped(mlir, *flags, target=CPU):
    """The facts, as they come back from a cache. The module is `module.vmfb`."""
    argv = [COMPILER, mlir, *target, *flags, *IR_FLAGS, "--dump-compilation-phases-to=dumps"]
    argv += ELIDING_FLAGS
    subprocess.run([*argv, "-o", "module.vmfb"], capture_output=True)
    facts = read_ir_facts(Path("dumps"), Path(mlir), str(mlir))
    return msgspec.json.decode(msgspec.json.encode(facts), type=IrFacts)


def printed(mlir, *flags, target=CPU, compiler=COMPILER):
    """The host's program, as it comes back from a cache. The module is `module.vmfb`."""
    shutil.rmtree("printed", ignore_errors=True)
    argv = [compiler, mlir, *target, *flags, *IR_FLAGS, *ELIDING_FLAGS]
    argv += [f"--mlir-print-ir-before={host_pass(flags)}", "--mlir-print-ir-tree-dir=printed"]
    subprocess.run([*argv, "-o", "module.vmfb"], capture_output=True, check=True)
    [file] = Path("printed").glob("*/*.mlir")
    host_ir = read_host_ir(file, Path(mlir), str(mlir))
    return msgspec.json.decode(msgspec.json.encode(host_ir), type=HostIr)


def memory_of(host_ir, *inputs, function=None):
    """The memory of a module whose file has 1,000 bytes."""
    entry = Entry(CompilationInfo("m"), ModuleComponentSizes(1000, 1000, 0, 0))
    model = ModelFile(Path("m.mlir"), inputs=inputs, function=function)
    return with_memory(entry, host_ir, model).memory


def measured(function, inputs, *flags):
    """local-task allocates through a pool that the statistics do not see."""
    argv = [Path(TOOL[0]).with_name("iree-run-module"), "--module=module.vmfb", *flags]
    argv += ["--device=local-sync", f"--function={function}", "--print_statistics=true"]
    argv += [f"--input={each}" for each in inputs]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    return int(re.search(r"DEVICE_LOCAL: *(\d+)B peak", done.stdout + done.stderr)[1])


def report_with(facts, model, name="report.json"):
    sizes = as_data("module-sizes", "module.vmfb", "--weights", model)
    report = msgspec.json.decode(sizes.out, type=Report)
    entry = with_ir_facts(report.compilation_statistics[0], with_onnx_nodes(facts, model), model)
    report = msgspec.structs.replace(report, compilation_statistics=(entry,), breakdown=None)
    write(name, msgspec.json.encode(report))
    return entry
