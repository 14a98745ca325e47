"""Ninja logs, and the timeline of a build."""

import io
import itertools
import json
import re
import subprocess
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from collect_stats import match_module_cmake_target, parse_compilation_time_from_ninja_log
from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.files import log_of, write

LOGS = DATA / "ninja"
TARGET = "e2e_test_artifacts/iree_a/module.vmfb"


def durations(result):
    return {out: c["duration_ms"] for c in result.json["commands"] for out in c["outputs"]}


@pytest.mark.parametrize(
    "expected", json.loads((LOGS / "expected.json").read_text()), ids=lambda row: row["file"]
)
def test_logs_match_the_reference(expected):
    result = as_data("ninja-log", LOGS / expected["file"], "--all")
    assert durations(result) == expected["durations_ms"]
    assert len(result.json["commands"]) == expected["edges"]
    assert result.json["log_version"] == expected["version"]


def test_modules_come_slowest_first_and_top_cuts():
    path = LOGS / "cmake-regenerate-v7.log"
    commands = as_data("ninja-log", path).json["commands"]
    assert [(c["target"].split("/")[1], c["duration_ms"]) for c in commands] == [
        ("iree_gamma", 305),
        ("iree_alpha", 204),
        ("iree_beta", 104),
    ]
    assert (
        as_data("ninja-log", "-", "--top", 1, input=path.read_bytes()).json["commands"]
        == commands[:1]
    )
    assert re.search(r"0.31 s .* \[2 more\]", cli("ninja-log", path, "--top", 1).out)


def test_log_without_modules_points_to_all():
    assert "--all" in cli("ninja-log", LOGS / "commands-v4.log").err


@pytest.mark.parametrize("command", ["ninja-log", "collect"])
def test_unusable_lines_give_one_warning(command):
    write("m.vmfb", (DATA / "pairs" / "layers" / "base.vmfb").read_bytes())
    glued = "5\t9\t0\tcut0\t51\t0\tm.vmfb\tff"
    log_of((0, 7, 0, "m.vmfb", "a"), "", glued, (9, 2, 0, "m.vmfb", "b"), "<<<<<<< HEAD")
    result = as_data(command, ".")
    assert result.err.endswith("skipped 3 unusable lines, the first at line 4\n")
    assert re.search(r'"(duration|compilation_time)_ms": 7\b', result.out)


def test_newer_version_is_tried_and_other_files_are_refused():
    result = as_data("ninja-log", log_of((1, 5, 0, "a.vmfb", "a", "more"), version=9))
    assert (durations(result), "v9 is newer" in result.err) == ({"a.vmfb": 4}, True)
    assert "v3" in cli("ninja-log", log_of(version=3), code=3).err
    assert "is not a ninja log" in cli("ninja-log", write("x", "rule cc\n"), code=3).err
    assert "is empty" in cli("ninja-log", write("x", ""), code=3).err


def test_last_line_cut_in_its_hash_is_still_one_command():
    write("log", "# ninja log v7\n1\t5\t0\ta.vmfb\tabcdef\n1\t5\t0\t/b/a.vmfb\tabc")
    assert [c["outputs"] for c in as_data("ninja-log", "log").json["commands"]] == [
        ["a.vmfb", "/b/a.vmfb"]
    ]


def test_module_built_again_after_a_move_is_counted_once():
    old, new = (
        [(0, 9, 0, p, "a") for p in ("a.vmfb", "/old/a.vmfb")],
        [(0, 4, 0, p, "b") for p in ("a.vmfb", "/new/a.vmfb")],
    )
    assert durations(as_data("ninja-log", log_of(*old, *new))) == {"a.vmfb": 4, "/new/a.vmfb": 4}


def test_zero_is_a_time_but_samurais_zeros_are_not():
    log = log_of((0, 0, 0, "stamp", "a"), (3, 3, 0, "a.vmfb", "b"), (0, 0, 0, "b.vmfb", "c"))
    assert durations(as_data("ninja-log", log, "--all")) == {
        "stamp": 0,
        "a.vmfb": 0,
        "b.vmfb": None,
    }


def test_retired_functions():
    assert match_module_cmake_target(PurePosixPath("/b") / TARGET) == TARGET
    assert match_module_cmake_target(PureWindowsPath("C:/my build") / TARGET) == TARGET
    for other in (
        "iree_a/module.vmfb",
        "e2e_test_artifacts/a/module.vmfb",
        f"x{TARGET}",
        f"{TARGET}.d",
    ):
        assert match_module_cmake_target(PurePosixPath(other)) is None
    log = f"# ninja log v5\n0\t9\tx\t{TARGET}\ty\n2\t5\tx\t/b/{TARGET}\ty\n0\t1\tx\tz.vmfb\ty"
    assert parse_compilation_time_from_ninja_log(io.StringIO(log)) == {TARGET: 3}


def test_summary_of_one_build():
    log = log_of((0, 100, 0, "a.o", "a"), (0, 300, 0, "m.vmfb", "b"), (400, 500, 0, "app", "c"))
    summary = as_data("ninja-log", log, "--summary").json["summary"]
    assert (summary["wall_ms"], summary["summed_ms"], summary["parallelism"]) == (500, 500, 1.0)
    assert [(s["name"], s["weighted_ms"]) for s in summary["slices"]] == [
        ("m.vmfb", 250),
        ("app", 100),
        ("a.o", 50),
    ]
    assert summary["modules"] == {"commands": 1, "summed_ms": 300, "weighted_ms": 250}
    assert summary["other"] == {"commands": 2, "summed_ms": 200, "weighted_ms": 150}


@pytest.mark.parametrize("path", sorted(LOGS.glob("*.log")), ids=lambda path: path.stem)
def test_parallelism_is_given_only_for_one_build(path):
    unsound = (
        "incremental",
        "recompact",
        "restat",
        "failed",
        "samurai",
        "cmake-regen",
        "commands",
        "merge",
        "header",
    )
    result = as_data("ninja-log", path, "--summary")
    summary = result.json["summary"]
    assert summary["sound"] != path.name.startswith(unsound)
    figures = [summary["wall_ms"], summary["parallelism"], summary["modules"]["weighted_ms"]]
    assert {figure is None for figure in figures} == {not summary["sound"]}
    assert ("parallelism are left out" in result.err) != summary["sound"]


def test_real_second_build_is_noticed_by_its_mtimes_alone():
    write(
        "build.ninja",
        "rule r\n  command = sleep $time && touch $out\n"
        + "build a: r\n  time = 0\nbuild b: r\n  time = 0.3\n",
    )
    subprocess.run(["ninja", "a"], check=True, capture_output=True)
    assert as_data("ninja-log", ".", "--summary").json["summary"]["sound"]
    subprocess.run("sleep 2 && ninja b", shell=True, check=True, capture_output=True)
    summary = as_data("ninja-log", ".", "--summary").json["summary"]
    assert not summary["sound"]
    assert summary["summed_ms"] >= 300


def test_trace_has_a_slice_for_each_command_on_lanes_that_do_not_overlap():
    cli("ninja-log", DATA / "e2e", "--format", "trace", "-o", "trace.json")
    with open("trace.json") as file:
        slices = [event for event in json.load(file)["traceEvents"] if event["ph"] == "X"]
    assert (len(slices), {event["tid"] for event in slices}) == (10, {1, 2})
    for a, b in itertools.pairwise(sorted(slices, key=lambda event: (event["tid"], event["ts"]))):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"]

    events = cli("ninja-log", LOGS / "incremental-v5.log", "--format", "trace").json["traceEvents"]
    assert "not a timeline" in events[0]["args"]["name"]
    assert {event["tid"] for event in events[1:]} == {1}


def test_long_log_is_read_and_written_in_pieces_without_a_seam():
    def path(n):
        return f"folder/{'x' * 100}/{n}.o"

    rows = [(n, 2 * n, 0, path(n), f"{n:x}") for n in range(5000)]
    twins = [(n, 2 * n, 0, f"/b/{path(n)}", f"{n:x}") for n in (7, 4000)]
    log_of(*rows[:4500], "damaged", *rows[4500:], *twins, (0, 9999, 0, path(1), "f"))
    result = as_data("ninja-log", ".", "--all")
    commands = result.json["commands"]
    assert result.out == json.dumps(result.json, indent=2) + "\n"
    assert result.err.endswith("the first at line 4502\n")
    assert [c["duration_ms"] for c in commands] == [9999, *range(4999, 1, -1), 0]
    assert [c["start_ms"] for c in commands if len(c["outputs"]) == 2] == [4000, 7]
    assert len(cli("ninja-log", ".", "--all", "--format", "csv").out.splitlines()) == 5001


@pytest.mark.parametrize(
    ("name", "cell"),
    [("a b", "a b"), ("a,b", '"a,b"'), ('a"b', '"a""b"'), (" =a", "' =a"), ("a\x1b", "a\\x1b")],
)
def test_one_odd_name_among_plain_ones_stays_text_in_csv(name, cell):
    log_of((0, 9, 0, "plain", "a"), (0, 5, 0, name, "b"))
    lines = cli("ninja-log", ".", "--all", "--format", "csv").out.splitlines()
    assert lines[1:] == ["plain,,0,9,9,plain", f"{cell},,0,5,5,{cell}"]
