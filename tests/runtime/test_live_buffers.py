"""What makes up the peak of memory: buffers by their lines, scratch memory and parameters."""

import re
import subprocess
import sys

import pytest

from collect_stats import load_report
from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.files import write
from tests.support.ir_dumps import measured, memory_of, printed

MODELS = DATA / "memory"
UP_TO_STREAM = "--compile-to=stream"
WEIGHTS = ("16x256xf32", "256x256xf32", "256x16xf32")
WEIGHT_BYTES = 4 * 256 * (16 + 256 + 16)
TILING = ("--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=x86-64-v3")
CALL_WITH_MAPPED_PARAMETERS = """
import numpy, iree.runtime as rt
matrix, written, index = numpy.ones((256, 256), "f4"), rt.ParameterIndex(), rt.ParameterIndex()
for key in ("both", "packed"):
    written.add_buffer(key, matrix)
written.create_archive_file("p.irpa")
index.load("p.irpa", mmap=True)
config = rt.Config("local-sync")
vm, provider = config.vm_instance, index.create_provider(scope="model")
needed = rt.create_io_parameters_module(vm, provider), rt.create_hal_module(vm, config.device)
module = rt.load_vm_modules(*needed, rt.VmModule.mmap(vm, "module.vmfb"), config=config)[-1]
module.main(matrix, matrix)
print(config.device.allocator.statistics["device_bytes_peak"])
"""


def lines_of(memory):
    return [
        (each.kind, each.bytes, each.source and each.source.line) for each in memory.live_buffers
    ]


def test_the_buffers_at_the_peak_have_their_lines():
    memory = memory_of(printed(MODELS / "widening.mlir", UP_TO_STREAM), "1000x16xf32", *WEIGHTS)
    assert lines_of(memory) == [
        ("transient", 1024000, 8),
        ("transient", 1024000, 9),
        ("inputs", 64000 + WEIGHT_BYTES, None),
        ("output", 64000, 10),
    ]


def test_sizes_that_are_rounded_up_to_tiles_follow_the_shape():
    host_ir = printed(MODELS / "widening.mlir", *TILING)
    memory = memory_of(host_ir, "1001x16xf32", *WEIGHTS)
    assert memory.device_peak_bytes == measured("main", ["1001x16xf32", *WEIGHTS])


@pytest.mark.parametrize("storage", [(), ("4000000xi8",)])
def test_scratch_memory_that_the_caller_supplies_is_counted(storage):
    text = (MODELS / "widening.mlir").read_text()
    own = memory_of(printed(write("own.mlir", text), UP_TO_STREAM), "1000x16xf32", *WEIGHTS)
    text = text.replace(
        "xf32>) -> !narrow {", "xf32>, %s: !hal.buffer {iree.abi.transients}) -> !narrow {"
    )
    host_ir = printed(write("supplied.mlir", text), UP_TO_STREAM)
    supplied = memory_of(host_ir, "1000x16xf32", *WEIGHTS, *storage)
    assert supplied.transient_bytes == own.transient_bytes == 2048000
    assert lines_of(supplied) == lines_of(own)
    assert [each.name for each in supplied.functions] == ["main"]


def test_a_parameter_in_two_layouts_is_named():
    memory = memory_of(printed(MODELS / "two_layouts.mlir", *TILING))
    [repeated] = memory.repeated_parameters
    assert (repeated.key, repeated.layouts, repeated.held_bytes) == ("both", 2, 2 * 262144)
    assert memory.mapped_peak_bytes == peak_with_mapped_parameters()


def test_parameters_that_are_used_as_they_are_can_be_mapped():
    memory = memory_of(printed(MODELS / "two_layouts.mlir"))
    assert not memory.repeated_parameters
    assert memory.mapped_peak_bytes == peak_with_mapped_parameters()
    assert memory.mapped_peak_bytes == memory.device_peak_bytes - 2 * 262144


def peak_with_mapped_parameters():
    """In a process of its own, since the runtime keeps one device with all its statistics."""
    argv = [sys.executable, "-c", CALL_WITH_MAPPED_PARAMETERS]
    return int(subprocess.run(argv, capture_output=True, check=True).stdout)


def test_a_diff_names_the_buffers_that_grew_though_their_lines_moved():
    text = (MODELS / "widening.mlir").read_text()
    for name, model, width in (("base", text, "256"), ("new", f"\n{text}", "512")):
        inputs = [f"--input={each.replace('256', width)}" for each in ("1000x16xf32", *WEIGHTS)]
        model = write(f"{name}.mlir", model.replace("256", width))
        cli("run", model, *inputs, "--no-execute", "-o", f"{name}.json")
    [module] = as_data("diff", "base.json", "new.json").json["modules"]
    changes = [
        (each["source"] and each["source"]["line"], each["base_bytes"], each["new_bytes"])
        for each in module["buffer_changes"]
    ]
    assert sorted(changes[:2]) == [(9, 1024000, 2048000), (10, 1024000, 2048000)]
    whole = module["metrics"]["device_peak_bytes"]["change"]
    assert sum(each["change_bytes"] for each in module["buffer_changes"]) == whole
    shown = cli("diff", "base.json", "new.json").out
    assert re.search(r"\+1000\.0 KiB +new\.mlir:9 ", shown)
    assert "is for other inputs" in shown
    buffers = load_report("new.json").to_frame("buffers")
    assert buffers["bytes"].sum() == module["metrics"]["device_peak_bytes"]["new"]
