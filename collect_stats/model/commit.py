"""What a report is about, and what a history is ordered by."""

import re

import msgspec

# The parents of a commit and of its nearest ancestors, all by their full hashes.
Ancestry = dict[str, tuple[str, ...]]

# Git abbreviates to no fewer digits than this, unless it is told to.
USUAL_HASH_DIGITS = 7
_FULL_HASH_DIGITS = (40, 64)


class Commit(msgspec.Struct, frozen=True):
    id: str
    time: str | None
    ancestry: Ancestry | None = None
    branch: str | None = None
    uncommitted: bool | None = None  # Tracked files had edits on top of it.


def is_hash(name: str) -> bool:
    """Whether `name` could be a commit's hash, or the start of one."""
    return bool(re.fullmatch(r"[0-9a-fA-F]{4,64}", name))


def abbreviates(short: str, long: str) -> bool:
    """Whether both spell one hash. Labels such as `c1` and `c10`, or two dates, do not."""
    if not (is_hash(short) and is_hash(long) and long.lower().startswith(short.lower())):
        return False
    if len(long) in _FULL_HASH_DIGITS:
        return True
    return len(short) >= USUAL_HASH_DIGITS and not long.isdigit()


def same_commit(one: str, other: str) -> bool:
    return one == other or abbreviates(one, other) or abbreviates(other, one)
