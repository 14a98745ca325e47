"""Advice, held against what recompiling really saves."""

from pathlib import Path

import pytest

from benchmark_defs.suite import PRESETS
from collect_stats import read_module
from tests.support import builders
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import ATTENTION, SOURCES


def advice_for(path):
    return {each["kind"]: each for each in as_data("module-sizes", path, "--advice").json["advice"]}


@pytest.mark.parametrize("target", ["x86_64", "riscv64", "aarch64", "wasm32", "vulkan", "vmvx"])
def test_estimates_hold_when_the_flag_is_used(target):
    flags = PRESETS[target][0].flags()
    plain = compile_module(ATTENTION, "plain.vmfb", *flags)
    savings = [each for each in advice_for(plain).values() if each["saving_bytes"]]
    assert len(savings) == (3 if "llvm-cpu" in flags[0] else 2)
    for each in savings:
        lean = compile_module(ATTENTION, "lean.vmfb", *flags, each["flag"])
        real = plain.stat().st_size - lean.stat().st_size
        if each["lower_bound"]:
            assert real / 2 < each["saving_bytes"] <= real
        else:
            assert abs(each["saving_bytes"] - real) <= max(real / 10, 256)
        assert each["kind"] not in advice_for(lean)


def test_identical_and_dominant_kernels():
    bodies = {f"f_dispatch_{i}": f"$L__BB{i}_1: ld f_dispatch_{i}_param_0;" for i in range(2)}
    code = builders.cuda_executable(bodies | {"f_dispatch_2": "add;" * 200})
    advice = advice_for(builders.write_flat_module("m.vmfb", code))
    assert advice.keys() == {"identical_kernels", "dominant_kernel"}
    assert advice["identical_kernels"]["finding"].endswith("f_dispatch_0, f_dispatch_1")
    assert "f_dispatch_2" in advice["dominant_kernel"]["finding"]


def test_spirv_kernels_that_differ_only_in_name_are_identical():
    def shader(name, body):
        words = b"\x03\x02\x23\x07" + bytes(16) + b"\x0f\0\x02\0" + name + b"\x3d\0\x02\0" + body
        return words + bytes(3 * len(words))  # The builder counts bytes, and the reader words.

    modules = [shader(b"aaa\0", b"same"), shader(b"bbb\0", b"same"), shader(b"ccc\0", b"else")]
    pipelines = [{0: i, 1: name} for i, name in enumerate([b"aaa", b"bbb", b"ccc"])]
    code = builders.flatbuffer(b"VKE1", {0: pipelines, 3: [{0: each} for each in modules]})
    code = code.replace(len(modules[0]).to_bytes(4, "little") + b"\x03\x02", b"\x09\0\0\0\x03\x02")
    finding = advice_for(builders.write_flat_module("m.vmfb", code))["identical_kernels"]["finding"]
    assert finding.endswith(": aaa, bbb")


def test_large_constants_name_a_flag_that_moves_them_out():
    assert (
        "No advice"
        in cli("module-sizes", builders.write_flat_module("s.vmfb", 9999), "--advice").out
    )
    flag = advice_for(builders.write_flat_module("m.vmfb", 50 << 20))["large_constants"]["flag"]
    assert f" '{flag}'\n" in cli("module-sizes", "m.vmfb", "--advice", env={"COLUMNS": "200"}).out
    lean = compile_module(SOURCES / "mlp.mlir", "lean.vmfb", *PRESETS["vmvx"][0].flags(), flag)
    assert read_module(lean).sizes.const_component_bytes == 0
    assert Path("weights.irpa").read_bytes().startswith(b"IRPA")
