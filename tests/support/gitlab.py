"""Runs the manual's GitLab job as a runner would, against a stand-in for the API on loopback."""

import json
import os
import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

import yaml

from tests.support.manual import blocks
from tests.support.repositories import Repository, git, program

JOB = yaml.safe_load(blocks("ci.md", "yaml")[-1])["compile-stats"]
TOKEN_USER = 5


def script(section):
    return "\n".join(["set -eo pipefail", *JOB[section]])


class Job(NamedTuple):
    status: str
    log: str
    workspace: Path


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        path, _, query = self.path.removeprefix("/api/v4/").partition("?")
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get("Authorization") != "Bearer token":
            return self.send_error(401)
        if any(word in path for word in self.server.outages):
            return self.send_error(502)
        fields = dict(parse_qsl(query) + parse_qsl(form))
        body = self.server.answer(f"{self.command} {path}", fields)
        if body is None:
            return self.send_error(404)
        if isinstance(body, list):
            size, page = int(fields.get("per_page", 20)), int(fields.get("page", 1))
            body = body[(page - 1) * size : page * size]
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass


class GitLab(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repository = Repository(folder / "origin")
        self.pipelines, self.reports, self.notes, self.outages = [], {}, [], []
        self._bin = folder / "bin"
        for name in ("pip", "apt-get"):
            program(self._bin / name, f'#!/bin/bash\necho {name} "$@"\n')

    def answer(self, request, fields):
        request = request.replace(" projects/1/", " ")
        if request == "GET user":
            return {"id": TOKEN_USER}
        if request == "GET pipelines":
            return [{"id": p["id"]} for p in self.pipelines[::-1] if p["sha"] == fields["sha"]]
        if match := re.fullmatch(r"GET pipelines/(\d+)/jobs", request):
            return self.pipelines[int(match[1])]["jobs"]
        if match := re.fullmatch(r"GET jobs/(\d+)/artifacts/report.json", request):
            return self.reports.get(int(match[1]))
        if request == "GET merge_requests/7/notes":
            return self.notes[::-1]
        if request == "POST merge_requests/7/notes":
            return self.add_note(fields["body"])
        if match := re.fullmatch(r"PUT merge_requests/7/notes/(\d+)", request):
            self.notes[int(match[1])]["body"] = fields["body"]
            return {}
        return None

    def add_note(self, body, author=TOKEN_USER):
        self.notes.append({"id": len(self.notes), "author": {"id": author}, "body": body})
        return self.notes[-1]

    def add_pipeline(self, commit, status="success", report=None):
        number = len(self.pipelines)
        job = {"id": 100 + number, "name": "compile-stats", "status": status}
        other = {"id": 99, "name": "lint", "status": "success", "artifacts_file": {}}
        if report:
            job["artifacts_file"] = {"filename": "artifacts.zip"}
            self.reports[job["id"]] = report
        self.pipelines.append({"id": number, "sha": commit, "jobs": [other] * 110 + [job]})

    def push(self, branch):
        return self._run(self.repository.head(branch), {"STATS_TOKEN": "token"})

    def merge_request(self, branch, *, merged_results=False, token="token"):
        commit, target = self.repository.head(branch), self.repository.head("main")
        parted_at = git(self.repository.folder, "merge-base", commit, target)
        variables = {
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_PROJECT_ID": "1",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": parted_at,
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": target if merged_results else "",
            "STATS_TOKEN": token,
        }
        if merged_results:
            commit = self.repository.merge(branch, "main")
        return self._run(commit, variables)

    def _run(self, commit, variables):
        workspace = self.repository.shallow_clone(commit)
        env = {name: value for name, value in os.environ.items() if not name.startswith("CI_")}
        env |= variables | {
            "PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(self._bin.parent),
            "no_proxy": "127.0.0.1",
            "CI_API_V4_URL": f"http://127.0.0.1:{self.server_port}/api/v4",
            "CI_COMMIT_SHA": commit,
            "CI_JOB_NAME": "compile-stats",
            "CI_JOB_NAME_SLUG": "compile-stats",
            "CI_JOB_URL": "https://example.com/jobs/1",
        }
        main, after = (
            subprocess.run(
                ["bash", "-c", script(section)],
                cwd=workspace,
                env=env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for section in ("script", "after_script")
        )
        status = "failed" if main.returncode else "success"
        report = workspace / "report.json"
        self.add_pipeline(commit, status, report.read_bytes() if report.exists() else None)
        if main.returncode in JOB["allow_failure"]["exit_codes"]:
            status = "warning"
        return Job(status, main.stdout + after.stdout, workspace)
