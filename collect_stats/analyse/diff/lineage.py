"""Whether other commits lie between the two sides of a diff, and could be behind its changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from collect_stats.model.commit import Ancestry, is_hash, same_commit
from collect_stats.model.quantities import plural
from collect_stats.model.report import Report

_CONSEQUENCE = "so the changes here may not be the new commit's own."


def lineage_notes(base: Report, new: Report) -> Iterator[str]:
    if not (base.commit and new.commit and is_hash(base.commit)):
        return
    ancestry = (base.ancestry or {}) | (new.ancestry or {})
    parents = ancestry.get(new.commit)
    if parents is None or any(same_commit(base.commit, each) for each in (new.commit, *parents)):
        return
    for parent in parents:
        ancestors = _reachable(parent, ancestry)
        if found := next((each for each in ancestors if same_commit(base.commit, each)), None):
            distance = _distance(found, parent, ancestry)
            yield f"The base is {distance} behind the new commit's parent, {_CONSEQUENCE}"
            return
    if new.commit in _reachable(base.commit, ancestry):
        is_told_by_time = (
            base.commit_time and new.commit_time and base.commit_time > new.commit_time
        )
        if not is_told_by_time:
            yield "The base commit descends from the new one. Are the sides swapped?"
        return
    yield (
        "The base is not the new commit's parent, nor among its recorded ancestors. "
        f"An unknown number of commits lie between them, {_CONSEQUENCE}"
    )


def _distance(base: str, parent: str, ancestry: Ancestry) -> str:
    """How many commits `parent` has that `base` lacks, as `git rev-list base..parent` counts."""
    between = _reachable(parent, ancestry, _reachable(base, ancestry))
    if all(ancestry.get(each) for each in between):
        return plural(len(between), "commit")
    # A merged line runs off the record, so only the base's descendants are sure to be new to it.
    children: dict[str, list[str]] = {}
    for child in between:
        for each in ancestry.get(child, ()):
            children.setdefault(each, []).append(child)
    return f"at least {plural(len(_reachable(base, children)) - 1, 'commit')}"


def _reachable(
    start: str, links: Mapping[str, Sequence[str]], barred: Collection[str] = ()
) -> set[str]:
    found, waiting = set(), [start]
    while waiting:
        if (commit := waiting.pop()) not in found and commit not in barred:
            found.add(commit)
            waiting += links.get(commit, ())
    return found
