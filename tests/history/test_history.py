"""The history: storing, trends and change points."""

import contextlib
import csv
import json
import os
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

import collect_stats
from collect_stats.analyse.history.change_points import find_steps
from collect_stats.history import series as building
from collect_stats.model.metrics import METRICS
from collect_stats.model.report import Problem
from tests.support.builders import entry, noisy_series, numbered_kernels, report
from tests.support.checks import assert_holds
from tests.support.commands import TOOL, as_data, cli
from tests.support.compilers import wait_until
from tests.support.data import DATA, E2E
from tests.support.files import save, write

DB = Path("collect-stats.db")


def add(*reports, flags=()):
    paths = [save(f"{index}.json", each) for index, each in enumerate(reports)]
    return cli("history", "add", *paths, *flags)


def points(*flags, metric="compilation_time_ms"):
    [series] = as_data("history", "show", "--metric", metric, *flags).json["series"]
    return [(point["commit"], *point["samples"]) for point in series["points"]]


def timed(commit, time, day=None):
    return report(entry("m", time=time), commit=commit, commit_time=day and f"2026-01-{day}")


def test_order_is_by_commit_time_else_by_adding():
    add(
        timed("late", 1, "09T00:00:00Z"),
        timed("x", 2),
        timed("y", 3),
        timed("early", 4, "09T01:00:00+02:00"),
    )
    assert points() == [("early", 4), ("late", 1), ("x", 2), ("y", 3)]
    assert points("--since", "late", "--until", "x") == [("late", 1), ("x", 2)]
    assert points("--last", 1) == [("y", 3)]


def test_same_report_changes_nothing_and_another_adds_samples():
    add(timed("a", 10))
    before = DB.read_bytes()
    assert "1 already there" in add(timed("a", 10)).err
    assert DB.read_bytes() == before
    add(timed("a", 30))
    assert points() == [("a", 10, 30)]
    frame = collect_stats.load_history(DB).set_index("metric")
    assert list(frame.loc["compilation_time_ms", ["commit", "value", "samples"]]) == ["a", 20, 2]


def test_branches_are_apart():
    add(timed("a", 1))
    add(timed("b", 2), flags=["--branch", "topic"])
    assert (points(), points("--branch", "topic")) == ([("a", 1)], [("b", 2)])
    assert "it has main, topic" in cli("history", "show", "--branch", "typo", code=3).err


def test_report_without_a_commit_needs_one_and_does_not_stop_the_others():
    nameless, named = save("n.json", timed(None, 1)), save("a.json", timed("a", 2))
    assert "--commit" in cli("history", "add", nameless, code=3).err
    assert not DB.exists()
    cli("history", "add", nameless, named, code=3)
    cli("history", "add", nameless, "--commit", "b")
    assert points() == [("a", 2), ("b", 1)]


def test_export_gives_back_ours_and_the_retired_collectors_whole():
    ours = cli("collect", E2E, "--commit", "abcdef12").json | {"from_a_later_release": [1.5]}
    retired = json.loads((E2E / "expected_report.json").read_text())
    cli("history", "add", write("ours.json", json.dumps(ours)), E2E / "expected_report.json")
    assert cli("history", "export", "abcd").json == ours
    assert cli("history", "export", retired["commit"]).json == retired
    assert "no commit 'ffff'" in cli("history", "export", "ffff", code=3).err


def test_eight_jobs_at_once_lose_nothing():
    paths = [
        save(f"{n}.json", report(entry(f"shard{n}", numbered_kernels(50)), commit="c"))
        for n in range(8)
    ]
    processes = [
        subprocess.Popen([*TOOL, "history", "add", path], stderr=subprocess.DEVNULL)
        for path in paths
    ]
    assert [process.wait() for process in processes] == [0] * 8
    assert sorted(cli("history", "export", "c").entries) == [f"shard{n}" for n in range(8)]
    assert len(cli("history", "export", "c", "--number", 8).entries) == 1


def test_killed_add_leaves_the_history_as_it_was():
    add(timed("a", 1))
    os.mkfifo("never.json")
    with subprocess.Popen(
        [*TOOL, "history", "add", save("b.json", timed("b", 2)), "never.json"]
    ) as process:
        wait_until(Path(f"{DB}-journal").exists)
        process.kill()
    assert points() == [("a", 1)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 2", "schema version 2"),
        ("PRAGMA application_id = 0", "not a collect-stats history"),
        (None, "not a collect-stats history"),
    ],
)
def test_newer_or_foreign_file_is_refused_untouched(statement, cause):
    add(timed("a", 1))
    if statement:
        with contextlib.closing(sqlite3.connect(DB)) as connection:
            connection.execute(statement)
    else:
        write(DB, "some text that is long enough to be taken for a header")
    before = DB.read_bytes()
    for command in (["add", save("b.json", timed("b", 2))], ["show"]):
        assert cause in cli("history", *command, code=3).err
    assert DB.read_bytes() == before


def test_version_1_files_open_whole():
    shutil.copy(DATA / "released" / "history-v1.db", DB)
    stored = json.loads((DATA / "released" / "report-v1.json").read_text())
    assert cli("history", "export", stored["commit"]).json == stored
    assert_holds(as_data("render", DATA / "released" / "report-v1.json").json, stored)
    add(timed("later", 1))
    [change] = as_data("history", "changes", "--metric", "file_bytes").json["changes"]
    assert (change["before"], change["after"], len(change["kernels"])) == (15146, 18874, 3)


def test_unchanged_detail_is_stored_once():
    def commits(numbers):
        return (report(entry("m", numbered_kernels(2000), time=n), commit=f"c{n}") for n in numbers)

    add(*commits([0]))
    first = DB.stat().st_size
    add(*commits(range(1, 21)))
    assert DB.stat().st_size - first < 20 * 1000 < first


def test_every_step_of_an_exact_metric_with_its_kernels_and_the_creep():
    sizes = [100, 100, 101, 101, 400, 400]
    add(
        *(
            report(entry("m", [("f_dispatch_0_a", size), ("f_dispatch_1_b", 50)]), commit=f"c{i}")
            for i, size in enumerate(sizes)
        )
    )
    result = as_data("history", "changes", "--metric", "file_bytes").json
    assert [(c["commit"], c["before"], c["after"]) for c in result["changes"]] == [
        ("c4", 6651, 6950),
        ("c2", 6650, 6651),
    ]
    assert [
        (k["new"], k["base_bytes"], k["new_bytes"]) for k in result["changes"][1]["kernels"]
    ] == [("f_dispatch_0_a", 100, 101)]
    assert [(c["before"], c["after"], c["steps"]) for c in result["creep"]] == [(6650, 6950, 2)]
    assert "+299 B f_dispatch_0_a" in cli("history", "changes").out
    assert "▁▁▁▁██" in cli("history", "show").out
    assert cli("history", "show", "--metric", "file_bytes", "--format", "csv").out.endswith(
        "c5,,main,m,file_bytes,6950,1\n"
    )


def test_step_in_noise_is_placed_with_hardly_a_false_alarm():
    chance = random.Random(0)
    times = [noisy_series(chance, 150, 90 if module == 7 else None) for module in range(20)]
    add(
        *(
            report(*(entry(f"m{m}", time=own[c]) for m, own in enumerate(times)), commit=str(c))
            for c in range(150)
        )
    )
    found, *false_alarms = as_data("history", "changes").json["changes"]
    assert (found["name"], abs(int(found["commit"]) - 90) <= 2) == ("m7", True)
    assert found["after"] / found["before"] == pytest.approx(1.25, abs=0.06)
    assert len(false_alarms) <= 1


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([500] * 30, []),
        ([0] * 30, []),
        ([500] * 9 + [1500] + [500] * 9, []),
        ([500] * 9 + [900] * 3, [9]),
        ([500, 900], []),
        ([500] * 200 + [900] * 3 + [500] * 200, [200, 203]),
        ([500] * 3 + [900] * 3 + [200] * 3, [3, 6]),
    ],
)
def test_plain_series(values, steps):
    assert find_steps(values) == steps


def test_slow_creep_of_a_noisy_metric_shows_in_the_total():
    noise = noisy_series(random.Random(1), 120)
    add(*(timed(f"c{i}", round(value * (1 + i / 240))) for i, value in enumerate(noise)))
    [creep] = as_data("history", "changes").json["creep"]
    assert 30 < creep["percent"] < 55


def test_show_keeps_the_modules_that_changed_most():
    sizes = {"still": (0, 0), "shrinks": (9000, 0), "grows": (0, 100)}
    for side in range(2):
        entries = (entry(name, const=own[side]) for name, own in sizes.items())
        add(report(*entries, commit=f"c{side}"))
    shown = ("history", "show", "--metric", "file_bytes", "--top")
    assert [each["name"] for each in as_data(*shown, 2).json["series"]] == ["shrinks", "grows"]
    assert len(as_data(*shown, 0).json["series"]) == 3
    assert "leaves out 1 series" in cli(*shown, 2).out


def test_a_new_compiler_is_named_and_a_commits_kernels_are_listed_once():
    def built(commit, compiler, size):
        module = entry("m", [("main_dispatch_0_add_4_f32", size)], cpu=[100])
        measurement = compiler and replace(module.measurement, compiler_version=compiler)
        return report(replace(module, measurement=measurement), commit=commit)

    add(built("a", "3.5 @ x", 100), built("b", None, 100), built("c", "3.10 @ y", 900))
    changes = as_data("history", "changes").json
    assert changes["compiler_changes"] == [
        {"commit": "c", "before": "3.5 @ x", "after": "3.10 @ y"}
    ]
    assert sum(bool(each["kernels"]) for each in changes["changes"]) == 2
    table = cli("history", "changes").out
    assert "At c the compiler changed from 3.5 to 3.10." in table
    assert table.count("+800 B main_dispatch_0_add_4_f32") == 1


def test_each_failure_is_listed_from_where_it_began_to_where_it_ended():
    m, n, log = entry("m"), entry("n"), Problem("build/.ninja_log", "is cut short")
    broken = Problem("m.mlir", "does not compile\nat line 3", "m")
    add(
        report(m, n, commit="c0"),
        report(problems=(broken,), commit="c1"),
        report(n, problems=(log,), commit="c2"),
        report(n, problems=(broken,), commit="c3"),
        report(m, n, commit="c4"),
        report(commit="c5"),
        report(n, problems=(broken,), commit="c6"),
    )

    def spans(*arguments):
        keys = ("name", "path", "first_commit", "last_commit", "fixed_commit")
        found = as_data("history", *arguments).json["failures"]
        return [tuple(each[key] for key in keys) for each in found]

    expected = [
        ("m", None, "c1", "c3", "c4"),
        (None, log.path, "c2", "c2", "c3"),
        (None, None, "c5", "c5", "c6"),
        ("m", None, "c6", "c6", None),
    ]
    assert spans("changes") == spans("show") == expected
    assert spans("changes", "--since", "c3", "--until", "c4") == expected[:1]
    assert spans("changes", "--match", "n") == expected[1:3]
    assert cli("history", "changes").out.startswith("0 changes, and 4 failures")
    assert "does not compile" in cli("history", "show", "--format", "html").out

    def rows(command, *columns):
        table = csv.DictReader(cli("history", command, "--format", "csv").out.splitlines())
        own = (row for row in table if (row["name"], row["metric"]) == ("m", "failure"))
        return [tuple(row[column] for column in columns) for row in own]

    assert rows("show", "commit", "value") == [("c1", ""), ("c3", ""), ("c6", "")]
    assert rows("changes", "commit", "fixed_commit") == [("c1", "c4"), ("c6", "")]
    add(report(m, commit="c6"))
    assert spans("changes") == expected[:3]


def test_a_change_has_its_kernels_in_every_format_that_lists_it():
    add(*(report(entry("m", [("k", 100 + i * i)]), commit=f"c{i}") for i in range(33)))
    cli("history", "changes", "--metric", "file_bytes", "-o", "all.json", "-o", "top.md")
    changes = json.loads(Path("all.json").read_text())["changes"]
    assert [len(each["kernels"]) for each in changes] == [1] * 32
    assert cli("history", "changes", "--metric", "file_bytes").out.count(" B k") == 30


def test_exact_metrics_are_read_from_no_field_that_holds_times():
    def read_without_times(metric):
        return metric.read(replace(entry("m"), **dict.fromkeys(building._TIMES, NotImplemented)))

    exact = [metric for metric in METRICS.values() if not metric.noisy]
    assert list(map(read_without_times, exact)) == [metric.read(entry("m")) for metric in exact]
