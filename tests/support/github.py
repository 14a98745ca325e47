"""Runs the steps of action.yml as GitHub's runner would. What it does not know, it refuses."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support import stand_in_gh
from tests.support.data import ROOT
from tests.support.files import write
from tests.support.repositories import Repository, program

ACTION_PATH = ROOT / ".github" / "actions" / "compile-stats"
ACTION = yaml.safe_load((ACTION_PATH / "action.yml").read_text())
BIN = Path(sys.executable).parent

# As on a runner of one's own, Python and its programs start only if they can find its library.
NEEDS_LIBRARY = """#!/bin/bash -e
IFS=: read -ra folders <<<"$LD_LIBRARY_PATH"
found=
for folder in "${folders[@]}"; do [ ! -e "$folder/libpython-stand-in.so" ] || found=yes; done
[ -n "$found" ] || { echo "$0: cannot open shared object file"; exit 127; }
"""
# Answers `-m venv FOLDER` with the programs of the tests' own environment.
PYTHON = f"""{NEEDS_LIBRARY}
mkdir -p "$3/bin" && cd "$3/bin"
ln -s {shlex.quote(str(BIN))}/{{ninja,iree-compile}} .
for name in collect-stats cmake; do
  printf '%sexec %q "$@"\\n' {shlex.quote(NEEDS_LIBRARY)} {shlex.quote(str(BIN))}/$name >$name
done
printf '#!/bin/bash\\nprintf "pip argument: %%s\\\\n" "$@"\\nexit ${{PIP_EXIT:-0}}\\n' >pip
chmod +x pip collect-stats cmake
"""


@dataclass
class Run:
    workspace: Path
    passed: bool = True
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)


class GitHub:
    def __init__(self, folder):
        self.repository = Repository(folder / "origin")
        self.artifacts, self.comments, self.outages = [], [], []
        self._folder, self._runs = folder, 0
        gh = shlex.join([sys.executable, "-S", stand_in_gh.__file__])
        program(folder / "bin" / "gh", f'#!/bin/bash\nexec {gh} "$@"\n')
        program(folder / "python" / "bin" / "python", PYTHON)
        write(folder / "python" / "lib" / "libpython-stand-in.so", "")

    def push(self, branch, inputs, **options):
        commit = self.repository.head(branch)
        return self._run(inputs, commit, commit, branch, **{"event": "push"} | options)

    def pull_request(self, branch, inputs, target="main", **options):
        merge = self.repository.merge(branch, target)
        options = {"event": "pull_request", "target": target} | options
        return self._run(inputs, merge, self.repository.head(branch), branch, **options)

    def _run(
        self, inputs, commit, head, branch, *, event, target="", fork=False, checkout=None, env=None
    ):
        assert set(inputs) <= set(ACTION["inputs"])
        self._runs += 1
        run = Run(self.repository.shallow_clone(checkout or commit))
        temp = Path(tempfile.mkdtemp(prefix="runner temp ", dir=self._folder))
        context = {
            f"inputs.{name}": inputs.get(name, each.get("default", ""))
            for name, each in ACTION["inputs"].items()
        } | {
            "github.token": "read" if fork else "write",
            "github.event_name": event,
            "github.event.pull_request.number": "7" if target else "",
        }
        path = [each for each in os.get_exec_path() if Path(each) != BIN]
        variables = {name: value for name, value in os.environ.items() if name != "GH_TOKEN"} | {
            "PATH": os.pathsep.join([str(self._folder / "bin"), *path]),
            "GH_STATE": str(temp / "state.json"),
            "GITHUB_ACTION_PATH": str(ACTION_PATH),
            "GITHUB_BASE_REF": target,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_JOB": "stats",
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_REPOSITORY": stand_in_gh.REPOSITORY,
            "GITHUB_RUN_ID": str(self._runs),
            "GITHUB_SERVER_URL": "https://example.com",
            "GITHUB_SHA": commit,
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_WORKFLOW_REF": f"example/models/.github/workflows/ci.yml@refs/heads/{branch}",
            "GITHUB_WORKSPACE": str(run.workspace),
            "RUNNER_TEMP": str(temp),
        }
        origin = {"id": self._runs, "head_sha": head, "head_branch": branch, "repository_id": 1}
        origin["head_repository_id"] = 2 if fork else 1
        for step in ACTION["runs"]["steps"]:
            assert set(step) <= {"id", "name", "if", "uses", "with", "shell", "env", "run"}
            if not _is_due(step.get("if"), context, run.passed):
                continue
            if "uses" in step:
                outputs = self._use(step["uses"], _filled(step["with"], context), origin, run)
            else:
                own = _filled(step["env"], context)
                outputs = self._shell(step, variables | (env or {}) | own, run)
            context |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
        run.outputs = _filled({k: v["value"] for k, v in ACTION["outputs"].items()}, context)
        return run

    def _use(self, action, inputs, origin, run):
        if action.startswith("actions/setup-python@"):
            return {"python-path": str(self._folder / "python" / "bin" / "python")}
        assert action.startswith("actions/upload-artifact@")
        if "upload" in self.outages:
            run.passed = False
            return {}
        assert list(Path(inputs["path"]).iterdir())
        folder = shutil.copytree(inputs["path"], self._folder / f"artifact-{origin['id']}")
        artifact = {"name": inputs["name"], "expired": False, "workflow_run": origin}
        self.artifacts.append(artifact | {"folder": str(folder)})
        return {}

    def _shell(self, step, env, run):
        assert step["shell"] == "bash"
        names = ("GH_STATE", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
        state, output, summary = (Path(env[name]) for name in names)
        known = {"artifacts": self.artifacts, "comments": self.comments, "outages": self.outages}
        state.write_text(json.dumps(known))
        output.write_text("")
        summary.write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=run.workspace,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        run.passed = run.passed and done.returncode == 0
        run.log += done.stdout
        run.summary += summary.read_text()
        self.comments = json.loads(state.read_text())["comments"]
        return dict(line.split("=", 1) for line in output.read_text().splitlines())


def _value(name, context):
    return context.get(name, "") if name.startswith("steps.") else context[name]


def _filled(mapping, context):
    return {
        key: re.sub(r"\$\{\{ (\S+) }}", lambda match: _value(match[1], context), str(text))
        for key, text in mapping.items()
    }


def _is_due(condition, context, passed):
    if condition is None:
        return passed
    if condition == "${{ !cancelled() }}":
        return True
    name, wanted = re.fullmatch(r"(\S+) == '(\w+)'", condition).groups()
    return passed and _value(name, context) == wanted
