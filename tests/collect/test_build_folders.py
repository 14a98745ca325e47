"""Builds as people have them: made by Make, with a `builddir`, in parts, or with copied modules."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from collect_stats.ninja.folders import builddir_of
from tests.support.commands import COMPILER, as_data, build, cli
from tests.support.compilers import model
from tests.support.data import X86
from tests.support.files import log_of, write

COMPILE = f"""cmake_minimum_required(VERSION 3.20)
project(example NONE)
add_custom_command(OUTPUT net.vmfb
  COMMAND {COMPILER} ${{CMAKE_SOURCE_DIR}}/add.mlir -o net.vmfb --iree-hal-target-backends=vmvx
    --iree-scheduling-dump-statistics-format=json
    --iree-scheduling-dump-statistics-file=net.scheduling_stats.json
  DEPENDS add.mlir)
add_custom_target(net ALL DEPENDS net.vmfb)
"""
COPY = """add_custom_command(OUTPUT dist/net.vmfb
  COMMAND ${CMAKE_COMMAND} -E copy net.vmfb dist/net.vmfb DEPENDS net.vmfb)
add_custom_target(dist ALL DEPENDS dist/net.vmfb)
add_dependencies(dist net)
"""


def times(result):
    return {name: entry["compilation_time_ms"] for name, entry in result.entries.items()}


def cmake_project(text):
    write("src/CMakeLists.txt", text)
    model("src/add.mlir")


def make():
    subprocess.run(["cmake", "-G", "Unix Makefiles", "-S", "src", "-B", "build"], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)


def ninja_project(root, *outputs, head=""):
    write(f"{root}/source", X86.read_bytes())
    rule = "rule compile\n  command = sleep 0.05 && cp $in $out\n"
    edges = "".join(f"build {output}: compile source\n" for output in outputs)
    write(f"{root}/build.ninja", head + rule + edges)
    subprocess.run(["ninja", "-C", root], check=True)


def change_source(root):
    time.sleep(0.05)
    Path(root, "source").touch()


def test_makefiles_need_no_log_and_check_sees_their_statistics():
    cmake_project(COMPILE)
    make()
    result = cli("collect", "build", "--strict")
    assert result.err == "note: build: has no ninja log, so compilation_time_ms is null\n"
    assert (times(result), result.json["problems"]) == ({"net.vmfb": None}, [])
    assert result.entries["net.vmfb"]["ir_stats"] == {"stream_dispatch_count": 1}
    write("budgets.toml", "[[budget]]\nstream_dispatch_count = 1\n")
    checked = as_data("check", "build", "--budgets", "budgets.toml", "--strict")
    assert [(each["used"], each["status"]) for each in checked.json["results"]] == [(1, "ok")]


def test_a_named_log_that_is_missing_stays_an_error():
    write("build/a.vmfb", X86.read_bytes())
    result = cli("collect", "build", "--build-log", "absent", code=3)
    assert ([each["path"] for each in result.json["problems"]], list(result.entries)) == (
        ["absent"],
        ["a.vmfb"],
    )


@pytest.mark.parametrize(
    ("where", "arguments", "names"),
    [
        ("p", ["."], ["models/b.vmfb", "out/a.vmfb"]),
        ("p", ["out"], ["a.vmfb", "../models/b.vmfb"]),
        ("p/out", [], ["a.vmfb", "../models/b.vmfb"]),
        (".", ["--build-log", "p/out/.ninja_log"], ["a.vmfb", "../models/b.vmfb"]),
        (".", ["p/models"], ["b.vmfb"]),
        (".", [], ["p/models/b.vmfb", "p/out/a.vmfb"]),
    ],
)
def test_builddir_from_any_folder(where, arguments, names):
    ninja_project("p", "$builddir/a.vmfb", "models/b.vmfb", head="builddir = out\n")
    result = cli("collect", *arguments, cwd=where)
    assert (list(result.entries), result.err) == (names, "")
    assert min(times(result).values()) >= 50
    change_source("p")
    assert cli("collect", *arguments, cwd=where, code=3).err.count("out of date") == len(names)


def test_builddir_outranks_an_older_log_and_may_be_set_in_an_included_file():
    ninja_project("p", "a.vmfb")
    write("p/.ninja_log", "# ninja log v5\n0\t99000\t0\ta.vmfb\t1\n")
    write("p/settings.ninja", "top = ../logs\nbuilddir = $top/ninja\n")
    ninja_project("p", "a.vmfb", head="include settings.ninja\n")
    assert 50 <= times(cli("collect", "p", "--strict"))["a.vmfb"] < 99000
    (command,) = as_data("ninja-log", "p").json["commands"]
    assert command["duration_ms"] < 99000


@pytest.mark.parametrize("cut", [*range(0, 20, 3), 5000])
@pytest.mark.parametrize("line", ["builddir = logs", "include a.ninja", "include $name"])
def test_builddir_is_found_wherever_its_line_lies_in_a_long_manifest(line, cut):
    write("p/a.ninja", "include b.ninja")
    write("p/b.ninja", "builddir = logs")
    write("p/build.ninja", "name = b.ninja\n".ljust((1 << 18) - cut, "#") + f"\n{line}")
    assert builddir_of("p") == "p/logs"


def test_downloaded_builddir_without_its_manifest():
    ninja_project("p", "out/a.vmfb", head="builddir = out\n")
    shutil.copytree("p/out", "download/out")
    assert times(cli("collect", "download/out", "--strict"))["a.vmfb"] >= 50
    assert times(cli("collect", "download", "--strict"))["out/a.vmfb"] >= 50


def test_check_on_a_part_of_a_build_notices_a_stale_module():
    ninja_project("p", "models/a.vmfb", "other/b.vmfb")
    write("budgets.toml", '[[budget]]\nfile_bytes = "1 MiB"\n')
    cli("check", "p/models", "--budgets", "budgets.toml", "--strict")
    change_source("p")
    assert "out of date" in cli("check", "p/models", "--budgets", "budgets.toml", code=3).err


def test_a_log_above_that_names_other_files_is_not_used():
    ninja_project("p", "a.vmfb")
    write("p/made/a.vmfb", X86.read_bytes())
    assert times(cli("collect", "p/made", "--strict")) == {"a.vmfb": None}


def test_each_of_several_builds_in_one_folder_is_judged():
    ninja_project("all/one", "a.vmfb")
    ninja_project("all/two", "a.vmfb")
    assert min(times(cli("collect", "all", "--strict")).values()) >= 50
    change_source("all/one")
    os.remove("all/two/a.vmfb")
    problems = cli("collect", "all", code=3).json["problems"]
    assert {each["name"]: each["message"][:14] for each in problems} == {
        "one/a.vmfb": "is out of date",
        "two/a.vmfb": "is missing: it",
    }


@pytest.mark.parametrize("builder", [lambda: build("src"), make], ids=["ninja", "make"])
def test_a_module_that_cmake_copied_or_installed_counts_once(builder):
    cmake_project(COMPILE + COPY + "install(FILES ${CMAKE_BINARY_DIR}/net.vmfb DESTINATION lib)\n")
    builder()
    subprocess.run(["cmake", "--install", "build", "--prefix", "build/install"], check=True)
    result = cli("collect", "build", "--strict")
    assert list(result.entries) == ["net.vmfb"]
    for copy in ("dist", "install/lib"):
        assert f"note: {copy}/net.vmfb: is left out, as a copy of net.vmfb\n" in result.err
    write("build/install/lib/net.vmfb", X86.read_bytes())  # As from an earlier build.
    assert list(cli("collect", "build", "--strict").entries) == ["net.vmfb"]
    assert list(cli("collect", "build/install").entries) == ["lib/net.vmfb"]


def test_equal_modules_that_no_build_explains_both_count():
    for name in ("a", "b"):
        write(f"out/{name}.vmfb", X86.read_bytes())
    result = cli("collect", "out", "--strict")
    assert (len(result.entries), "has the bytes of" in result.err) == (2, True)


def test_a_slow_copy_is_known_by_its_rule():
    ninja_project("p", "z.vmfb", head="")
    with open("p/build.ninja", "a") as manifest:
        manifest.write("build a.vmfb: compile z.vmfb\n")
    subprocess.run(["ninja", "-C", "p"], check=True)
    assert "a.vmfb: is left out, as a copy of z.vmfb" in cli("collect", "p").err


@pytest.mark.parametrize(
    ("second", "changed_byte", "is_copy"),
    [
        ((900, 910, 0, "b.vmfb", "copy"), None, True),
        ((0, 900, 0, "b.vmfb", "compile"), None, True),
        ((0, 800, 0, "b.vmfb", "another compile"), None, False),
        ((900, 910, 0, "b.vmfb", "patch"), 10, False),
    ],
    ids=["quick", "same command", "compiled twice", "other bytes"],
)
def test_copies_by_the_log_alone(second, changed_byte, is_copy):
    content = bytearray(X86.read_bytes())
    os.utime(write("a.vmfb", bytes(content)), (1, 1))
    if changed_byte:
        content[changed_byte] ^= 1  # A zip member's time.
    write("b.vmfb", bytes(content))
    log_of((0, 900, 0, "a.vmfb", "compile"), second)
    assert ("b.vmfb: is left out, as a copy of a.vmfb" in cli("collect").err) == is_copy
