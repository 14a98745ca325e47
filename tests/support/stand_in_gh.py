"""Stands in for `gh`, as far as the action uses it, over the JSON file that $GH_STATE names."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl

BOT = "github-actions[bot]"
REPOSITORY = "example/models"


def listing(items, query, options, wrap):
    size = int(query.get("per_page", 30))
    pages = [items[start : start + size] for start in range(0, len(items) or 1, size)]
    for page in pages if options.paginate else pages[:1]:
        subprocess.run(["jq", "-r", options.jq], input=json.dumps(wrap(page)).encode(), check=True)


def api(state, options):
    path, _, query = options.endpoint.removeprefix(f"repos/{REPOSITORY}/").partition("?")
    query, request = dict(parse_qsl(query)), f"{options.method} {path}"
    if request == "GET actions/artifacts":
        found = [each for each in state["artifacts"][::-1] if each["name"] == query["name"]]
        return listing(found, query, options, lambda page: {"artifacts": page})
    if request == "GET issues/7/comments":
        return listing(state["comments"], query, options, list)
    if os.environ["GH_TOKEN"] != "write":
        sys.exit("gh: Resource not accessible by integration (HTTP 403)")
    body = Path(options.field.removeprefix("body=@")).read_text()
    if len(body) > 65_536:
        sys.exit("gh: Body is too long (maximum is 65536 characters) (HTTP 422)")
    comments = state["comments"]
    if request == "POST issues/7/comments":
        return comments.append({"id": len(comments), "user": {"login": BOT}, "body": body})
    if match := re.fullmatch(r"PATCH issues/comments/(\d+)", request):
        return comments[int(match[1])].update(body=body)
    sys.exit("gh: Not Found (HTTP 404)")


def download(state, options):
    for each in state["artifacts"]:
        address = (REPOSITORY, each["workflow_run"]["id"], each["name"])
        if address == (options.repo, options.run, options.name) and not each["expired"]:
            return shutil.copytree(each["folder"], options.dir, dirs_exist_ok=True)
    sys.exit("no valid artifacts found to download")


def main():
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("api")
    command.set_defaults(do=api)
    command.add_argument("endpoint")
    command.add_argument("--method", default="GET")
    for name in ("--jq", "--field"):
        command.add_argument(name)
    for name in ("--paginate", "--silent"):
        command.add_argument(name, action="store_true")
    command = commands.add_parser("run").add_subparsers(required=True).add_parser("download")
    command.set_defaults(do=download)
    command.add_argument("run", type=int)
    for name in ("--repo", "--name", "--dir"):
        command.add_argument(name, required=True)
    options = parser.parse_args()

    file = Path(os.environ["GH_STATE"])
    state = json.loads(file.read_text())
    if not os.environ.get("GH_TOKEN"):
        sys.exit("gh: set the GH_TOKEN environment variable")
    if any(word in " ".join(sys.argv[1:]) for word in state["outages"]):
        sys.exit("gh: Bad Gateway (HTTP 502)")
    options.do(state, options)
    file.write_text(json.dumps(state))


if __name__ == "__main__":
    main()
