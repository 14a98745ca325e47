"""Kernels' stack frames, against what LLVM says of each function as it compiles it."""

import re
import subprocess
from types import SimpleNamespace

import pytest

from collect_stats.read.binary import elf
from collect_stats.read.executables.stack_frames import frame_bytes
from tests.support.commands import COMPILER, as_data, cli
from tests.support.data import DATA
from tests.support.files import write

MODEL = DATA / "memory" / "stack.mlir"
# The triple, the processor, its features, and the most that LLVM leaves out of its figure.
TARGETS = {
    "x86_64": (
        "x86_64-linux-gnu",
        "x86-64-v3",
        "",
        8 + 128,
    ),  # The return address and the red zone.
    "aarch64": ("aarch64-linux-gnu", "generic", "", 0),
    "riscv64": ("riscv64-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c", 0),
    "riscv32": ("riscv32-unknown-elf", "generic-rv32", "+m,+f", 0),
    "arm": ("armv7a-linux-gnueabihf", "cortex-a9", "", 0),
    "thumb": ("thumbv7em-none-eabihf", "cortex-m7", "", 0),
}
ALIGNMENT = 64


def compiled(triple, cpu, features, *flags):
    """LLVM's figure for each kernel of `m.vmfb`."""
    argv = [COMPILER, MODEL, "--iree-hal-target-device=local", "-o", "m.vmfb", *flags]
    argv += ["--iree-hal-local-target-device-backends=llvm-cpu", "--pass-remarks-analysis=prolog.*"]
    argv += [f"--iree-llvmcpu-target-triple={triple}", f"--iree-llvmcpu-target-cpu={cpu}"]
    argv += [f"--iree-llvmcpu-target-cpu-features={features}"]
    remarks = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    found = re.findall(r"(\d+) stack bytes in function '(\w+_dispatch_\w+)'", remarks)
    return {name: int(size) for size, name in found}


def entry():
    return as_data("module-sizes", "m.vmfb").json["compilation_statistics"][0]


def assert_agree(expected, left_out):
    """LLVM takes the caller's stack to be aligned already, and we take it at its worst."""
    found = entry()
    frames = {each["name"]: each["stack_bytes"] for each in found["module"]["kernels"]}
    assert frames.keys() == expected.keys()
    for name, size in frames.items():
        assert 0 <= size - expected[name] <= max(left_out, ALIGNMENT), name
    assert 24000 < found["memory"]["stack_bytes"] == max(frames.values())
    assert "sort" in found["memory"]["stack_kernel"]


@pytest.mark.parametrize("target", TARGETS)
def test_frames_are_those_that_llvm_laid_out(target):
    *choice, left_out = TARGETS[target]
    assert_agree(compiled(*choice), left_out)


@pytest.mark.quick
def test_a_frame_of_128_bytes_which_x86_takes_by_adding():
    prologue = bytes.fromhex("55 4889e5 53 4883e4c0 4883c480 c3")
    image = SimpleNamespace(machine=elf.X86_64, pointer_bytes=8, data=prologue)
    assert frame_bytes(image, 0, len(prologue), is_thumb=False) == 32 + 48 + 128


def test_a_static_library_tells_too_and_a_budget_applies():
    *choice, _ = TARGETS["thumb"]
    flags = ["link-embedded=false", "link-static", "static-library-output-path=m.o"]
    assert_agree(compiled(*choice, *(f"--iree-llvmcpu-{each}" for each in flags)), 0)
    for limit, code in (("32 KiB", 0), ("16 KiB", 1)):
        write("budgets.toml", f'[[budget]]\nstack_bytes = "{limit}"\n')
        cli("check", "m.vmfb", "--budgets", "budgets.toml", code=code)


def test_no_budget_passes_where_the_file_does_not_tell():
    argv = [COMPILER, DATA / "memory" / "layers.mlir", "--iree-hal-target-device=vulkan"]
    subprocess.run([*argv, "-o", "m.vmfb"], check=True)
    assert entry()["memory"] is None
    write("budgets.toml", '[[budget]]\nstack_bytes = "1 GiB"\n')
    cli("check", "m.vmfb", "--budgets", "budgets.toml", code=1)
