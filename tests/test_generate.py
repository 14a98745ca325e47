"""Suites, and real builds with CMake, ninja and iree-compile."""

import re
import shutil
from pathlib import Path

import pytest

import collect_stats
from benchmark_defs.suite import NO_PRESET, PRESETS
from tests.support.commands import COMPILER, as_data, build, cli
from tests.support.data import ROOT, SOURCES
from tests.support.files import write


def test_built_in_suite_gives_a_complete_report():
    cli("generate", "--out", "project")
    build("project")
    result = cli("collect", "build", "--strict")
    targets = [[*entry["module"]["dispatch_bytes_by_target"]] for entry in result.entries.values()]
    assert targets == [["x86_64"], ["riscv64"], ["vulkan"], ["cuda"]] * 3
    for entry in result.entries.values():
        assert entry["compilation_time_ms"] > 0
        assert entry["module_component_sizes"]["const_component_bytes"] > 16_000
        assert entry["ir_stats"]["stream_dispatch_count"] >= len(entry["module"]["kernels"]) > 1


def test_every_preset_builds_to_the_sizes_that_run_gives():
    targets = [name for name in PRESETS if name != NO_PRESET]
    write("my suite/größe $x.mlir", (SOURCES / "add.mlir").read_bytes())
    write("my suite/lean.flags", "--iree-vm-bytecode-module-strip-source-map=true")
    write(
        "my suite/s.toml",
        f"targets = {targets}\nflags = ['@lean.flags']\n"
        "tags = ['nightly']\nmodels = ['größe $x.mlir']",
    )
    cli("generate", "my suite/s.toml", "--out", "my project", "--compiler", COMPILER)
    build("my project", "my build")
    built, ran = cli("collect", "my build").entries, as_data("run", "my suite/s.toml").entries
    assert list(built) == list(ran)
    for target, (name, entry) in zip(targets, built.items(), strict=True):
        assert list(entry["module"]["dispatch_bytes_by_target"]) == [target]
        assert entry["compilation_info"]["compile_tags"] == [target, "nightly"]
        assert "debug database" not in str(entry["module"]["tree"])
        for key in ("compilation_info", "module_component_sizes", "stream_stats"):
            assert entry[key] == ran[name][key]


def test_variants_of_a_target_and_edited_models_are_rebuilt():
    shutil.copy(SOURCES / "add.mlir", "net.mlir")
    write(
        "s.toml",
        """targets = [
            "x86_64",
            {name = "lean", preset = "x86_64", flags = ["--iree-llvmcpu-debug-symbols=false"]},
        ]
        models = [{path = "net.mlir", name = "adder", tags = ["small"]}]""",
    )
    cli("generate", "s.toml", "--out", "project", "--compiler", COMPILER)
    build("project")
    shutil.copy(SOURCES / "three.mlir", "net.mlir")
    build("project")
    entries = collect_stats.collect_build("build").compilation_statistics
    assert [[kernel.exact for kernel in entry.kernels] for entry in entries] == [
        [True] * 3,
        [False] * 3,
    ]


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        ("models = ['a.mlir']\ntargets = ['x86']", "unknown target 'x86'"),
        ("models = ['a.mlir']\ntarget = ['vmvx']", "unknown field `target`"),
        ("models = ['a.mlir', 'b/a.mlir']\ntargets = ['vmvx']", "would share a module folder"),
        ("models = ['gone.mlir']\ntargets = ['vmvx']", "gone.mlir: cannot be read"),
        ("models = ['a.mlir']", "has no targets"),
        ("targets = ['vmvx']", "lists no models"),
        ('models = ["C:\\models"]', "single quotes"),
    ],
)
def test_bad_suite_writes_nothing(suite, cause):
    assert cause in cli("generate", write("s.toml", suite), "--out", "project", code=3).err
    assert not Path("project").exists()


def test_someone_elses_project_is_not_replaced():
    write("CMakeLists.txt", "project(mine)")
    assert "not ours" in cli("generate", "--out", ".", code=3).err
    assert Path("CMakeLists.txt").read_text() == "project(mine)"


def test_post_build_recipe_from_the_docs():
    [recipe] = re.findall(r"(?s)```cmake\n(.*?)```", (ROOT / "docs" / "collect.md").read_text())
    write("source/CMakeLists.txt", recipe)
    shutil.copy(SOURCES / "add.mlir", "source/model.mlir")
    build("source")
    [entry] = collect_stats.load_report("build/compile-stats.json").compilation_statistics
    assert (entry.name, entry.ir_stats.stream_dispatch_count) == ("model.vmfb", 1)
    assert entry.compilation_time_ms > 0
