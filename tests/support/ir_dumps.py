"""Compiles with the dumps that `profile` reads, and builds an entry from them."""

import subprocess
from pathlib import Path

import msgspec

from collect_stats.model.ir_facts import IrFacts
from collect_stats.model.report import Report
from collect_stats.profile.phase_dumps import IR_FLAGS, read_ir_facts
from collect_stats.profile.source_lines import with_ir_facts, with_onnx_nodes
from tests.support.commands import COMPILER, as_data
from tests.support.files import write

CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
)


def dumped(mlir, *flags, target=CPU):
    """The facts, as they come back from a cache. The module is `module.vmfb`."""
    argv = [COMPILER, mlir, *target, *flags, *IR_FLAGS, "--dump-compilation-phases-to=dumps"]
    argv += ["--mlir-elide-elementsattrs-if-larger=8", "--mlir-elide-resource-strings-if-larger=8"]
    subprocess.run([*argv, "-o", "module.vmfb"], capture_output=True)
    facts = read_ir_facts(Path("dumps"), Path(mlir), str(mlir))
    return msgspec.json.decode(msgspec.json.encode(facts), type=IrFacts)


def report_with(facts, model, name="report.json"):
    sizes = as_data("module-sizes", "module.vmfb", "--weights", model)
    report = msgspec.json.decode(sizes.out, type=Report)
    entry = with_ir_facts(report.compilation_statistics[0], with_onnx_nodes(facts, model), model)
    report = msgspec.structs.replace(report, compilation_statistics=(entry,), breakdown=None)
    write(name, msgspec.json.encode(report))
    return entry
