"""Which branch a report is of, and which branch is the trunk."""

import contextlib
import functools
import os
import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from collect_stats.errors import FormatError
from collect_stats.files import as_text
from collect_stats.history.packing import Packed
from collect_stats.model.commit import is_hash
from collect_stats.read.commit import start_git

MAIN = "main"
USUAL_TRUNKS = (MAIN, "master", "trunk")
_BRANCH_PREFIX = re.compile(r"^(refs/)?(heads/|remotes/[^/]+/)")


def _git(*arguments: str) -> str:
    """What git prints in the current folder. It is empty if git cannot answer."""
    return as_text(os.fsdecode(start_git(".", *arguments)())).strip()


class GitBranches:
    """What git and the CI know of the branches in the current folder."""

    @functools.cached_property
    def _refs(self) -> dict[str, str]:
        """The branch that each local or remote ref stands for."""
        refs = _git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split("\n")
        return {r: _BRANCH_PREFIX.sub("", r) for r in refs if r and not r.endswith("/HEAD")}

    @functools.cached_property
    def declared_trunk(self) -> str | None:
        """The default branch, according to GitLab, GitHub or the remote."""
        if name := os.environ.get("CI_DEFAULT_BRANCH"):
            return as_text(name)
        with contextlib.suppress(KeyError, TypeError, OSError, msgspec.DecodeError):
            event = msgspec.json.decode(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
            return msgspec.convert(event["repository"]["default_branch"], str)
        return self._refs.get(_git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"))

    @property
    def trunk(self) -> str | None:
        usual = (name for name in USUAL_TRUNKS if name in self._refs.values())
        return self.declared_trunk or next(usual, None)

    def branch_of(self, commit: str, otherwise: str | None) -> str | None:
        """The branch on which the commit was made, if git can tell."""
        if not (self._refs and is_hash(commit)):
            return otherwise
        trunk_refs = [ref for ref, name in self._refs.items() if name == self.trunk]
        from_trunk = _way_to(commit, trunk_refs) if trunk_refs else ""
        if from_trunk and "^" not in from_trunk:
            return self.trunk
        # The trunk does not have the commit, or has it only through a merge.
        way = _way_to(commit, ["refs/heads/*", "refs/remotes/*"])
        if way and not (from_trunk and "^" in way):
            return _BRANCH_PREFIX.sub("", re.split("[~^]", way)[0])
        if from_trunk or otherwise:
            return otherwise or self.trunk
        if trunk_refs and _git("rev-list", "-1", commit, "--not", *trunk_refs, "--"):
            raise FormatError(
                f"names no branch, and git has its commit on none, not even {self.trunk}; "
                "give one with --branch"
            )
        return None


def _way_to(commit: str, refs: Collection[str]) -> str:
    """The way from one of `refs` to the commit, as `main~3` or `main~3^2`. Empty if none."""
    patterns = (f"--refs={ref}" for ref in refs)
    way = _git("name-rev", "--name-only", "--exclude=refs/remotes/*/HEAD", *patterns, commit)
    return "" if way == "undefined" else way


def stored_trunk(stored: Collection[str], checkout: GitBranches) -> str | None:
    """Which of a history's branches holds the trunk's commits."""
    if MAIN in stored:
        return MAIN
    return next((name for name in (checkout.trunk, *USUAL_TRUNKS) if name in stored), None)


def own_branch(packed: Packed, checkout: GitBranches) -> str | None:
    """The branch that the report names. Git is asked if it names none, or for another commit."""
    named = packed.report.branch
    if named and not packed.is_moved:
        return named
    return checkout.branch_of(packed.commit.id, named)
