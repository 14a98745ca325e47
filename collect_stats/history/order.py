"""Which stored names are one commit, and in what order the commits come."""

import bisect
import heapq
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from collect_stats.model.commit import USUAL_HASH_DIGITS, Commit, abbreviates, is_hash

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
    """Ancestors first, and otherwise by time. One without a time follows those added before it."""
    ranks, latest = {}, ""
    for index, commit in enumerate(as_added):
        latest = max(latest, commit.time or "")
        ranks[commit.id] = (commit.time or latest, index)
    unmeasured = ("", -1)  # Such a commit only passes on the order, so it never waits.

    children: dict[str, list[str]] = {}
    for child, own in parents.items():
        for parent in own:
            children.setdefault(parent, []).append(child)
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
