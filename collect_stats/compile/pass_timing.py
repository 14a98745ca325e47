"""The compiler's `--mlir-timing` output."""

import re
from collections import Counter

import msgspec

from collect_stats.model.report import PassTime

TIMING_FLAGS = ("--mlir-timing", "--mlir-timing-display=tree", "--mlir-output-format=json")
_PASSES_KEPT = 10
# Rows that close the array or only hold others, and IREE's passes that only run others. The
# passes that those run are printed elsewhere in the tree, so they cannot just be subtracted.
_NOT_A_PASS = re.compile(
    r"root|Rest|Total|Pipeline Collection.*|'.*' Pipeline|.*AdaptorPass|FixedPointIterator(Pass)?"
    r"|.*(Translate|Configure)(All|Target)?Executable(s|Variants)Pass|.*Serialize(All)?ExecutablesPass"
)


class _Time(msgspec.Struct):
    duration: float = 0.0


class _TimedPass(msgspec.Struct):
    """All defaults, since each list ends with an empty filler. `user` is there when threaded."""

    name: str = ""
    wall: _Time | None = None
    user: _Time | None = None
    passes: "list[_TimedPass]" = []

    @property
    def seconds(self) -> float:
        return (self.user or self.wall or _Time()).duration


def slowest_passes(stderr: str) -> tuple[PassTime, ...] | None:
    """Up to IREE 3.10 nested compiles print arrays too; the main pipeline's is the largest."""
    arrays = re.findall(r"(?ms)^\[\n.*?^\]$", stderr)
    try:
        rows = msgspec.json.decode(max(arrays, key=len, default=""), type=list[_TimedPass])
    except msgspec.DecodeError:
        return None
    own: Counter[str] = Counter()
    while rows:
        row = rows.pop()
        rows += row.passes
        if row.name and not _NOT_A_PASS.fullmatch(row.name):
            own[row.name] += max(round(row.seconds * 10**6), 0)
    return tuple(PassTime(name, round(us / 1000)) for name, us in own.most_common(_PASSES_KEPT))
