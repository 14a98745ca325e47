"""The action's real steps, in real git repositories, with a stand-in for `gh`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from collect_stats.model.metrics import METRICS
from tests.support.commands import compile_module
from tests.support.data import DATA, ROOT
from tests.support.files import write
from tests.support.github import ACTION, ACTION_PATH, GitHub
from tests.support.manual import blocks
from tests.support.repositories import LARGE, SMALL, SUITE, git, needs
from tests.support.running import DROPS_WEIGHTS, matmuls
from tests.support.stand_in_gh import BOT

pytestmark = needs("jq")

WORKFLOW, OWN_BUILD_STEP = blocks("ci.md", "yaml")[:2]
OLD, GROWN = (DATA / "pairs" / "layers" / name for name in ("base.vmfb", "new.vmfb"))
MARKER = "<!-- collect-stats: ci.stats -->\n"
ADOPTION = {
    ".github/workflows/ci.yml": WORKFLOW,
    "quiet.toml": "[thresholds]\n"
    + "".join(f'{key} = "off"\n' for key, metric in METRICS.items() if metric.noisy),
}
WITH_SUITE = yaml.safe_load(WORKFLOW)["jobs"]["stats"]["steps"][-1]["with"]
WITH_SUITE |= {"thresholds": "quiet.toml"}
# Most cases are not about compiling, so their build only copies modules.
OWN = {
    "build-command": "mkdir out; cp ./*.vmfb out; echo '# ninja log v5' >out/.ninja_log",
    "build-dir": "out",
}


@pytest.fixture
def github(tmp_path):
    return GitHub(tmp_path)


@pytest.fixture
def adopted(github):
    """`main` has a stored report, and the branches `same` and `grown` start from it."""
    github.repository.commit("main", ADOPTION | {"net.vmfb": OLD})
    run = github.push("main", OWN)
    assert run.passed, run.log
    github.repository.commit("same", {"README": "words"})
    github.repository.commit("grown", {"net.vmfb": GROWN})
    return github


def regressed(run):
    return not run.passed and bool(re.match("### ❌ .* larger .* regressed", run.summary))


def comment(github, body, login=BOT):
    github.comments.append({"id": len(github.comments), "user": {"login": login}, "body": body})


@needs("actionlint")
def test_workflows_of_the_manual_pass_actionlint():
    def lint(workflow):
        local = re.sub(r"OWNER/collect-stats/(\S+)@COMMIT", r"./\1", workflow)
        assert local != workflow
        write(".github/workflows/ci.yml", local)
        return subprocess.run(["actionlint"], capture_output=True, text=True)

    git(".", "init")
    shutil.copytree(ROOT / ".github" / "actions", ".github/actions")
    done = lint(WORKFLOW + OWN_BUILD_STEP)
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"sweet" is not defined' in lint(WORKFLOW.replace("suite:", "sweet:")).stdout


@needs("actionlint")
def test_steps_of_the_action_pass_actionlint():
    """It reads only an action's metadata, so the steps are given to it as a workflow's."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: each["value"] for name, each in ACTION["outputs"].items()}
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}})
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs("shellcheck")
def test_scripts_pass_shellcheck():
    argv = ["shellcheck", "--external-sources", "--source-path=SCRIPTDIR"]
    done = subprocess.run([*argv, *ACTION_PATH.glob("*.sh")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_expression_reaches_a_script_and_the_manual_lists_every_input():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]
    assert "vars." not in WORKFLOW + (ACTION_PATH / "action.yml").read_text()
    page = (ROOT / "docs" / "ci.md").read_text()
    assert [name for name in ACTION["inputs"] if f"| `{name}` |" not in page] == []


def test_suite_from_adoption_to_a_regression(github):
    github.repository.commit("adopt", ADOPTION | {"suite.toml": SUITE, "net.mlir": SMALL})
    run = github.pull_request("adopt", WITH_SUITE)
    assert run.passed, run.log
    assert "::warning::Nothing was compared" in run.log
    assert run.summary.startswith("### ⚠️ Nothing was compared")
    assert github.comments[0]["body"] == MARKER + run.summary
    installed = re.findall("pip argument: (?!-|install)(.*)", run.log)
    assert installed == [f"{ROOT}[hub]", "cmake", "ninja", "iree-base-compiler==3.14.0"]

    git(github.repository.folder, "branch", "--force", "main", "adopt")
    run = github.push("main", WITH_SUITE)
    assert run.passed, run.log
    assert github.repository.head("main") in Path(run.outputs["report"]).read_text()
    assert (Path(github.artifacts[-1]["folder"]) / "report.html").exists()

    github.repository.commit("grown", {"net.mlir": LARGE})
    run = github.pull_request("grown", WITH_SUITE)
    assert regressed(run), run.log
    assert "builds it" not in run.summary
    assert [each["body"] for each in github.comments] == [MARKER + run.summary]


def test_base_without_a_report_is_built(github):
    github.repository.commit("release/1", {"suite.toml": SUITE, "net.mlir": SMALL})
    github.repository.commit("grown", ADOPTION | {"net.mlir": LARGE}, start="release/1")
    run = github.pull_request("grown", WITH_SUITE, target="release/1", fork=True)
    assert regressed(run), run.log
    assert "this job builds it" in run.summary
    assert len(git(run.workspace, "worktree", "list").splitlines()) == 1
    assert git(run.workspace, "status", "--porcelain") == ""


def test_base_that_does_not_build_is_no_pass(github):
    github.repository.commit("main", {"suite.toml": SUITE, "net.mlir": "not a model"})
    github.repository.commit("adopt", ADOPTION | {"net.mlir": SMALL})
    run = github.pull_request("adopt", WITH_SUITE)
    assert not run.passed
    assert run.summary.startswith("### ❌ A step failed")


def test_fork_gets_the_summary_and_the_gate(adopted):
    run = adopted.pull_request("grown", OWN, fork=True)
    assert regressed(run), run.log
    run = adopted.pull_request("same", OWN | {"thresholds": "quiet.toml"}, fork=True)
    assert run.passed, run.log
    assert run.summary.startswith("### ✅")
    assert "Base: `base/report.json`" in run.summary
    assert "::notice::No comment was written" in run.log
    assert adopted.comments == []


def test_base_is_the_target_branch_as_it_was_merged(adopted):
    target = "release/$(touch${IFS}ran);'\""
    adopted.repository.commit(target, {"net.vmfb": GROWN})
    assert adopted.push(target, OWN).passed
    run = adopted.pull_request("same", OWN, target=target)
    assert run.passed, run.log
    assert adopted.repository.head(target)[:7] in run.summary
    assert not (run.workspace / "ran").exists()


def test_report_is_found_behind_newer_ones(adopted):
    [stored] = adopted.artifacts
    for number in range(150):
        later = stored["workflow_run"] | {"id": 1000 + number, "head_sha": f"{number:040}"}
        adopted.artifacts.append(stored | {"workflow_run": later})
    assert regressed(adopted.pull_request("grown", OWN))


@pytest.mark.parametrize("cause", ["unfinished", "expired", "from a fork", "of a pull request"])
def test_missing_report_fails_once_the_action_is_in_use(adopted, cause):
    base = adopted.repository.commit("main", {"other": "file"})
    if cause == "of a pull request":
        adopted.pull_request("main", OWN, target="grown")
    elif cause != "unfinished":
        adopted.push("main", OWN, fork=cause == "from a fork")
        adopted.artifacts[-1]["expired"] = cause == "expired"
    adopted.repository.commit("same", {".github/dependabot.yml": "version: 2"})
    run = adopted.pull_request("same", OWN)
    assert not run.passed
    assert run.summary.startswith(f"### ❌ The base, {base}, has no report")


def test_branch_without_reports_is_not_taken_for_a_first_use(adopted):
    adopted.repository.commit("release", {})
    run = adopted.pull_request("grown", OWN, target="release")
    assert not run.passed
    assert "has no report. Run the workflow" in run.summary


def test_budgets_apply_without_a_base_and_a_report_over_budget_is_stored(github):
    budgets = "[[budget]]\nfile_bytes = 100\n"
    github.repository.commit("adopt", ADOPTION | {"net.vmfb": OLD, "-my $(budgets)": budgets})
    inputs = OWN | {"budgets": "-my $(budgets)"}
    run = github.pull_request("adopt", inputs)
    assert not run.passed
    assert run.summary.startswith("### ❌ Failed: 1 of 1 limit")
    assert "Nothing was compared" in run.summary
    assert not github.push("adopt", inputs).passed
    assert github.artifacts[-1]["name"] == "ci.stats"


def test_only_our_comment_is_updated(adopted):
    comment(adopted, MARKER + "pasted by a person", login="someone")
    comment(adopted, "another workflow, quoting " + MARKER)
    comment(adopted, "<!-- collect-stats: ci.stats2 -->\nanother use")
    for _ in range(120):
        comment(adopted, "talk", login="someone")
    comment(adopted, MARKER + "an old verdict")
    comment(adopted, "another workflow's, and the last")
    expected = [each["body"] for each in adopted.comments]
    run = adopted.pull_request("grown", OWN)
    expected[-2] = MARKER + run.summary
    assert [each["body"] for each in adopted.comments] == expected


def test_each_use_has_its_own_base_and_comment(adopted):
    other = OWN | {
        "name": "gpu",
        "build-command": f"{OWN['build-command']}; cp '{GROWN}' out/net.vmfb",
    }
    assert adopted.push("main", other).passed
    assert adopted.pull_request("grown", other).passed
    assert regressed(adopted.pull_request("grown", OWN))
    first, second = (each["body"] for each in adopted.comments)
    assert first.startswith("<!-- collect-stats: gpu -->\n### ✅")
    assert second.startswith(MARKER + "### ❌")


def test_long_result_fits_in_a_comment(github):
    names = [f"{'long_' * 40}{number}.vmfb" for number in range(150)]
    budgets = "[[budget]]\nfile_bytes = 100\ntotal_dispatch_component_bytes = 100\n"
    github.repository.commit("main", ADOPTION | dict.fromkeys(names, OLD) | {"b.toml": budgets})
    github.push("main", OWN)
    github.repository.commit("grown", dict.fromkeys(names, GROWN))
    run = github.pull_request("grown", OWN | {"budgets": "b.toml"})
    assert not run.passed
    assert len(run.summary) > 65_536
    [body] = (each["body"] for each in github.comments)
    assert len(body.encode()) <= 65_536
    assert re.findall("(?m)^### .*", body) == re.findall("(?m)^### .*", run.summary)
    assert "The job's summary has the rest" in body


@pytest.mark.parametrize(
    ("inputs", "outage", "env"),
    [
        ({}, "actions/artifacts", {}),
        ({}, "download", {}),
        ({}, "upload", {}),
        ({}, None, {"PIP_EXIT": "1"}),
        ({"build-command": f"false | cat; {OWN['build-command']}"}, None, {}),
        ({"build-command": f"{OWN['build-command']}; echo junk >out/more.vmfb"}, None, {}),
        ({"thresholds": "absent.toml"}, None, {}),
        ({"budgets": "absent.toml"}, None, {}),
    ],
)
def test_failed_step_fails_the_job_and_replaces_the_old_verdict(adopted, inputs, outage, env):
    comment(adopted, MARKER + "### ✅ All is well")
    adopted.outages += filter(None, [outage])
    run = adopted.pull_request("same", OWN | inputs | {"fail-on-regression": "false"}, env=env)
    assert not run.passed
    assert run.summary.startswith("### ❌")
    assert [each["body"] for each in adopted.comments] == [MARKER + run.summary]


def test_damaged_base_fails(adopted):
    write(Path(adopted.artifacts[0]["folder"]) / "report.json", "{")
    run = adopted.pull_request("same", OWN)
    assert not run.passed
    assert "failed with exit code 3" in run.summary


def test_comments_that_cannot_be_listed_get_no_twin(adopted):
    comment(adopted, MARKER + "an old verdict")
    adopted.outages.append("comments?")
    assert regressed(adopted.pull_request("grown", OWN))
    assert len(adopted.comments) == 1


def test_gates_can_be_switched(adopted):
    run = adopted.pull_request("grown", OWN | {"fail-on-regression": "false"})
    assert run.passed
    assert "regressed" in run.summary
    adopted.repository.commit("main", {"second.vmfb": OLD, "third.vmfb": OLD})
    adopted.push("main", OWN)
    adopted.repository.commit("fewer", {"second.vmfb": None})
    assert adopted.pull_request("fewer", OWN).passed
    run = adopted.pull_request("fewer", OWN | {"fail-on-missing": "true"})
    assert not run.passed
    assert run.summary.startswith("### ❌")


def test_own_build_finds_the_tools_and_no_token(github):
    github.repository.commit("main", {"net.vmfb": OLD})
    command = 'collect-stats --version; iree-compile --version; test -z "$GH_TOKEN"; '
    command += OWN["build-command"].replace("out", "'./-o $ut'")
    run = github.push("main", {"build-command": command, "build-dir": "-o $ut"})
    assert run.passed, run.log
    assert re.findall("pip argument: (?!-|install)(.*)", run.log) == [str(ROOT)]
    assert len(json.loads(Path(run.outputs["report"]).read_text())["compilation_statistics"]) == 1
    assert github.comments == []


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({}, {}, "either suite or build-dir"),
        ({"suite": "suite.toml"}, {}, "needs compiler-version"),
        (WITH_SUITE | {"compiler-version": "3.*"}, {}, "one exact release"),
        (WITH_SUITE | OWN, {}, "does not go with"),
        (OWN | {"name": 'a" --> b'}, {}, "letters, digits"),
        (OWN | {"fail-on-regression": "yes"}, {}, "true or false"),
        (OWN, {"event": "pull_request_target"}, "Use the event pull_request"),
        (OWN, {"checkout": "refs/heads/main"}, "without ref or path"),
    ],
)
def test_wrong_use_is_refused(github, inputs, options, message):
    github.repository.commit("topic", {"net.vmfb": OLD})
    if "checkout" in options:
        options = {"checkout": github.repository.head(options["checkout"])}
    run = github.pull_request("topic", inputs, **options)
    assert not run.passed
    assert message in run.summary
    assert github.artifacts == []


def test_execute_fails_a_broken_module_unless_the_base_was_broken_too(github):
    inputs = OWN | {"execute": "true", "fail-on-regression": "false"}
    flags = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]
    works = compile_module(matmuls("m.mlir"), "works.vmfb", *flags).absolute()
    broken = compile_module("m.mlir", "broken.vmfb", *flags, DROPS_WEIGHTS).absolute()
    github.repository.commit("main", ADOPTION | {"net.vmfb": works})
    run = github.push("main", inputs)
    assert run.passed, run.log
    assert "pip argument: onnxruntime" in run.log

    github.repository.commit("smaller", {"net.vmfb": broken})
    run = github.pull_request("smaller", inputs)
    assert not run.passed
    assert re.match("### ❌ .* fails to run: ", run.summary), run.log

    git(github.repository.folder, "branch", "--force", "main", "smaller")
    run = github.push("main", inputs)
    assert not run.passed
    assert re.match("### ❌ .* fails to run: ", run.summary), run.log
    github.repository.commit("words", {"README": "words"})
    run = github.pull_request("words", inputs)
    assert run.passed, run.log
    assert "The baseline was already broken" in run.summary
