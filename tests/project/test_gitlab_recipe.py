"""The GitLab job as the manual has it, with real git, curl and compiler."""

import json
import re
import shutil
import subprocess
import threading

import pytest

from collect_stats.model.metrics import METRICS
from tests.support.gitlab import GitLab, script
from tests.support.repositories import LARGE, SMALL, SUITE, needs, program
from tests.support.running import DROPS_WEIGHTS, matmuls

pytestmark = needs("curl", "jq")

MARKER = "<!-- collect-stats: compile-stats -->\n"


@pytest.fixture
def gitlab(tmp_path):
    # The machine's noise must not decide a verdict.
    quiet = " ".join(f"--threshold={key}=off" for key, metric in METRICS.items() if metric.noisy)
    real = shutil.which("collect-stats")
    wrapper = f'#!/bin/bash\n[ "$1" != diff ] || set -- "$@" {quiet}\nexec "{real}" "$@"\n'
    program(tmp_path / "bin" / "collect-stats", wrapper)
    with GitLab(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def start(gitlab, model):
    gitlab.repository.commit("main", {"suite.toml": SUITE, "net.mlir": model})
    job = gitlab.push("main")
    assert job.status == "success", job.log
    return job


def regressed(job):
    assert (job.workspace / "diff.md").exists(), job.log
    verdict = (job.workspace / "diff.md").read_text()
    return job.status == "failed" and bool(re.match("### ❌ .* larger .* regressed", verdict))


@needs("shellcheck")
@pytest.mark.parametrize("section", ["script", "after_script"])
def test_script_passes_shellcheck(section):
    argv = ["shellcheck", "--shell=bash", "-"]
    done = subprocess.run(argv, input=script(section), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("merged_results", [False, True])
def test_later_improvement_on_main_does_not_fail_a_merge_request(gitlab, merged_results):
    start(gitlab, LARGE)
    parted_at = gitlab.repository.head("main")
    gitlab.repository.commit("topic", {"README": "words"})
    start(gitlab, SMALL)
    job = gitlab.merge_request("topic", merged_results=merged_results)
    assert job.status == "success", job.log
    base = gitlab.repository.head("main") if merged_results else parted_at
    assert json.loads((job.workspace / "base.json").read_text())["commit"] == base
    [note] = gitlab.notes
    assert note["body"].startswith(MARKER + "### ✅")
    assert "builds the base" not in job.log


def test_regression_fails_and_only_our_note_is_updated(gitlab):
    assert " iree-base-compiler==3.14.0 " in start(gitlab, SMALL).log
    assert gitlab.notes == []
    gitlab.add_pipeline(gitlab.repository.head("main"), "failed", b"{")
    gitlab.add_note(MARKER + "an old verdict")
    gitlab.add_note(MARKER + "pasted by a person", author=6)
    for _ in range(120):
        gitlab.add_note("another job's")
    others = [note["body"] for note in gitlab.notes[1:]]
    gitlab.repository.commit("grown", {"net.mlir": LARGE})
    job = gitlab.merge_request("grown")
    assert regressed(job), job.log
    assert gitlab.notes[0]["body"].startswith(MARKER + (job.workspace / "diff.md").read_text())
    assert [note["body"] for note in gitlab.notes[1:]] == others


@pytest.mark.parametrize("token", ["token", ""], ids=["expired", "fork"])
def test_base_without_a_report_is_built(gitlab, token):
    base = gitlab.repository.commit("main", {"suite.toml": SUITE, "net.mlir": SMALL})
    gitlab.add_pipeline(base)
    gitlab.repository.commit("grown", {"net.mlir": LARGE})
    job = gitlab.merge_request("grown", token=token)
    assert regressed(job), job.log
    assert "regressed" in job.log
    assert ["builds the base" in note["body"] for note in gitlab.notes] == ([True] if token else [])


def test_merge_request_that_adds_the_suite_ends_as_a_warning(gitlab):
    gitlab.repository.commit("adopt", {"suite.toml": SUITE, "net.mlir": SMALL})
    job = gitlab.merge_request("adopt")
    assert job.status == "warning", job.log
    assert gitlab.notes[0]["body"].startswith(MARKER + "### Nothing was compared")


@pytest.mark.parametrize("cause", ["pipelines", "/jobs", "artifacts", "build", "base's build"])
def test_failed_step_fails_the_job_and_replaces_the_old_verdict(gitlab, cause):
    gitlab.add_note(MARKER + "### ✅ All is well")
    model = "not a model" if cause == "base's build" else SMALL
    base = gitlab.repository.commit("main", {"suite.toml": SUITE, "net.mlir": model})
    if cause == "artifacts":
        gitlab.add_pipeline(base, report=b"never sent")
    else:
        gitlab.add_pipeline(base)
    gitlab.repository.commit("topic", {"net.mlir": "not a model" if cause == "build" else SMALL})
    gitlab.outages.append(cause)
    job = gitlab.merge_request("topic")
    assert job.status == "failed", job.log
    [note] = gitlab.notes
    assert note["body"].startswith(MARKER + "### A step failed")


def test_execute_fails_a_merge_request_that_breaks_a_module(gitlab, monkeypatch):
    monkeypatch.setenv("STATS_EXECUTE", "true")
    start(gitlab, matmuls("m.mlir").read_text())
    gitlab.repository.commit("topic", {"suite.toml": f"flags = ['{DROPS_WEIGHTS}']\n{SUITE}"})
    job = gitlab.merge_request("topic")
    assert job.status == "failed", job.log
    assert re.match("### ❌ .* fails to run: ", (job.workspace / "diff.md").read_text())
