"""The commits of a history: their order, and which of them a user means."""

import bisect
import heapq
import itertools
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.model.commit import USUAL_HASH_DIGITS, Commit, abbreviates, is_hash
from collect_stats.model.grouping import grouped
from collect_stats.read.commit import from_git

SHORTEST_PREFIX = 4

Parents = Mapping[str, Collection[str]]


class Order(NamedTuple):
    commits: list[Commit]
    # Neighbours with the same time, of which neither is known to descend from the other.
    ties: list[tuple[str, str]]


def full_names(stored: Collection[str], parents: Parents) -> dict[str, str]:
    """For each stored name, the longest spelling of its commit, unless several commits fit."""
    known = sorted({*stored, *parents, *itertools.chain.from_iterable(parents.values())})
    names = {name: name for name in stored}
    for name in filter(is_hash, stored):
        # What starts with a hash sorts before that hash with a `g`.
        start, end = (bisect.bisect_left(known, name.lower() + each) for each in ("", "g"))
        longer = [
            each
            for each in known[start:end]
            if abbreviates(name, each) and (each in stored or len(name) >= USUAL_HASH_DIGITS)
        ]
        if longer and all(map(longer[-1].startswith, longer)):
            names[name] = longer[-1]
    return names


def in_order(as_added: Sequence[Commit], parents: Parents) -> Order:
    """Orders commits by ancestry, then time. One without a time follows those added before it."""
    ranks, latest = {}, ""
    for index, commit in enumerate(as_added):
        latest = max(latest, commit.time or "")
        ranks[commit.id] = (commit.time or latest, index)
    unmeasured = ("", -1)  # Such a commit only passes on the order, so it never waits.

    children = grouped((parent, child) for child, own in parents.items() for parent in own)
    blockers = {each: len(parents.get(each, ())) for each in (*ranks, *parents, *children)}
    ready = sorted((ranks.get(each, unmeasured), each) for each, n in blockers.items() if not n)
    order = Order([], [])
    while ready:
        (_, index), name = heapq.heappop(ready)
        if name in ranks:
            commit = as_added[index]
            order.commits.append(commit)
            if ready and commit.time and as_added[ready[0][0][1]].time == commit.time:
                order.ties.append((name, ready[0][1]))
        for child in children.get(name, ()):
            blockers[child] -= 1
            if not blockers[child]:
                heapq.heappush(ready, (ranks.get(child, unmeasured), child))
    if len(order.commits) < len(as_added):  # An edited report made a commit its own ancestor.
        return in_order(as_added, {})
    return order


class Commits:
    """A history's commits, each under its longest known spelling, whichever was stored."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        links = connection.execute("SELECT commit_id, parent_id FROM parents")
        self._parents: Parents = grouped(links)
        rows = connection.execute(
            "SELECT branch, commit_id, max(commit_time) FROM reports "
            "GROUP BY branch, commit_id ORDER BY min(id)"
        ).fetchall()
        self._full = full_names({name for _, name, _ in rows}, self._parents)
        self._spellings = grouped((full, name) for name, full in self._full.items())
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
