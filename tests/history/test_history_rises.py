"""Rises that few commits precede or follow, and histories that are too short to judge."""

import csv
import io
import random

import pytest
from msgspec.structs import replace

import collect_stats as cs
from collect_stats.analyse.history.ends import usual_noise
from collect_stats.analyse.history.trends import noisy_steps
from collect_stats.model.execution import Execution
from tests.support.builders import entry, report, timed_history
from tests.support.commands import cli

DB = "collect-stats.db"


def found(**options):
    changes = cs.history_changes(DB, **options).changes
    return [(each.name, each.commit, each.confirmed) for each in changes]


def text(**options):
    return " ".join(cs.history_changes(DB, **options).to_text().split())


@pytest.mark.parametrize("modules", [1, 12])
def test_a_rise_at_the_third_of_five_commits_is_a_change(modules):
    cs.add_to_history(timed_history(5, 2, modules), DB)
    assert found() == [(f"m{modules - 1}", "c2", True)]
    assert cs.history_changes(DB).changes[0].percent == pytest.approx(40, abs=8)


def test_a_rise_is_listed_at_once_and_confirmed_by_its_third_commit():
    cs.add_to_history(timed_history(15, 12), DB)
    assert found(until="c11") == []
    assert found(until="c12") == found(until="c13") == [("m11", "c12", False)]
    assert found() == [("m11", "c12", True)]
    assert cs.history_changes(DB, until="c13").creep == ()
    shown = cli("history", "changes", "--until", "c12").out
    assert shown.startswith("1 change, not yet confirmed\n")
    assert "\nNot yet confirmed\n" in shown
    [row] = csv.DictReader(io.StringIO(cs.history_changes(DB, until="c12").to_text("csv")))
    assert (row["commit"], row["confirmed"].lower()) == ("c12", "false")


def test_a_rise_in_latency_is_found_too():
    times = [900, 910, 895, 905, 890, 900, 1260]
    entries = (replace(entry("m"), execution=Execution("ok", latency_us=us)) for us in times)
    cs.add_to_history([report(each, commit=f"c{i}") for i, each in enumerate(entries)], DB)
    [change] = cs.history_changes(DB).changes
    assert (change.metric, change.commit, change.confirmed) == ("latency_us", "c6", False)
    assert (change.before, change.after) == (900, 1260)


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([500] * 12 + [700], [12]),
        ([500] * 12 + [700] * 2, [12]),
        ([500] * 12 + [700, 500], []),
        ([500] * 12 + [300], []),
        ([500] * 12 + [520], []),
        ([500] * 5 + [1500] + [500] * 6 + [700], [12]),
        ([500] * 9 + [700] * 3 + [1000], [9, 12]),
        ([900] * 9 + [500] * 4 + [700], [9, 13]),
        ([500] * 2 + [700] * 40, [2]),
        ([500] + [700] * 40, [1]),
        ([1500] + [500] * 12, []),
        ([700] * 2 + [500] * 3, [2]),
        ([500, 510, 1000], [2]),
        ([500, 5000], [1]),
        ([400, 700, 350, 650, 450, 600, 380, 720], []),
        ([0, 0, 0, 0, 0], []),
    ],
)
def test_plain_series(values, steps):
    assert noisy_steps(values, usual_noise([values])) == steps


@pytest.mark.parametrize("noise", [0.01, 0.08, 0.25])
def test_noise_of_any_size_is_rarely_taken_for_a_rise(noise):
    chance = random.Random(1)
    for commits in (4, 5, 13):
        history = [
            [9000 * chance.lognormvariate(0, noise) for _ in range(commits)] for _ in range(200)
        ]
        usual = usual_noise(history)
        assert sum(bool(noisy_steps(values, usual)) for values in history) <= 2


def test_neither_kind_of_change_crowds_the_other_out_even_when_saved():
    def entries(i):
        return (entry(f"m{n}", const=9000 * i, time=1400 if i == 7 else 1000) for n in range(3))

    cs.add_to_history([report(*entries(i), commit=f"c{i}") for i in range(8)], DB)
    result = cs.history_changes(DB, top=1, metrics=["file_bytes", "compilation_time_ms"])
    assert list(result.to_frame("changes")["confirmed"]) == [False, True]
    assert result.to_text().startswith("24 changes, 3 not yet confirmed")
    result.save("saved.json")
    assert cs.load_result("saved.json").to_text() == result.to_text()


def test_it_says_what_is_too_short_to_judge():
    cs.add_to_history(timed_history(6, None, 2), DB)
    assert "too short" not in text()
    assert "too short" not in text(last=3, metrics="file_bytes")
    assert text(last=5).startswith("0 changes in a history too short to judge")
    assert "too short to judge compile time. " in text(last=5)
    assert "nothing to compare" in text(last=1, metrics="file_bytes")

    cs.add_to_history(report(entry("new", time=5), commit="c6"), DB)
    assert "too short to judge compile time of new. " in text()
    cs.history_changes(DB).save("saved.json")
    assert "compile time of new" in cs.load_result("saved.json").to_text()


@pytest.mark.parametrize(
    ("form", "label"),
    [
        ("nightly-release-candidate-2026-03-{:02}-linux-x86_64", "\u20262026-03-02\u2026"),
        ("{:040x}", "\u20260000000002"),
    ],
)
def test_a_long_commit_keeps_what_sets_it_apart(form, label):
    cs.add_to_history(timed_history(5, 2, 1, form), DB)
    assert f"% {label} compile time" in text()
