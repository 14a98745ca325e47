"""Memory at run time, against what `iree-run-module --print_statistics` measures."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from collect_stats.profile.phase_dumps import read_ir_facts
from tests.support.commands import TOOL, as_data, cli
from tests.support.data import DATA
from tests.support.files import write
from tests.support.ir_dumps import dumped, report_with

MODELS = DATA / "memory"
MATRIX, VECTOR = "64x64xf32=1", "4096xf32=1"
CALLS = {
    "layers": {"main": ["256x16xf32=1"]},
    "state": {"main": ["262144xf32=1"]},
    "submissions": {"main": [VECTOR]},
    "loop": {"main": [MATRIX]},
    "while_loop": {"main": [VECTOR]},
    "branches": {"main": [MATRIX, "1"]},
    "calls": {"main": [MATRIX], "small": ["1000xf32=1"]},
    "in_place": {"main": [VECTOR, "&4096xf32"], "update": [VECTOR, "1024xf32=1"], "same": [VECTOR]},
}
UP_TO_STREAM = "--compile-to=stream"


def measured(function, inputs, *flags):
    """local-task allocates through a pool that the statistics do not see."""
    argv = [Path(TOOL[0]).with_name("iree-run-module"), "--module=module.vmfb", *flags]
    argv += ["--device=local-sync", f"--function={function}", "--print_statistics=true"]
    argv += [f"--input={each}" for each in inputs]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    return int(re.search(r"DEVICE_LOCAL: *(\d+)B peak", done.stdout + done.stderr)[1])


@pytest.mark.parametrize("model", CALLS)
def test_each_functions_peak_is_what_the_runtime_measures(model):
    memory = dumped(MODELS / f"{model}.mlir").memory
    peaks = {name: measured(name, inputs) for name, inputs in CALLS[model].items()}
    assert {each.name: each.peak_bytes for each in memory.functions} == peaks
    assert memory.device_peak_bytes == max(peaks.values())
    kinds = ("constant", "variable", "transient", "input", "output")
    assert sum(getattr(memory, f"{kind}_bytes") for kind in kinds) == memory.device_peak_bytes


@pytest.mark.parametrize(
    ("model", "inputs"),
    [("layers", ["256x16xf32=1"]), ("small_constants", ["4xf32=1", "100xf32=1"])],
)
def test_mapping_saves_what_the_runtime_measures(model, inputs):
    memory = dumped(MODELS / f"{model}.mlir").memory
    assert memory.mapped_saving_bytes == memory.constant_bytes > 0
    mapped = measured("main", inputs, "--module_mode=mmap")
    assert memory.device_peak_bytes - memory.mapped_saving_bytes == mapped


@pytest.mark.parametrize("flags", [(), ("--iree-opt-data-tiling",)])
def test_parameters_count_and_so_does_repacking_them(flags):
    shapes = {"fc0.weight": (64, 128), "fc1.weight": (128, 32), "fc2.weight": (32, 96)}
    safetensors.numpy.save_file({k: np.ones(s, "f4") for k, s in shapes.items()}, "p.safetensors")
    memory = dumped(DATA / "kernels" / "net.mlir", *flags).memory
    peak = measured("main", [MATRIX], "--parameters=model=p.safetensors")
    assert (memory.device_peak_bytes, memory.mapped_saving_bytes) == (peak, 0)


@pytest.mark.parametrize("device", ["vulkan", "cuda"])
def test_gpus_need_the_same_buffers(device):
    target = [f"--iree-hal-target-device={device}"]
    expected = json.loads((MODELS / "expected.json").read_text())[0]
    memory = dumped(MODELS / expected["model"], UP_TO_STREAM, target=target).memory
    assert memory.device_peak_bytes == expected["device_peak_bytes"]


def test_a_loop_of_a_billion_turns_is_not_followed_to_its_end():
    text = (MODELS / "loop.mlir").read_text().replace("constant 9", "constant 1000000000")
    assert dumped(write("long.mlir", text), UP_TO_STREAM).memory.device_peak_bytes == 81920


def test_a_dynamic_shape_gives_a_bound_on_which_no_budget_passes():
    model = MODELS / "dynamic.mlir"
    entry = report_with(dumped(model), model)
    assert entry.memory.device_peak_bytes is None
    assert 0 < entry.lower_bounds["device_peak_bytes"] <= measured("main", ["1x16xf32=1"])
    assert ">= 2.4 KiB" in cli("render", "report.json").out
    write("budgets.toml", '[[budget]]\ndevice_peak_bytes = "1 GiB"\n')
    cli("check", "report.json", "--budgets", "budgets.toml", code=1)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace("resource.alloca", "resource.borrow"), "resource.borrow"),
        (lambda text: text[: text.index("util.return")], "not understood"),
    ],
)
def test_ir_that_is_not_understood_gives_no_figure(damage, cause):
    model = MODELS / "loop.mlir"
    dumped(model, UP_TO_STREAM)
    [stream] = Path("dumps").glob("*.stream.mlir")
    stream.write_text(damage(stream.read_text()))
    facts = read_ir_facts(Path("dumps"), model, str(model))
    assert facts.memory is None
    assert cause in facts.notes[0]
    assert facts.kernels[0].origin.line == 9


@pytest.mark.quick
def test_the_peak_is_a_metric():
    for name, rows in (("base", 256), ("new", 512)):
        model = write("m.mlir", (MODELS / "layers.mlir").read_text().replace("<256x", f"<{rows}x"))
        report_with(dumped(model), model, f"{name}.json")
    assert re.search(r"155\.3 KiB +17\.3 KiB +0 B +17\.3 KiB", cli("render", "base.json").out)
    for form in ("markdown", "html"):
        assert "Flash and RAM" in cli("render", "base.json", "--format", form).out
    write("budgets.toml", '[[budget]]\ndevice_peak_bytes = "200 KiB"\n')
    cli("check", "base.json", "--budgets", "budgets.toml")
    cli("check", "new.json", "--budgets", "budgets.toml", code=1)
    assert re.search("device memory +regressed", cli("diff", "base.json", "new.json").out)


@pytest.mark.parametrize("order", [("run", "profile"), ("profile", "run")])
def test_a_history_keeps_the_peak_beside_a_run_of_the_same_commit(order):
    model = MODELS / "layers.mlir"
    report_with(dumped(model), model, "profile.json")
    write("run.json", as_data("module-sizes", "module.vmfb").out)
    for name in order:
        cli("history", "add", f"{name}.json", "--db", "h.db", "--commit", "abc1234")
    shown = as_data("history", "show", "--db", "h.db", "--metric", "device_peak_bytes")
    assert "159040" in shown.out
