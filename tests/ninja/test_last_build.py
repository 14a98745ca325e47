"""`ninja-log --last-build`, on real builds by pip's ninja and by those that .ci/run installs."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.files import log_of, write

LOGS = DATA / "ninja"
OLDER_NINJAS = {
    path.parents[1].name.removeprefix(".venv-"): path
    for path in sorted(Path(__file__).parents[2].glob(".venv-ninja-*/bin/ninja"))
}
MANIFEST = """
rule make
  command = sleep $time && touch $out
build a.vmfb: make a.in
  time = 0.1
build b.vmfb: make b.in
  time = 0.05
build c.vmfb: make c.in
  time = 0.2
build app: make a.vmfb b.vmfb
  time = 0.05
build slow.vmfb: make
  time = 0.9
default app c.vmfb
"""
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(modules NONE)
set(names a b c)
set(times 0.1 0.2 0.3)
foreach(name time IN ZIP_LISTS names times)
  add_custom_command(OUTPUT ${name}.vmfb COMMAND sleep ${time} COMMAND touch ${name}.vmfb
                     DEPENDS ${CMAKE_SOURCE_DIR}/${name}.in)
endforeach()
add_custom_target(modules ALL DEPENDS a.vmfb b.vmfb c.vmfb)
"""
START = 1_800_000_000_000


def run(*argv):
    subprocess.run(argv, check=True, capture_output=True)


@pytest.fixture(params=["ninja", *OLDER_NINJAS])
def ninja(request):
    write("build.ninja", MANIFEST)
    edit("a.in", "b.in", "c.in")
    return OLDER_NINJAS.get(request.param) or shutil.which("ninja")


def edit(*names):
    time.sleep(0.3)
    for name in names:
        write(name, "")


def last_build(log="."):
    """The shortest output of each command, the summary, and the warnings."""
    result = as_data("ninja-log", log, "--last-build", "--all", "--summary")
    outputs = sorted(min(command["outputs"], key=len) for command in result.json["commands"])
    return outputs, result.json["summary"], result.err


def line(began, start, end, output, written=None):
    """Of a build that began so many ms after START. The output is written last, unless told."""
    return (
        start,
        end,
        (START + began + (end if written is None else written)) * 10**6 + 1,
        output,
        1,
    )


def test_each_incremental_build_is_told_apart(ninja):
    run(ninja, "-j3")
    assert last_build()[::2] == (["a.vmfb", "app", "b.vmfb", "c.vmfb"], "")
    edit("a.in", "c.in")
    run(ninja, "-j3")
    outputs, summary, warnings = last_build()
    assert (outputs, summary["sound"], warnings) == (["a.vmfb", "app", "c.vmfb"], True, "")
    assert 200 <= summary["wall_ms"] < summary["summed_ms"]
    edit("b.in")
    run(ninja)
    run(ninja)
    assert last_build()[::2] == (["app", "b.vmfb"], "")
    assert "--last-build gives them" in cli("ninja-log", ".", "--summary").err


def test_build_that_ends_later_than_the_one_just_before(ninja):
    run(ninja, "a.vmfb", "b.vmfb")
    time.sleep(0.2)
    run(ninja, "slow.vmfb")
    assert last_build()[0] == ["slow.vmfb"]
    assert not as_data("ninja-log", ".", "--summary").json["summary"]["sound"]


@pytest.mark.parametrize("tool", ["recompact", "restat"])
def test_rewritten_log_gives_the_right_build_or_says_so(ninja, tool):
    run(ninja, "-j3")
    edit("a.in")
    run(ninja)
    run(ninja, "-t", tool)
    outputs, _, warnings = last_build()
    assert (outputs, "rewritten" in warnings) == (["a.vmfb", "app"], True)
    edit("c.in")
    run(ninja)
    assert last_build()[0] == ["c.vmfb"]


def test_build_after_cmake_regenerates(ninja):
    write("CMakeLists.txt", PROJECT)
    run("cmake", "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}", "-B", "build")
    run(ninja, "-C", "build")
    edit("b.in")
    write("CMakeLists.txt", PROJECT + "\n")
    run(ninja, "-C", "build")
    assert "\tbuild.ninja\t" in Path("build/.ninja_log").read_text()
    outputs, summary, warnings = last_build("build")
    assert (outputs, summary["sound"], warnings) == (["b.vmfb"], True, "")

    edit()
    run("cmake", "build")
    assert last_build("build")[0] == ["b.vmfb"]


def test_every_form_shows_only_the_last_build():
    arguments = ("ninja-log", LOGS / "cmake-regenerate-v7.log", "--last-build")
    assert cli(*arguments).out.startswith("Last build: 1 module, 0.30 s in all\n")
    assert "0.31 s wall time" in cli(*arguments, "--summary").out
    assert len(cli(*arguments, "--format", "csv").out.splitlines()) == 2
    cli(*arguments, "--format", "trace", "-o", "trace.json", "-o", "page.html", "--strict")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(e["ts"], e["dur"]) for e in events[1:]] == [(0, 305_000), (305_000, 2000)]
    page = Path("page.html").read_text()
    assert ("Last build: 2 commands" in page, "iree_alpha" in page) == (True, False)


@pytest.mark.parametrize(
    ("name", "durations"),
    [
        ("incremental-v5", [24]),
        ("incremental-no-drop-v7", [411]),
        ("failed-edge-v7", [66]),
        ("recompact-v6", [76]),
        ("cmake-twins-v5", [204, 104, 31, 30, 1]),
        ("merge-markers-v5", [1772, 1397]),
        ("header-only-v7", []),
    ],
)
def test_stored_logs(name, durations):
    result = as_data("ninja-log", LOGS / f"{name}.log", "--last-build", "--all")
    assert [command["duration_ms"] for command in result.json["commands"]] == durations


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            [line(9000, 0, 90, "a"), (5, 50, 0, "b", 2), line(0, 0, 20, "c")],
            "missing for 1 command",
        ),
        ([line(0, 3000, 3900, "a"), line(0, 0, 90, "b")], "do not make up a whole build"),
        ([(0, 90, 0, "a", 1), (0, 50, 0, "b", 2), (0, 20, 0, "c", 3)], "has no mtimes"),
        ([(0, 0, 0, "a.vmfb", 1)], "has no timing"),
    ],
)
def test_what_cannot_be_told_is_refused_and_not_suggested(rows, cause):
    log_of(*rows, version=5)
    error = cli("ninja-log", ".", "--last-build", code=3).err
    assert ("cannot be told apart" in error, cause in error) == (True, True)
    result = cli("ninja-log", ".", "--summary")
    assert "left out" in result.err
    assert "--last-build" not in result.err + result.out


@pytest.mark.parametrize(
    ("version", "rows", "outputs", "warning"),
    [
        # Two commands that began together settle that the mtimes are starts.
        (7, [line(0, 0, 90, "a", 0), *(line(400, 0, n, f"b{n}", 0) for n in (500, 900))], 2, ""),
        (7, [line(0, 0, 90, "a", 0), line(400, 0, 900, "b", 0)], 1, "it is left out"),
        (7, [line(0, 0, 300, "a", 0), line(900, 0, 900, "b", 0)], 2, "it is counted in"),
        (7, [line(0, 0, n, f"a{n}") for n in (100, 500, 900)], 3, ""),
        (5, [line(0, 0, 50, "a"), line(0, 0, 90, "b"), line(200, 0, 900, "c")], 1, ""),
        # Ninja 1.11 gives an untouched output its input's mtime.
        (5, [line(0, 0, 50, "a", -9000), line(0, 0, 900, "b")], 1, "left out for its older mtime"),
        (5, [line(0, 0, 50, "a", -9000), line(0, 51, 900, "b")], 2, "a is counted in"),
        (5, [(0, 50, 0, "a", 1), line(0, 51, 900, "b")], 2, ""),
        (5, [(0, 50, 0, "a", 1), (0, 900, 0, "b", 2)], 2, "without mtimes"),
        (5, [line(0, 0, 50, "a"), (0, 9, 0, "b", 2), (0, 9, 0, "b", 2)], 1, ""),
        (5, [*[(0, 9, 0, "a", 1), (0, 9, 0, "/b/a", 1)] * 2, line(0, 0, 90, "b")], 2, "counted in"),
        (7, [line(0, 0, 500, "a", 0), line(0, 0, 900, "b", 100)], 2, "it is counted in"),
        (
            7,
            [
                line(0, 0, 300, "a"),
                line(0, 0, 300, "/b/a"),
                line(305, 0, 900, "b"),
                line(305, 0, 900, "/b/b"),
            ],
            1,
            "",
        ),
        (5, [line(900, 0, 50, "b"), line(0, 0, 70, "a"), line(0, 0, 90, "c")], 1, "has rewritten"),
        (5, [(0, 5, 0, "clean", 1), line(0, 6, 900, "b")], 1, ""),
        (7, [line(0, 0, 50, "a"), line(900, 0, 90, "build.ninja")], 1, "regeneration"),
    ],
)
def test_every_guess_comes_with_a_warning(version, rows, outputs, warning):
    found, _, warnings = last_build(log_of(*rows, version=version))
    assert len(found) == outputs
    assert warning in warnings if warning else not warnings
