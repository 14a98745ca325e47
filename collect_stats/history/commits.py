"""The commits of a history: their order, and which of them a user means."""

import sqlite3
from collections.abc import Collection, Sequence

from collect_stats.errors import FormatError
from collect_stats.history.order import Order, full_names, in_order
from collect_stats.model.commit import Commit, abbreviates
from collect_stats.read.commit import from_git

SHORTEST_PREFIX = 4


class Commits:
    """Each goes by its longest known spelling, under whichever its reports were stored."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._parents: dict[str, list[str]] = {}
        for child, parent in connection.execute("SELECT commit_id, parent_id FROM parents"):
            self._parents.setdefault(child, []).append(parent)
        rows = connection.execute(
            "SELECT branch, commit_id, max(commit_time) FROM reports "
            "GROUP BY branch, commit_id ORDER BY min(id)"
        ).fetchall()
        self._full = full_names({name for _, name, _ in rows}, self._parents)
        self._spellings: dict[str, list[str]] = {}
        for name, full in self._full.items():
            self._spellings.setdefault(full, []).append(name)
        self._times: dict[str, dict[str, str | None]] = {}  # By branch, in the order of adding.
        for branch, name, time in rows:
            own = self._times.setdefault(branch, {})
            own[self._full[name]] = time or own.get(self._full[name])

    def spellings(self, commit: str) -> list[str]:
        return self._spellings.get(self._full.get(commit, commit), [])

    def in_order(self, branch: str) -> Order:
        return in_order([Commit(*each) for each in self._times[branch].items()], self._parents)

    def ties_of(self, commits: Collection[str], branch: str) -> list[tuple[str, str]]:
        wanted = {self._full.get(commit, commit) for commit in commits}
        return [tie for tie in self.in_order(branch).ties if wanted.intersection(tie)]

    def find(self, typed: str, branches: Sequence[str]) -> str:
        """The commit that git takes `typed` for, else the one that has or starts with that name."""
        ids = {commit for branch in branches for commit in self._times[branch]}
        known = from_git(["."], typed)
        for name in (known.id, typed) if known else (typed,):
            if (full := self._full.get(name, name)) in ids:
                return full
            if len(shorter := [each for each in ids if abbreviates(each, name)]) == 1:
                return shorter[0]
        if known and not abbreviates(typed, known.id):
            raise FormatError(f"has no commit {typed!r}, which git says is {known.id}")
        found = [each for each in ids if len(typed) >= SHORTEST_PREFIX and each.startswith(typed)]
        if len(found) != 1:
            cause = f"{len(found)} commits that start with" if found else "no commit"
            raise FormatError(f"has {cause} {typed!r}")
        return found[0]
