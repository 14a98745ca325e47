"""Records in reports, gates and the history, from real builds with CMake and Make."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from collect_stats.analyse.diff.compare import compare
from collect_stats.model.report import (
    CompilationInfo,
    Entry,
    Measurement,
    ModuleComponentSizes,
    RecordedPaths,
    Report,
)
from tests.support.commands import COMPILER, TOOL, as_data, cli, compile_module
from tests.support.compilers import model, script
from tests.support.data import X86
from tests.support.files import write
from tests.support.manual import blocks

VMVX = "--iree-hal-target-backends=vmvx"


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def recorded(folder, *flags):
    Path(folder).mkdir(exist_ok=True)
    cli("record", "--", COMPILER, model(), VMVX, *flags, "-o", f"{folder}/m.vmfb")
    return Path(folder, "m.vmfb.record.json")


def edit(path, **changes):
    write(path, json.dumps(json.loads(path.read_text()) | changes))


def assert_measured(entries, count):
    assert len(entries) == count
    for entry in entries.values():
        measurement = entry["measurement"]
        assert entry["compilation_time_ms"] >= measurement["wall_ms"][0] > 0
        assert measurement["peak_rss_bytes"][0] > 30e6
        assert measurement["compiler_version"]
        assert entry["ir_stats"]["stream_dispatch_count"] == 1


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_recipe(generator):
    write("source/CMakeLists.txt", blocks("record.md", "cmake")[0])
    model("source/model.mlir")
    run("cmake", "-G", generator, "-S", "source", "-B", "build")
    run("cmake", "--build", "build")
    assert_measured(cli("collect", "build").entries, 1)


def test_make_recipe_in_parallel_and_without_the_tool():
    write("Makefile", blocks("record.md", "make")[0])
    for name in "abc":
        model(f"{name}.mlir")
    run("make", "-j3")
    entries = cli("collect", "build").entries
    assert_measured(entries, 3)
    assert [e["measurement"]["recorded"]["input"] for e in entries.values()] == [
        f"{name}.mlir" for name in "abc"
    ]
    shutil.rmtree("build")
    run("make", "build/a.vmfb", env={"PATH": f"{Path(COMPILER).parent}:{os.defpath}"})
    assert os.listdir("build") == ["a.vmfb"]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_generated_project_records_and_outlives_the_tool(generator):
    write("s.toml", f"models = ['{model()}']\ntargets = ['vmvx']")
    cli("generate", "s.toml", "--out", "project", "--compiler", COMPILER)
    tool = script(Path("my tools/collect-stats").absolute(), f'exec {" ".join(TOOL)} "$@"')
    configure = ["cmake", "-G", generator, "-S", "project", "-B", "build"]
    run(*configure, f"-DCOLLECT_STATS={tool}")
    run("cmake", "--build", "build")
    assert_measured(cli("collect", "build").entries, 1)
    next(Path("build").rglob("scheduling_stats.json")).rename("statistics")
    assert_measured(cli("collect", "build", "--strict").entries, 1)
    Path("statistics").rename(
        next(Path("build").rglob("*.vmfb")).with_name("scheduling_stats.json")
    )
    tool.unlink()
    assert "Compiling" not in run("cmake", "--build", "build")
    write("add.mlir", "\n" + Path("add.mlir").read_text())
    assert "Compiling" in run("cmake", "--build", "build")
    result = cli("collect", "build")
    assert [entry["measurement"] for entry in result.entries.values()] == [None]
    assert "the module has changed since" in result.err
    assert "Building without" in run(*configure)
    run("cmake", "--build", "build")


def test_gates_and_history_work_on_cpu_time_and_memory():
    edit(recorded("old"), cpu_ms=1000, peak_rss_bytes=100 << 20, compiler_version="3.5.0 @ a")
    new = recorded("new", "--iree-opt-const-eval=false")
    edit(new, cpu_ms=2000, peak_rss_bytes=200 << 20, compiler_version="3.6.0 @ b")
    diff = as_data("diff", "old", "new", "--fail-on-regression", code=1).json
    metrics = diff["modules"][0]["metrics"]
    assert {metrics[key]["verdict"] for key in ("cpu_ms", "peak_rss_bytes")} == {"regressed"}
    assert diff["notes"][:2] == [
        "The compiler changed from 3.5.0 to 3.6.0, which may explain the differences.",
        "Flags only in new: --iree-opt-const-eval=false",
    ]
    write("b.toml", "[[budget]]\ncpu_ms = 1500")
    cli("check", "old", "--budgets", "b.toml")
    cli("check", "new/m.vmfb", "--budgets", "b.toml", code=1)
    for side in ("old", "new"):
        cli("collect", side, "--commit", side, "-o", "report.json")
        cli("history", "add", "report.json", "--db", "h.db")
    shown = cli("history", "show", "--db", "h.db", "--metric", "cpu_ms", "--format", "csv").out
    assert ",1000" in shown
    assert ",2000" in shown


def test_record_follows_the_content_of_its_module():
    recorded("build")
    shutil.copytree("build", "copy", copy_function=shutil.copyfile)
    assert as_data("module-sizes", "copy", "--strict").entries["m.vmfb"]["measurement"]
    model("sum.mlir")  # Its name is in the module, which stays as long as it was.
    before = os.stat("copy/m.vmfb")
    assert compile_module("sum.mlir", "copy/m.vmfb", VMVX).stat().st_size == before.st_size
    os.utime("copy/m.vmfb", ns=(before.st_atime_ns, before.st_mtime_ns))
    result = as_data("module-sizes", "copy")
    entry = result.entries["m.vmfb"]
    assert (entry["measurement"], entry["stream_stats"]) == (None, None)
    assert "m.vmfb.record.json: is not used" in result.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"record_version": 1, "modu', "is not a record"),
        ('{"record_version": 1}', "missing required field"),
        ('{"record_version": 2}', "has record_version 2"),
    ],
)
def test_damaged_record_loses_nothing_else(text, cause):
    shutil.copy(X86, "m.vmfb")
    write("m.vmfb.record.json", text)
    result = as_data("module-sizes", "m.vmfb", code=3)
    assert cause in result.json["problems"][0]["message"]
    assert result.entries["m.vmfb"]["module_component_sizes"]["file_bytes"] == X86.stat().st_size


def notes(*measurements):
    entry = Entry(CompilationInfo("m"), ModuleComponentSizes(3, 1, 1, 1))
    sides = [Report(compilation_statistics=(replace(entry, measurement=m),)) for m in measurements]
    return compare(*sides, {}).notes


def compile_of(text):
    directory, output, *flags = text.split()
    return Measurement(flags=tuple(flags), recorded=RecordedPaths(directory, "a.mlir", output))


@pytest.mark.parametrize(
    ("base", "new", "is_change"),
    [
        ("/w/b1/x m --f=/w/b1/x/d --g=/w/b1/l", "/w/b2/x m --f=/w/b2/x/d --g=/w/b2/l", False),
        ("/a/build m --spec=/a/src/s.mlir", "/b/c/build m --spec=/b/c/src/s.mlir", False),
        ("/w old/m --f=old/d --dump-to=old", "/w new/m --f=new/d --dump-to=new", False),
        ("/w/b m --p=a{path=/w/b/w}", "/w/b/in m --p=a{path=/w/b/in/w}", False),
        ("/w/b1 m --spec=/w/b1/a.mlir", "/w/b2 m --spec=/w/b2/b.mlir", True),
        ("/w/b1 m --spec=/v1/s.mlir", "/w/b2 m --spec=/v2/s.mlir", True),
        ("/w cuda/m --device=cuda", "/w vulkan/m --device=vulkan", True),
        ("/w m --a=1 --b=1", "/w m --b=1 --a=1", False),
        ("/w m --a=1 --a=2", "/w m --a=2 --a=1", True),
    ],
)
def test_flags_that_only_name_another_build_folder_are_no_change(base, new, is_change):
    assert any("Flags" in note for note in notes(compile_of(base), compile_of(new))) == is_change


def test_sides_that_were_measured_differently_are_pointed_out():
    built = compile_of("/w m")
    assert notes(built, built) == ()
    assert "measured by `run`" in notes(Measurement(), built)[0]
    assert "In base, there is no record of 1 module" in notes(None, built)[0]
