"""The table of tunable flags, held against the real compiler."""

import os
import re
import subprocess
from typing import get_args

import pytest

from benchmark_defs.suite import PRESETS
from benchmark_defs.target_flags import flag_name, target_flags, with_overrides
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.trials import tunables
from collect_stats.trials.tunables import TUNABLES, Goal, Tunable, tunables_for
from tests.support.commands import COMPILER
from tests.support.files import write

CPU, FEATURES = "--iree-llvmcpu-target-cpu", "--iree-llvmcpu-target-cpu-features"
CPUS = ["x86_64", "aarch64", "riscv64", "riscv32", "wasm32"]
TARGETS = [*CPUS, "vmvx", "vulkan", "cuda", "rocm"]
ADD = """func.func @f(%a: tensor<64xf32>) -> tensor<64xf32> {
  %r = arith.addf %a, %a : tensor<64xf32>
  return %r : tensor<64xf32>
}"""


def offered(targets, own=(), goals=None):
    return tunables_for(Toolchain(COMPILER), targets, own, goals or get_args(Goal))


def flags_of(entries):
    return [flag for entry in entries for choice in entry.choices for flag in choice]


def hardware_flags(target, own):
    return flags_of(entry for entry in offered([target], own) if entry.needs == "hardware")


def preset_flags(name):
    (preset,) = PRESETS[name]
    return target_flags(preset.target_backend, preset.target_architecture, preset.target_abi)


def complaints(*arguments):
    done = subprocess.run([COMPILER, *arguments, "-o", os.devnull], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_the_compiler_takes_every_choice_without_a_word():
    choices = {choice for entry in offered(TARGETS) if entry.needs != "hardware"
               for choice in entry.choices}  # fmt: skip
    assert len(choices) > 25
    for choice in sorted(choices):
        arguments = [os.devnull, *preset_flags("vmvx"), "--compile-to=preprocessing", *choice]
        assert complaints(*arguments) == (0, ""), choice


@pytest.mark.parametrize("target", CPUS)
def test_llvm_knows_the_hardware_that_a_preset_is_raised_to(target):
    own = preset_flags(target)
    raised = hardware_flags(target, own)
    assert raised
    for flag in raised:
        assert complaints(write("add.mlir", ADD), *with_overrides(own, [flag])) == (0, ""), flag


def test_a_current_release_offers_every_entry():
    if Toolchain(COMPILER).lacks(["--iree-opt-experimental-early-data-tiling"]):
        pytest.skip("the compiler is older than some entries")
    assert [entry.purpose for entry in offered(TARGETS)] == [entry.purpose for entry in TUNABLES]


def test_unknown_flags_values_and_passes_are_left_out(monkeypatch):
    known = ("--iree-stream-partitioning-favor=debug",)
    unknown = (
        ("--iree-no-such-flag",),
        ("--iree-stream-partitioning-favor=luck",),
        ("--iree-preprocessing-pass-pipeline=builtin.module(no-such-pass)",),
    )
    entry = Tunable((*unknown, known), "Tests.", frozenset({"size"}), frozenset())
    monkeypatch.setattr(tunables, "TUNABLES", (entry, entry._replace(choices=unknown)))
    assert offered(["vmvx"]) == [entry._replace(choices=(known,))]


def test_no_unmarked_entry_changes_what_a_module_needs_or_its_precision():
    risky = r"target-(cpu|triple|abi|features)|-target=|demote|precision|static|execution|parameter"
    unmarked = flags_of(entry for entry in TUNABLES if entry.needs is None)
    assert [flag for flag in unmarked if re.search(risky, flag)] == []


@pytest.mark.parametrize("target", TARGETS)
def test_the_entries_for_a_target_share_no_flag(target):
    names = [name for e in offered([target]) for name in set(map(flag_name, flags_of([e])))]
    assert len(names) == len(set(names))


def test_entries_are_chosen_by_goal_and_target():
    symbols = "--iree-llvmcpu-debug-symbols=false"
    assert symbols in flags_of(offered(["arm32"], goals=["size"]))
    assert symbols not in flags_of(offered(["arm32"], goals=["latency"]))
    assert not [flag for flag in flags_of(offered(["vulkan", "vmvx"])) if "llvm" in flag]


@pytest.mark.parametrize("own", [["--iree-opt-data-tiling=false"], ["-iree-opt-data-tiling"]])
def test_an_entry_that_the_user_settled_is_left_out_whole(own):
    others = [entry for entry in offered(["x86_64"]) if "tiling" not in entry.choices[0][0]]
    assert offered(["x86_64"], own) == others != offered(["x86_64"])


@pytest.mark.parametrize("own", [[f"{CPU}=znver4"], [CPU, "x86-64-v2"], [f"{FEATURES}=host"]])
def test_a_chosen_cpu_is_left_alone(own):
    assert hardware_flags("x86_64", own) == []


@pytest.mark.parametrize(
    ("own", "raised"),
    [
        ("+m,+a", ["+m,+a,+v", "+m,+a,+v,+zvl256b"]),
        ("+m,+v", ["+m,+v,+zvl256b"]),
        ("+m,-v", []),
    ],
)
def test_features_are_added_to_the_users_own(own, raised):
    flags = hardware_flags("riscv64", [f"{CPU}=generic-rv64", f"{FEATURES}={own}"])
    assert flags == [f"{FEATURES}={features}" for features in raised]
