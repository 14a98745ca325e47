"""Suites, and real builds with CMake, ninja and iree-compile."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import collect_stats
from benchmark_defs.paths import CONFIG_FILENAME
from benchmark_defs.suite import NO_PRESET, PRESETS
from collect_stats.compile.cmake_project import generate as generate_project
from collect_stats.errors import FileError
from collect_stats.read.settings.suite import read_suite
from tests.support.commands import COMPILER, as_data, build, cli
from tests.support.compilers import EXPORT, linker, model, script, weighty_model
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
        machine = {"cortex-m4": "arm32", "android": "aarch64", "host": platform.machine()}.get(
            target, target
        )
        assert {kernel["target"] for kernel in entry["module"]["kernels"]} == {machine}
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


def generate(models, flags=(), target="vmvx", compiler=COMPILER):
    write("s.toml", f"models = {models}\ntargets = ['{target}']\nflags = {list(flags)}")
    cli("generate", "s.toml", "--out", "project", "--compiler", compiler)


def compiles():
    done = subprocess.run(["cmake", "--build", "build"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return "Compiling" in done.stdout


def test_changes_in_a_folder_that_a_flag_names_are_rebuilt():
    Path("subs [1]").mkdir()
    flags = ["--iree-hal-substitute-executable-sources-from=subs [1]"]
    generate([model().name], [*flags, "--iree-hal-executable-object-search-path=later"])
    build("project")
    old = write("old", "")
    os.utime(old, (1, 1))
    for change in (
        lambda: write("subs [1]/deep/note", "added"),
        lambda: write("subs [1]/deep/note", "edited"),
        lambda: Path("subs [1]/deep/note").unlink(),
        lambda: shutil.rmtree("subs [1]/deep"),
        lambda: old.rename("later"),
    ):
        change()
        assert [compiles(), compiles()] == [True, False]
    write("report.json", "")
    cli("collect", "build", "--strict")
    write("subs [1]/note", "added")
    assert "out of date" in cli("collect", "build", code=3).err


def test_each_module_has_its_own_side_outputs():
    write("weights.irpa", "mine")
    linker()
    flags = [EXPORT, "--iree-llvmcpu-embedded-linker-path=./mylld"]
    generate([weighty_model(f"net{n}.mlir", n).name for n in (1, 2)], flags, "x86_64")
    build("project")
    assert len({path.read_bytes() for path in Path("build").rglob("weights.irpa")}) == 2
    assert (Path("weights.irpa").read_text(), list(Path("build").rglob("*.mlir"))) == ("mine", [])


def test_rocm_flag_is_spelt_for_the_compiler_that_builds():
    older = script(Path("older").absolute(), "echo '  --iree-hip-target=<string>'")
    generate([model().name], target="rocm", compiler=older)
    configure = ["cmake", "-G", "Ninja", "-S", "project", "-B", "build"]
    subprocess.run(configure, check=True)
    assert "--iree-hip-target=gfx942" in Path("build/build.ninja").read_text()
    subprocess.run([*configure, f"-DIREE_COMPILE={os.path.relpath(COMPILER)}"], check=True)
    assert compiles()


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


@pytest.mark.parametrize("name", [CONFIG_FILENAME, "collect_stats.cmake", "models/mlp.mlir"])
@pytest.mark.parametrize("earlier", ["none", "listed", "unlisted"])
def test_users_file_in_a_project_is_not_replaced(name, earlier):
    def write_project(*targets):
        generate_project(read_suite("small", targets), "p", COMPILER, None)

    if earlier != "none":
        write_project("vmvx")
        if earlier == "unlisted":
            Path("p/.collect-stats-files").unlink()
        write_project("cuda")
    mine = write(f"p/{name}", '{"module_dir_paths": ["mine"]}')
    before = {path: path.read_bytes() for path in Path("p").rglob("*.*")}
    with pytest.raises(FileError, match=f"{mine}: is not ours"):
        write_project("vulkan")
    assert {path: path.read_bytes() for path in Path("p").rglob("*.*")} == before


def test_project_is_the_same_in_an_ascii_locale():
    models = f"[{{path = '{model('größe.mlir')}', name = 'modèle', flags = ['--x=é', '@f']}}]"
    write("s.toml", f"targets = ['vmvx']\nmodels = {models}"), write("f", "--y=ü")
    cli("generate", "s.toml", "--out", "usual")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    cli("generate", "s.toml", "--out", "ascii", env=ascii_only)
    for name in ("CMakeLists.txt", CONFIG_FILENAME):
        assert Path("ascii", name).read_bytes() == Path("usual", name).read_bytes()


def test_post_build_recipe_from_the_docs():
    [recipe] = re.findall(r"(?s)```cmake\n(.*?)```", (ROOT / "docs" / "collect.md").read_text())
    write("source/CMakeLists.txt", recipe)
    shutil.copy(SOURCES / "add.mlir", "source/model.mlir")
    build("source")
    [entry] = collect_stats.load_report("build/compile-stats.json").compilation_statistics
    assert (entry.name, entry.ir_stats.stream_dispatch_count) == ("model.vmfb", 1)
    assert entry.compilation_time_ms > 0
