"""Modules for a GPU or another processor: on a software device, an emulator, or a stand-in."""

import pytest

from collect_stats.toolchain.runtimes import find_runtime
from tests.support.commands import as_data, cli
from tests.support.files import write
from tests.support.running import (
    ARM_LIBRARIES,
    DROPS_WEIGHTS,
    arm_runtime,
    dense_onnx,
    executed,
    matmuls,
)


def test_vulkan_runs_on_a_software_device():
    if "vulkan" not in find_runtime(None, None, ()).drivers():
        pytest.skip("needs a Vulkan device, such as Debian's mesa-vulkan-drivers")
    ran = executed("run", dense_onnx(), "--target", "vulkan")
    assert (ran["status"], ran["clock"], ran["threads"]) == ("ok", "wall", None)
    assert ran["max_error"] < 1e-4
    assert ran["latency_us"] > 0
    assert ran["device"]


def test_aarch64_runs_under_an_emulator():
    reach = ("--runtime", arm_runtime(), "--launcher", f"qemu-aarch64 -L {ARM_LIBRARIES}")
    ran = executed("run", dense_onnx(), "--target", "aarch64", *reach)
    assert (ran["status"], ran["launcher"], ran["stand_in"]) == ("ok", "qemu-aarch64", False)
    assert ran["max_error"] < 1e-4
    assert ran["resident_bytes"] is None  # It would be the emulator's.
    assert executed("run", "net.onnx", "--target", "x86_64", *reach)["status"] == "not run"


@pytest.mark.parametrize("target", ["riscv64", "cortex-m4", "rocm"])
def test_a_module_for_another_target_is_not_run_and_keeps_no_latency_budget(target):
    write("b.toml", "[[budget]]\nmatch = '*'\nlatency_us = 1000000000")
    ran = executed("run", matmuls("m.mlir", 16), "--target", target, "--budgets", "b.toml", code=1)
    assert (ran["status"], ran["latency_us"], ran["stand_in"]) == ("not run", None, False)


def test_a_comparison_checks_a_stand_in_and_gives_no_latency():
    comparison = ("run", matmuls("m.mlir"), "--target", "riscv64", "--baseline-flag=")
    fine = as_data(*comparison, "--flag=--iree-opt-level=O2")
    [module] = fine.json["modules"]
    assert module["metrics"]["max_error"]["new"] == 0
    assert "latency_us" not in module["metrics"]
    assert '"stand_in": true' in fine.out
    assert "stand-in" in cli(*comparison, f"--flag={DROPS_WEIGHTS}", code=3).out
