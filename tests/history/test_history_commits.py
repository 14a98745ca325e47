"""Commits from real repositories: their names, their order, and which of their reports holds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

import collect_stats
from collect_stats.analyse.diff.notes import lineage_notes
from collect_stats.history.commits import full_names, in_order
from collect_stats.model.commit import Commit
from collect_stats.model.report import Measurement, Problem
from collect_stats.read import commit as reading
from collect_stats.read.commit import find_commit
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.data import DATA, E2E
from tests.support.files import save

TIME = "2026-04-01T00:00:00Z"


def git(*words):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    env = os.environ | {"GIT_COMMITTER_DATE": TIME}
    return subprocess.check_output(["git", *who, *words], env=env, text=True).strip()


def commit(message):
    git("commit", "-q", "--allow-empty", "-m", message)
    return git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def _no_default_branch_from_ci(monkeypatch):
    for name in ("CI_DEFAULT_BRANCH", "GITHUB_EVENT_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def line():
    """Five commits in one second, as a rebase leaves them."""
    git("init", "-q", "-b", "main")
    return [commit(f"étape {number}\n\nparent {'f' * 40}") for number in range(5)]


def at(revision, *entries, folder="."):
    found = find_commit(revision, folder)
    return report(*entries, commit=found.id, commit_time=found.time, ancestry=found.ancestry)


def add(*reports, flags=()):
    paths = [save(f"{index}.json", each) for index, each in enumerate(reports)]
    return cli("history", "add", *paths, *flags).err


def points(metric, *flags):
    found = as_data("history", "show", "--metric", metric, *flags).json["series"]
    return [(p["commit"], p["value"], p["samples"]) for each in found for p in each["points"]]


def test_collect_resolves_a_name_and_records_the_ancestry(line, monkeypatch):
    shutil.copytree(E2E, "build")
    git("tag", "-a", "-m", "x", "v1", line[1])
    for name in (line[1][:7], "main~3", "v1"):
        found = collect_stats.collect_build("build", commit=name, detail=False)
        assert (found.commit, found.commit_time) == (line[1], TIME)
        assert found.ancestry == {line[1]: (line[0],), line[0]: ()}
    for label in ("nightly", "HEAD~9", "v1..main", "--all", "HEAD^{tree}", "abcdef12"):
        assert find_commit(label) == Commit(label, None)
    monkeypatch.setattr(reading, "ANCESTRY_COMMITS", 2)
    assert list(find_commit(None).ancestry) == [line[4], line[3]]


@pytest.mark.parametrize("recorded", [True, False])
def test_ancestry_orders_commits_of_one_second_across_unmeasured_ones(line, recorded):
    reports = [at(line[i], entry("m", const=size)) for i, size in ((4, 1000), (0, 0), (2, 0))]
    assert "warning" not in add(*(r if recorded else replace(r, ancestry=None) for r in reports))
    shutil.rmtree(".git")
    [change] = as_data("history", "changes", "--metric", "file_bytes", "--strict").json["changes"]
    assert (change["commit"], change["previous_commit"]) == (line[4], line[2])
    assert change["after"] - change["before"] == 1000


def test_a_tie_without_ancestry_is_a_warning():
    assert "b and a" in add(*(report(entry("m"), commit=c, commit_time=TIME) for c in "ba"))
    assert "b and a" in cli("history", "changes", "--strict", code=3).err


def test_ancestry_outranks_a_wrong_clock_and_a_cycle_loses_nothing():
    commits = [Commit("child", "2020"), Commit("parent", "2026")]
    assert in_order(commits, {"child": ["parent"]}) == (commits[::-1], [])
    assert in_order(commits, {"child": ["parent"], "parent": ["child"]}).commits == commits


def notes(base, new):
    return " ".join(lineage_notes(base, new))


def test_diff_counts_the_commits_between_as_git_does(line):
    git("checkout", "-q", "-b", "topic", line[1])
    topic = [commit("a"), commit("b")]
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "-m", "merge", "topic")
    assert notes(at(line[4]), at("HEAD")) == notes(at("HEAD"), at("HEAD")) == ""
    assert "is 2 commits behind" in notes(at(line[2]), at("HEAD"))
    assert "swapped" in notes(at("HEAD"), at(line[2]))
    assert "not the new commit's parent" in notes(at(line[4]), at(topic[1]))
    assert notes(report(commit="nightly"), at("HEAD")) == ""
    commit("after")
    expected = f"is {git('rev-list', '--count', f'{line[3]}..HEAD^')} commits behind"
    sides = (save("a.json", at(line[3], entry("m"))), save("b.json", at("HEAD", entry("m"))))
    assert expected in as_data("diff", *sides).json["notes"][0]
    git("clone", "-q", "--depth=3", Path.cwd().as_uri(), "shallow")
    assert "at least 2 commits" in notes(report(commit=line[3][:8]), at("HEAD", folder="shallow"))


def test_a_clone_of_one_commit_knows_its_parent(line):
    git("clone", "-q", "--depth=1", Path.cwd().as_uri(), "shallow")
    new = at("HEAD", folder="shallow")
    assert new.ancestry == {line[4]: (line[3],)}
    assert notes(at(line[3]), new) == ""
    assert "unknown number" in notes(at(line[1]), new)


def test_history_takes_any_name_that_git_knows(line):
    for name, time in (("HEAD~1", 1), ("main", 2), (line[4][:7], 4), ("nightly", 5)):
        add(report(entry("m", time=time)), flags=["--commit", name])
    expected = [(line[3], 1, [1]), (line[4], 3, [2, 4]), ("nightly", 5, [5])]
    assert points("compilation_time_ms") == expected
    assert points("compilation_time_ms", "--since", "main~1", "--until", "HEAD") == expected[:2]
    assert cli("history", "export", "HEAD^").json["commit"] == line[3]
    assert f"git says is {line[0]}" in cli("history", "export", "main~4", code=3).err


def test_a_short_hash_and_its_full_one_are_one_commit():
    full = "4f2a9c1" + "0" * 33
    add(*(report(entry("m", time=t), commit=c) for t, c in ((1, full[:7]), (3, full))))
    assert points("compilation_time_ms") == [(full, 2, [1, 3])]
    assert cli("history", "export", full[:7], "--number", 2).json["commit"] == full
    apart = {"c1", "c10", "2026010", "20260101", "4f2a", full, "4f2a" + "1" * 36}
    assert full_names(apart, {}) == {name: name for name in apart}


def test_right_wrong_right_leaves_the_right_values():
    right = report(entry("m", time=10), commit="b")
    wrong = report(entry("m", const=900, time=90, dispatches=7), commit="b")
    add(replace(right, commit="a"), right)
    assert "replaces what another report" in add(wrong)
    assert "now the latest again" in add(right)
    assert points("file_bytes")[1] == ("b", 6500, [6500])
    assert points("compilation_time_ms")[1] == ("b", 10, [10])
    assert points("stream_dispatch_count") == []
    assert as_data("history", "changes").json["changes"] == []
    assert cli("history", "export", "b").json == json.loads(Path("0.json").read_text())
    assert cli("history", "export", "b", "--number", 2).entries["m"]["compilation_time_ms"] == 90
    add(wrong)
    assert points("file_bytes")[1][1] == 7400


def test_samples_from_the_cache_count_once():
    samples = [Measurement(cached=cached, cpu_ms=(5, 7)) for cached in (False, True)]
    add(*(report(replace(entry("m"), measurement=each), commit="a") for each in samples))
    assert points("cpu_ms") == [("a", 6, [5, 7])]


def test_a_later_failure_ends_a_modules_values_until_it_builds_again():
    good = report(entry("m"), entry("n"), commit="a")
    add(good, report(entry("shard"), commit="a"))
    problems = (Problem("m.vmfb", "is empty", "m"), Problem("build", "has no log"))
    assert "2 problems: m: is empty" in add(report(entry("n"), commit="a", problems=problems))
    shown = as_data("history", "show", "--match", "m")
    assert (shown.json["series"], "1 module failed" in shown.err) == ([], True)
    exported = cli("history", "export", "a")
    assert (sorted(exported.entries), len(exported.json["problems"])) == (["n", "shard"], 2)
    add(good)
    exported = cli("history", "export", "a", "--strict")
    assert (sorted(exported.entries), exported.json["problems"]) == (["m", "n", "shard"], [])


@pytest.mark.parametrize("is_bound", [True, False])
def test_a_change_in_a_lower_bound_is_a_warning(is_bound):
    for name, size in (("a", 4096), ("b", 0)):
        stats = {"transient_memory_size": size}
        own = replace(entry("m"), stream_stats=stats, lower_bounds=stats if is_bound else {})
        add(report(own, commit=name))
    assert ("transient_memory_size of m" in cli("history", "changes").err) == is_bound


def test_reading_a_released_history_writes_nothing():
    released = DATA / "released" / "history-v1.db"
    db = Path(shutil.copy(released, "collect-stats.db"))
    db.chmod(0o444)
    assert [commit for commit, _, _ in points("file_bytes")] == ["base-commit", "new-commit"]
    assert db.read_bytes() == released.read_bytes()


def commits_on(*flags):
    return [commit for commit, _, _ in points("file_bytes", *flags)]


@pytest.mark.parametrize("flags", [[], ["--commit", "HEAD"], ["--commit", "label"]])
def test_uncommitted_edits_stand_for_no_commit(line, flags):
    add(at("HEAD", entry("m")))
    before = Path("collect-stats.db").read_bytes()
    edited = save("edited.json", replace(at("HEAD", entry("m", const=9)), uncommitted=True))
    assert "uncommitted edits" in cli("history", "add", edited, *flags, code=3).err
    assert Path("collect-stats.db").read_bytes() == before


def test_a_report_goes_under_its_own_branch_unless_told_otherwise():
    add(report(entry("m"), commit="a", branch="master"))
    assert "warning" not in add(report(entry("m"), commit="b", branch="topic"))
    add(report(entry("m"), commit="c", branch="topic"), flags=["--branch", "master"])
    add(report(entry("m"), commit="d"))
    assert (commits_on(), commits_on("--branch", "topic")) == (["a", "c", "d"], ["b"])
    assert "for --branch: topic" in cli("history", "show").out
    assert "starts the branch next" in add(report(entry("m"), commit="e", branch="next"))


def test_git_tells_the_branch_of_a_report_that_names_none(line):
    git("checkout", "-q", "-b", "feature/merged", line[1])
    merged = commit("merged")
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "-m", "merge", "feature/merged")
    git("checkout", "-q", "-b", "topic")
    topic = commit("topic")
    add(*(at(each, entry("m")) for each in (line[0], line[4], merged, topic)))
    assert commits_on() == [line[0], line[4]]
    assert commits_on("--branch", "feature/merged") == [merged]
    assert commits_on("--branch", "topic") == [topic]
    assert ", on main" in add(report(entry("m"), branch="topic"), flags=["--commit", line[2]])
    git("checkout", "-q", "--detach")
    loose = save("loose.json", at(commit("loose"), entry("m")))
    assert "give one with --branch" in cli("history", "add", loose, code=3).err


@pytest.mark.parametrize("told_by", ["its name", "git", "the remote", "GitLab", "GitHub"])
def test_a_trunk_of_another_name_goes_on_in_a_released_history(told_by, monkeypatch):
    shutil.copy(DATA / "released" / "history-v1.db", "collect-stats.db")
    trunk = "master" if told_by in ("its name", "git") else "develop"
    if told_by in ("git", "the remote"):
        git("init", "-q", "-b", trunk)
        commit("first")
    if told_by == "the remote":
        git("update-ref", "refs/remotes/origin/develop", "HEAD")
        git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    if told_by == "GitLab":
        monkeypatch.setenv("CI_DEFAULT_BRANCH", trunk)
    if told_by == "GitHub":
        Path("event").write_text(json.dumps({"repository": {"default_branch": trunk}}))
        monkeypatch.setenv("GITHUB_EVENT_PATH", "event")
    branches = {"a": trunk, "b": "topic", "c": trunk}
    add(*(report(entry("m"), commit=name, branch=own) for name, own in branches.items()))
    assert commits_on() == ["base-commit", "new-commit", "a", "c"]
