"""Short names for a history's commits, of which no two are alike."""

import os
import re
from collections import Counter
from collections.abc import Callable

from collect_stats.model.history import History
from collect_stats.render.labels import short_commit

_LONGEST_KEPT_WHOLE = 20
_LEAST_KEPT = 10


def commit_labeller(history: History, *, narrow: bool = False) -> Callable[[str], str]:
    """Shortens a commit's hash, unless another commit would then look the same.

    For a `narrow` place, long names also lose the words that they all start and end with.
    """
    ids = [commit.id for commit in history.commits]
    uses = Counter(map(short_commit, ids))
    labels = {each: each for each in ids if uses[short_commit(each)] > 1}
    if narrow:
        long = [e for e in ids if len(labels.get(e, short_commit(e))) > _LONGEST_KEPT_WHOLE]
        labels.update(zip(long, _without_shared_words(long), strict=True))
    return lambda commit: labels.get(commit, short_commit(commit))


def _without_shared_words(names: list[str]) -> list[str]:
    """`nightly-build-2026-03-13-linux` becomes `2026-03-13`, between ellipses."""
    if len(names) < 2:
        return names
    shortest = min(map(len, names))
    end = _shared_start([name[::-1] for name in names], shortest - _LEAST_KEPT)[::-1]
    start = _shared_start(names, shortest - _LEAST_KEPT - len(end))
    before, after = ("\N{HORIZONTAL ELLIPSIS}" if each else "" for each in (start, end))
    return [before + name[len(start) : len(name) - len(end)] + after for name in names]


def _shared_start(names: list[str], longest: int) -> str:
    """What they all start with, up to the end of a word unless that word is long."""
    shared = os.path.commonprefix(names)[:longest]  # noqa: RUF071 (these are no paths)
    return re.sub(r"(?<![^\W_])[^\W_]{1,12}$", "", shared)
