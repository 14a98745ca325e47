"""Memory at run time, against what `iree-run-module --print_statistics` measures."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from collect_stats.model.ir_facts import HostIr
from tests.support.commands import COMPILER, as_data, cli
from tests.support.data import DATA
from tests.support.files import write
from tests.support.ir_dumps import measured, memory_of, printed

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


@pytest.mark.parametrize("model", CALLS)
def test_each_functions_peak_is_what_the_runtime_measures(model):
    memory = memory_of(printed(MODELS / f"{model}.mlir"))
    peaks = {name: measured(name, inputs) for name, inputs in CALLS[model].items()}
    assert {each.name: each.peak_bytes for each in memory.functions} == peaks
    assert memory.device_peak_bytes == max(peaks.values())
    assert sum(each.bytes for each in memory.live_buffers) == memory.device_peak_bytes
    kinds = ("constant", "variable", "transient", "input", "output")
    assert sum(getattr(memory, f"{kind}_bytes") for kind in kinds) == memory.device_peak_bytes


@pytest.mark.parametrize(
    ("model", "inputs"),
    [("layers", ["256x16xf32=1"]), ("small_constants", ["4xf32=1", "100xf32=1"])],
)
def test_mapping_saves_what_the_runtime_measures(model, inputs):
    memory = memory_of(printed(MODELS / f"{model}.mlir"))
    assert memory.mapped_saving_bytes == memory.constant_bytes > 0
    mapped = measured("main", inputs, "--module_mode=mmap")
    assert memory.device_peak_bytes - memory.mapped_saving_bytes == mapped
    assert (memory.mapped_peak_bytes, memory.loaded_peak_bytes) == (
        mapped,
        memory.device_peak_bytes + 1000,
    )


@pytest.mark.parametrize("flags", [(), ("--iree-opt-data-tiling",)])
def test_parameters_count_and_so_does_repacking_them(flags):
    shapes = {"fc0.weight": (64, 128), "fc1.weight": (128, 32), "fc2.weight": (32, 96)}
    safetensors.numpy.save_file({k: np.ones(s, "f4") for k, s in shapes.items()}, "p.safetensors")
    memory = memory_of(printed(DATA / "kernels" / "net.mlir", *flags))
    peak = measured("main", [MATRIX], "--parameters=model=p.safetensors")
    assert (memory.device_peak_bytes, memory.mapped_saving_bytes) == (peak, 0)


@pytest.mark.parametrize("device", ["vulkan", "cuda"])
def test_gpus_need_the_same_buffers(device):
    target = [f"--iree-hal-target-device={device}"]
    expected = json.loads((MODELS / "expected.json").read_text())[0]
    memory = memory_of(printed(MODELS / expected["model"], UP_TO_STREAM, target=target))
    assert memory.device_peak_bytes == expected["device_peak_bytes"]
    assert memory.mapped_peak_bytes == memory.device_peak_bytes


def test_a_loop_of_a_billion_turns_is_not_followed_to_its_end():
    text = (MODELS / "loop.mlir").read_text().replace("constant 9", "constant 1000000000")
    assert memory_of(printed(write("long.mlir", text), UP_TO_STREAM)).device_peak_bytes == 81920


def sized(model, *arguments, name="report.json", code=0):
    """The entry of a `run` that looks for memory, and runs nothing."""
    arguments += ("--function", "main", "--no-execute", "-o", name)
    cli("run", model, *arguments, code=code)
    return json.loads(Path(name).read_text())["compilation_statistics"][0]


def test_a_dynamic_shape_gives_a_bound_until_an_input_gives_the_shape():
    model = MODELS / "dynamic.mlir"
    entry = sized(model, "--out-dir", "out")
    Path("module.vmfb").write_bytes(Path(entry["module"]["path"]).read_bytes())
    assert "--input" in entry["memory"]["reason"]
    assert 0 < entry["lower_bounds"]["device_peak_bytes"] <= measured("main", ["1x16xf32=1"])
    assert ">= 2.4 KiB" in cli("render", "report.json").out
    for metric in ("device_peak_bytes", "loaded_peak_bytes", "mapped_peak_bytes"):
        assert entry["memory"][metric] is None
        write("budgets.toml", f'[[budget]]\n{metric} = "1 GiB"\n')
        cli("check", "report.json", "--budgets", "budgets.toml", code=1)

    for shape in ("1000x16xf32", "77x16xf32"):
        entry = sized(model, "--input", shape)
        assert entry["measurement"]["cached"]
        assert entry["memory"]["mapped_peak_bytes"] == measured(
            "main", [shape], "--module_mode=mmap"
        )
    for shape in ("77x17xf32", "77xf32"):
        memory = sized(model, "--input", shape, code=3)["memory"]
        assert memory["device_peak_bytes"] is None
        assert "argument 1 of main" in memory["reason"]


def test_a_function_can_be_picked():
    host_ir = printed(MODELS / "calls.mlir")
    small = memory_of(host_ir, function="small")
    assert small.device_peak_bytes == measured("small", ["1000xf32=1"])
    assert small.device_peak_bytes < memory_of(host_ir).device_peak_bytes
    unknown = memory_of(host_ir, function="smal")
    assert (unknown.loaded_peak_bytes, unknown.inputs_fit) == (None, False)
    assert "small" in unknown.reason


def test_ir_that_is_not_understood_gives_no_figure():
    text = "\n".join(printed(MODELS / "loop.mlir", UP_TO_STREAM).lines)
    for damaged, cause in [
        (text.replace("resource.alloca", "resource.borrow"), "resource.borrow"),
        (text[: text.index("util.return")], "not understood"),
    ]:
        memory = memory_of(HostIr(tuple(damaged.splitlines())))
        assert not memory.has_peak
        assert cause in memory.reason


@pytest.mark.parametrize(
    "flags",
    [(), ("--iree-hal-executable-debug-level=3",), ("--iree-scheduling-optimize-bindings=false",)],
)
def test_looking_for_memory_leaves_the_module_as_it_is(flags):
    arguments = (MODELS / "layers.mlir", "--no-cache", *(f"--flag={each}" for each in flags))
    watched = sized(*arguments, "--out-dir", "watched")
    plain = as_data("run", *arguments, "--out-dir", "plain").json["compilation_statistics"][0]
    assert watched["memory"]["device_peak_bytes"] == 159040
    assert len({Path(each["module"]["path"]).read_bytes() for each in (watched, plain)}) == 1


def test_a_compiler_that_refuses_to_print_still_compiles():
    refusal = 'case "$*" in *print-ir*) exit 1;; esac'
    script = write("compiler", f'#!/bin/sh\n{refusal}\nexec "{COMPILER}" "$@"\n')
    Path(script).chmod(0o755)
    memory = sized(MODELS / "layers.mlir", "--compiler", "./compiler")["memory"]
    assert memory["loaded_peak_bytes"] is None
    assert "printed no IR" in memory["reason"]


def test_the_peaks_are_metrics():
    for name, rows in (("base", 256), ("new", 512)):
        model = write("m.mlir", (MODELS / "layers.mlir").read_text().replace("<256x", f"<{rows}x"))
        sized(model, name=f"{name}.json")
    assert re.search(r"155\.3 KiB +17\.3 KiB +0 B", cli("render", "base.json").out)
    for form in ("markdown", "html"):
        assert "Flash and RAM" in cli("render", "base.json", "--format", form).out
    shown = cli("diff", "base.json", "new.json").out
    for metric, title in [
        ("device_peak_bytes", "device memory"),
        ("mapped_peak_bytes", "mapped RAM"),
        ("loaded_peak_bytes", "loaded RAM"),
    ]:
        write("budgets.toml", f'[[budget]]\n{metric} = "200 KiB"\n')
        cli("check", "base.json", "--budgets", "budgets.toml")
        cli("check", "new.json", "--budgets", "budgets.toml", code=1)
        assert re.search(f"{title} +regressed", shown)
    assert "loaded RAM" in cli("run", "m.mlir", "--budgets", "budgets.toml", code=1).out


def test_a_history_keeps_the_peaks_beside_a_plain_run_of_the_same_commit():
    sized(MODELS / "layers.mlir", name="memory.json")
    cli("run", MODELS / "layers.mlir", "-o", "plain.json")
    for db, order in (("a.db", ("plain", "memory")), ("b.db", ("memory", "plain"))):
        for name in order:
            cli("history", "add", f"{name}.json", "--db", db, "--commit", "abc1234")
        shown = as_data("history", "show", "--db", db, "--metric", "mapped_peak_bytes")
        assert "141312" in shown.out


def test_a_module_that_was_cached_without_its_memory_is_not_compiled_again():
    [plain] = as_data("run", MODELS / "layers.mlir").entries.values()
    entry = sized(MODELS / "layers.mlir")
    assert entry["measurement"] == plain["measurement"] | {"cached": True}
    assert entry["memory"]["device_peak_bytes"] == 159040
