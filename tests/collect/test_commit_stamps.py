"""A report names a commit only if its modules are of that commit, and says on which branch."""

import os
import subprocess
import time

import pytest

from tests.support.commands import cli
from tests.support.data import X86
from tests.support.files import write


def git(*arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(text):
    time.sleep(0.02)
    write("model", text)
    git("add", "model")
    git("commit", "-m", text)
    return git("rev-parse", "HEAD")


def stamp(*arguments, **env):
    report = cli("collect", "out", *arguments, env=env).json
    return report["commit"], report["branch"], report["uncommitted"]


@pytest.fixture
def head():
    git("init", "-b", "trunk")
    first = commit("one")
    write("out/a.vmfb", X86.read_bytes())
    return first


def test_edits_to_tracked_files_are_marked(head):
    write("notes", "not tracked")
    assert stamp() == (head, "trunk", False)
    write("model", "edited")
    os.utime("out/a.vmfb")
    assert stamp() == stamp("--commit", "HEAD") == (head, "trunk", True)


def test_modules_from_before_the_checkout_changed_get_no_commit(head):
    commit("two")
    assert stamp() == (None, None, None)
    assert "model: has changed since the modules were built" in cli("collect", "out").err
    assert stamp("--commit", "HEAD~") == (head, None, None)


def test_a_build_that_vouches_for_its_modules_keeps_its_commit(head):
    write("out/source", X86.read_bytes())
    write("out/build.ninja", "rule c\n  command = cp $in $out\nbuild a.vmfb: c source\n")
    subprocess.run(["ninja", "-C", "out"], check=True)
    assert commit("two") == stamp()[0]


def test_the_branch_of_a_detached_head_comes_from_the_ci(head):
    git("checkout", "--detach")
    assert stamp()[1] is None
    assert stamp(GITHUB_SHA=head, GITHUB_REF_NAME="12/merge")[1] == "12/merge"
    assert stamp(GITHUB_SHA=head, GITHUB_REF_NAME="v1", GITHUB_REF_TYPE="tag")[1] is None
    assert stamp(GITHUB_SHA="0" * 40, GITHUB_REF_NAME="main")[1] is None
