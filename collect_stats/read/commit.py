"""Which commit a report is about."""

import datetime
import os
import re
import stat
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.errors import Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.commit import Commit, abbreviates
from collect_stats.model.report import Report
from collect_stats.read.cmake import cached_path
from collect_stats.read.find import status_of

# How many commits' parents a report records.
ANCESTRY_COMMITS = 100

# GitHub, GitLab, Buildkite, CircleCI, Azure, Bitbucket, Travis, Jenkins.
CI_VARIABLES = (
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
    "BUILD_SOURCEVERSION",
    "BITBUCKET_COMMIT",
    "TRAVIS_COMMIT",
    "GIT_COMMIT",
)
# Of the same services. On GitHub a pull request goes by `12/merge`, since a fork has a `main` too.
CI_BRANCH_VARIABLES = (
    "GITHUB_REF_NAME",
    "CI_COMMIT_BRANCH",
    "CI_MERGE_REQUEST_REF_PATH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BUILD_SOURCEBRANCH",
    "BITBUCKET_BRANCH",
    "TRAVIS_PULL_REQUEST_BRANCH",
    "TRAVIS_BRANCH",
    "BRANCH_NAME",
)
_GIT_SECONDS = 60


def in_utc(timestamp: str) -> str | None:
    """An ISO 8601 time as the report spells it, or None if it is none. No zone means UTC."""
    try:
        moment = datetime.datetime.fromisoformat(timestamp)
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        return None
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def from_git(folders: Sequence[StrPath], revision: str = "HEAD") -> Commit | None:
    """The commit, from the first of `folders` whose checkout knows `revision`."""
    if ".." in revision or revision.startswith("^"):  # Git would take it for a range.
        return None
    # Only the raw header names the parents of the oldest commit of a shallow clone.
    walk = ["rev-list", "--header", f"--max-count={ANCESTRY_COMMITS}", "--encoding=UTF-8"]
    for folder in _checkouts_among(folders):
        # If an ancestor is damaged, git fails after it has listed the others.
        if listing := _git(folder, *walk, "--end-of-options", revision, "--"):
            return _parse_headers(listing.decode("ascii", "replace"))
    return None


def _git(folder: str, *arguments: str) -> bytes:
    """What git prints, which is nothing if it cannot run. It changes no file of the checkout."""
    import subprocess

    try:
        return subprocess.run(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"},
        ).stdout
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return b""


def _checkouts_among(folders: Sequence[StrPath]) -> Iterator[str]:
    return filter(_in_checkout, dict.fromkeys(map(os.path.realpath, folders)))


def _parse_headers(listing: str) -> Commit:
    headers = [each.partition("\n\n")[0] for each in listing.split("\0") if each]
    ancestry = {
        header.partition("\n")[0]: tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))
        for header in headers
    }
    time = None
    if seconds := re.search(r"^committer .*> (\d{1,11}) [-+]\d+$", headers[0], re.MULTILINE):
        time = in_utc(datetime.datetime.fromtimestamp(int(seconds[1]), datetime.UTC).isoformat())
    return Commit(next(iter(ancestry)), time, ancestry)


def _in_checkout(folder: StrPath) -> bool:
    """Spares starting git where it can only fail."""
    path = os.path.realpath(folder)
    while not os.path.exists(os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return "GIT_DIR" in os.environ
    return True


def _folders_of(build_dir: StrPath) -> list[StrPath]:
    return [build_dir, *filter(None, [cached_path(build_dir, "CMAKE_HOME_DIRECTORY")])]


def find_commit(chosen: str | None, build_dir: StrPath = ".") -> Commit | None:
    """`chosen`, else git's HEAD, else what the CI's variables say. A label stays as typed."""
    if known := from_git([*_folders_of(build_dir), "."], chosen or "HEAD"):
        return known
    commit = next(filter(None, map(os.environ.get, CI_VARIABLES)), None)
    if chosen and not (commit and abbreviates(chosen, commit)):
        commit = as_text(chosen)
    time = None
    if commit == os.environ.get("CI_COMMIT_SHA"):
        time = in_utc(os.environ.get("CI_COMMIT_TIMESTAMP", ""))
    return Commit(commit, time) if commit else None


def commit_of_build(
    chosen: str | None, build_dir: StrPath = ".", unverified: Sequence[str] = (), *, note: Warn
) -> Commit | None:
    """As `find_commit`, with the branch and the state of the checkout if the commit is its HEAD.

    `unverified` are the modules that nothing held against their sources. If the checkout has
    changed since they were written, they may be an earlier commit's, and none is guessed.
    """
    commit = find_commit(chosen, build_dir)
    if commit is None:
        return None
    checkout = next(_checkouts_among([*_folders_of(build_dir), "."]), None)
    commit = _with_state(commit, checkout)
    if checkout and not chosen and (later := _changed_after(unverified, checkout)):
        note(
            f"{later}: has changed since the modules were built, so their commit is not known; "
            "build again, or name it with --commit"
        )
        return None
    return commit


def commit_of_checkout(build_dir: StrPath, unverified: Sequence[str]) -> Commit | None:
    """As `commit_of_build`, but only from the checkout that holds the build or its sources."""
    checkout = next(_checkouts_among(_folders_of(build_dir)), None)
    if checkout is None or _changed_after(unverified, checkout):
        return None
    commit = from_git([checkout])
    return commit and _with_state(commit, checkout)


def stamped(report: Report, commit: Commit | None) -> Report:
    if commit is None:
        return report
    return replace(
        report,
        commit=commit.id,
        commit_time=commit.time,
        ancestry=commit.ancestry,
        branch=commit.branch,
        uncommitted=commit.uncommitted,
    )


def _with_state(commit: Commit, checkout: str | None) -> Commit:
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no")
    status = os.fsdecode(_git(checkout, "status", *options)).splitlines() if checkout else []
    headers = dict(line[2:].partition(" ")[::2] for line in status if line.startswith("# "))
    if commit.id == headers.get("branch.oid"):
        branch = None if headers["branch.head"] == "(detached)" else as_text(headers["branch.head"])
        commit = replace(commit, branch=branch, uncommitted=len(status) > len(headers))
    if commit.id in map(os.environ.get, CI_VARIABLES) and (named := _branch_of_ci()):
        return replace(commit, branch=named)
    return commit


def _branch_of_ci() -> str | None:
    if os.environ.get("GITHUB_REF_TYPE") == "tag":
        return None
    names = filter(None, map(os.environ.get, CI_BRANCH_VARIABLES))
    return next((as_text(name).removeprefix("refs/heads/") for name in names), None)


def _changed_after(modules: Sequence[str], checkout: str) -> str | None:
    """A tracked file that was written after all of `modules`, unless git tracks those too."""
    if not modules:
        return None
    listing = _git(checkout, "ls-files", "-z", "--", ":/")
    tracked = {
        os.path.normpath(os.path.join(checkout, os.fsdecode(p))) for p in listing.split(b"\0") if p
    }
    built = (path for path in map(os.path.realpath, modules) if path not in tracked)
    built_ns = max((each.st_mtime_ns for each in map(status_of, built) if each), default=None)
    for path in sorted(tracked) if built_ns is not None else ():
        status = status_of(path)
        if status and stat.S_ISREG(status.st_mode) and status.st_mtime_ns > (built_ns or 0):
            return as_text(os.path.relpath(path))
    return None
