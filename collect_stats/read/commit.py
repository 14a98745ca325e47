"""Which commit a report is about."""

import datetime
import os
import re
from collections.abc import Iterator, Sequence

from collect_stats.files import StrPath, as_text
from collect_stats.model.commit import Commit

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


def in_utc(timestamp: str) -> str | None:
    """An ISO 8601 time as the report spells it, or None if it is none. No zone means UTC."""
    try:
        moment = datetime.datetime.fromisoformat(timestamp)
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        return None
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def from_git(folders: Sequence[StrPath], revision: str = "HEAD") -> Commit | None:
    """The commit and its time, from the first of `folders` whose checkout knows `revision`."""
    show = ["log", "-1", "--no-show-signature", "--format=%H %cI", "--end-of-options", revision]
    for folder in filter(_in_checkout, folders):
        import subprocess

        try:
            done = subprocess.run(
                ["git", "-C", os.fspath(folder), *show, "--"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
            )
        except (OSError, subprocess.TimeoutExpired):
            break
        if done.returncode == 0 and len(words := done.stdout.decode().split()) == 2:
            return Commit(words[0], in_utc(words[1]))
    return None


def _in_checkout(folder: StrPath) -> bool:
    """Spares starting git where it can only fail."""
    path = os.path.realpath(folder)
    while not os.path.exists(os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return "GIT_DIR" in os.environ
    return True


def checkouts_of(build_dir: StrPath) -> list[StrPath]:
    return [build_dir, *_cmake_source_dir(build_dir)]


def _cmake_source_dir(build_dir: StrPath) -> Iterator[str]:
    cache = os.path.join(build_dir, "CMakeCache.txt")
    if os.path.isfile(cache) and os.access(cache, os.R_OK):
        with open(cache, "rb") as file:
            match = re.search(rb"\nCMAKE_HOME_DIRECTORY:INTERNAL=([^\r\n\0]+)", file.read(1 << 24))
        if match:
            yield os.fsdecode(match[1])


def find_commit(chosen: str | None, build_dir: StrPath = ".") -> Commit | None:
    """`chosen`, else git's HEAD, else what the CI's variables say."""
    folders = [*checkouts_of(build_dir), "."]
    known = from_git(folders, chosen or "HEAD")
    commit, time = (known.id, known.time) if known else (None, None)
    if chosen and not chosen.startswith("HEAD"):
        commit = as_text(chosen)
    commit = commit or chosen or next(filter(None, map(os.environ.get, CI_VARIABLES)), None)
    if commit and not time and commit == os.environ.get("CI_COMMIT_SHA"):
        time = in_utc(os.environ.get("CI_COMMIT_TIMESTAMP", ""))
    return Commit(commit, time) if commit else None
