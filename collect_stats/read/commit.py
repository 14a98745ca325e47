"""Which commit a report is about."""

import datetime
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.errors import Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.commit import Commit, abbreviates
from collect_stats.model.report import Report
from collect_stats.read.cmake import cached_path
from collect_stats.read.find import folders_above, status_of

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
    walks = (_start_walk(folder, revision) for folder in _checkouts_among(folders))
    return next(filter(None, (_parse_headers(walk()) for walk in walks)), None)


def _start_walk(folder: str | None, revision: str) -> Callable[[], bytes]:
    """Has git list a commit and its ancestors. If one is damaged, it still lists the others."""
    if ".." in revision or revision.startswith("^"):  # Git would take it for a range.
        return bytes
    # Only the raw header names the parents of the oldest commit of a shallow clone.
    walk = ["rev-list", "--header", f"--max-count={ANCESTRY_COMMITS}", "--encoding=UTF-8"]
    return start_git(folder, *walk, "--end-of-options", revision, "--")


def start_git(folder: str | None, *arguments: str) -> Callable[[], bytes]:
    """Starts git, and gives the function that waits for what it prints: nothing if it cannot run.

    It changes no file of the checkout.
    """
    if folder is None:
        return bytes
    import subprocess

    try:
        git = subprocess.Popen(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"},
        )
    except (OSError, ValueError):
        return bytes

    def printed() -> bytes:
        with git:
            try:
                return git.communicate(timeout=_GIT_SECONDS)[0]
            except subprocess.TimeoutExpired:
                git.kill()
                return b""

    return printed


def _checkouts_among(folders: Sequence[StrPath]) -> Iterator[str]:
    """The folders in which git could find a checkout, which is quicker to tell than to ask it."""
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        marks = (os.path.join(each, ".git") for each in (folder, *folders_above(folder)))
        if "GIT_DIR" in os.environ or any(map(os.path.exists, marks)):
            yield folder


def _parse_headers(listing: bytes) -> Commit | None:
    commits = listing.decode("ascii", "replace").split("\0")
    if not (headers := [each.partition("\n\n")[0] for each in commits if each]):
        return None
    ancestry = {
        header.partition("\n")[0]: tuple(re.findall(r"^parent (\w+)$", header, re.MULTILINE))
        for header in headers
    }
    time = None
    if seconds := re.search(r"^committer .*> (\d{1,11}) [-+]\d+$", headers[0], re.MULTILINE):
        time = in_utc(datetime.datetime.fromtimestamp(int(seconds[1]), datetime.UTC).isoformat())
    return Commit(next(iter(ancestry)), time, ancestry)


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


class PendingCommit:
    """The commit of a build. Git looks at the checkout from now on, while the caller reads on.

    `unverified` are the modules that nothing held against their sources. If the checkout has
    changed since they were written, they may be an earlier commit's, and none is guessed. Without
    `may_guess`, only the checkout that holds the build or its sources is asked.
    """

    def __init__(
        self,
        chosen: str | None,
        build_dir: StrPath,
        unverified: Sequence[str],
        *,
        may_guess: bool = True,
    ) -> None:
        self._chosen, self._build_dir, self._may_guess = chosen, build_dir, may_guess
        folders = [*_folders_of(build_dir), "."] if may_guess else _folders_of(build_dir)
        self._folder = next(_checkouts_among(folders), None)
        self._modules = () if chosen else unverified
        options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no")
        self._walk = _start_walk(self._folder, chosen or "HEAD")
        self._status = start_git(self._folder, "status", *options)
        self._files = start_git(
            self._folder if self._modules else None, "ls-files", "-z", "--", ":/"
        )

    def result(self, note: Warn) -> Commit | None:
        """As `find_commit`, with the branch and state of the checkout if the commit is its HEAD."""
        commit = _parse_headers(self._walk())
        if commit is None and self._may_guess:
            commit = find_commit(self._chosen, self._build_dir)
        commit = self._with_state(commit)
        if (later := self._changed_file()) and commit:
            note(
                f"{later}: has changed since the modules were built, so their commit is not known; "
                "build again, or name it with --commit"
            )
            return None
        return commit

    def _with_state(self, commit: Commit | None) -> Commit | None:
        """The commit with its branch, and whether tracked files have edits on top of it."""
        status = os.fsdecode(self._status()).splitlines()
        if commit is None:
            return None
        headers = dict(line[2:].partition(" ")[::2] for line in status if line.startswith("# "))
        if commit.id == headers.get("branch.oid"):
            head = headers["branch.head"]
            branch = None if head == "(detached)" else as_text(head)
            commit = replace(commit, branch=branch, uncommitted=len(status) > len(headers))
        if commit.id in map(os.environ.get, CI_VARIABLES) and (named := _branch_of_ci()):
            return replace(commit, branch=named)
        return commit

    def _changed_file(self) -> str | None:
        """A tracked file that was written after all the modules, unless git tracks those too."""
        if self._folder is None or not self._modules:
            return None
        top = os.path.join(self._folder, "")
        tracked = {os.path.normpath(top + n) for n in os.fsdecode(self._files()).split("\0") if n}
        dated = [(each.st_mtime_ns, path) for path in self._modules if (each := status_of(path))]
        dated.sort(reverse=True)
        untracked = (ns for ns, path in dated if os.path.realpath(path) not in tracked)
        if (built_ns := next(untracked, None)) is None:
            return None
        for path in sorted(tracked):
            status = status_of(path)
            if status and stat.S_ISREG(status.st_mode) and status.st_mtime_ns > built_ns:
                return as_text(os.path.relpath(path))
        return None


def commit_of_build(chosen: str | None, *, note: Warn) -> Commit | None:
    """The commit of modules that were built just now, in the current folder."""
    return PendingCommit(chosen, ".", ()).result(note)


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


def _branch_of_ci() -> str | None:
    if os.environ.get("GITHUB_REF_TYPE") == "tag":
        return None
    names = filter(None, map(os.environ.get, CI_BRANCH_VARIABLES))
    return next((as_text(name).removeprefix("refs/heads/") for name in names), None)
