"""Which commit a report is about."""

import datetime
import os
import re
from collections.abc import Iterator, Sequence

from collect_stats.files import StrPath, as_text
from collect_stats.model.commit import Commit, abbreviates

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
    for folder in filter(_in_checkout, dict.fromkeys(map(os.path.realpath, folders))):
        import subprocess

        try:
            done = subprocess.run(
                ["git", "-C", folder, *walk, "--end-of-options", revision, "--"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
                env=os.environ | {"GIT_NO_LAZY_FETCH": "1"},
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            break
        if done.stdout:  # If an ancestor is damaged, git fails after it has listed the others.
            return _parse_headers(done.stdout.decode("ascii", "replace"))
    return None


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
    """`chosen`, else git's HEAD, else what the CI's variables say. A label stays as typed."""
    if known := from_git([*checkouts_of(build_dir), "."], chosen or "HEAD"):
        return known
    commit = next(filter(None, map(os.environ.get, CI_VARIABLES)), None)
    if chosen and not (commit and abbreviates(chosen, commit)):
        commit = as_text(chosen)
    time = None
    if commit == os.environ.get("CI_COMMIT_SHA"):
        time = in_utc(os.environ.get("CI_COMMIT_TIMESTAMP", ""))
    return Commit(commit, time) if commit else None
