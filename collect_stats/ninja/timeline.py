"""Wall time, parallelism and weighted time of a build, as far as its log can tell."""

import heapq
import itertools
import operator
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from collect_stats.model.log import UNTIMED, BuildLog, Commands, Share, Slice, Timeline


def slowest_first(commands: Commands) -> Commands:
    """The commands by duration, and then in the log's order. An untimed one ranks as 0 ms."""
    durations, count = commands.durations, len(commands.durations)
    # One number for both the duration and the row takes half the memory of sorting by a key.
    ranks = [row - durations[row] % UNTIMED * count for row in commands.first_rows]
    ranks.sort()
    return commands.at(array("I", map(operator.mod, ranks, itertools.repeat(count))))


def timeline(log: BuildLog, doubt: str | None, critical: Collection[str] = ()) -> Timeline:
    """The build's timeline. `doubt` says why the commands are not on one clock, if so.

    The commands with the `critical` labels have the first lane to themselves.
    """
    commands = list(log.commands)
    spans = [
        (c.start_ms, c.end_ms) for c in commands if c.start_ms is not None and c.end_ms is not None
    ]
    reason = doubt
    if not spans:
        reason = "the log holds no timing" if commands else "the log holds no commands"
    elif len(spans) < len(commands):
        reason = "some commands have no timing"
    is_module = [bool(log.commands.writes_module[row]) for row in log.commands.first_rows]
    weights: Sequence[float | None] = [None] * len(commands) if reason else _weights(spans)
    others = (index for index, command in enumerate(commands) if command.label not in critical)
    lanes: Sequence[int | None] = (
        [None] * len(commands) if reason else _lanes(spans, others, 1 if critical else 0)
    )
    slices = [
        Slice(
            command.label,
            module,
            command.duration_ms,
            None if weight is None else round(weight),
            None if reason else command.start_ms,
            lane,
        )
        for command, module, weight, lane in zip(commands, is_module, weights, lanes, strict=True)
    ]
    slices.sort(key=lambda each: (-(each.weighted_ms or 0), -(each.duration_ms or 0)))

    def share(modules: bool) -> Share:
        own = [index for index, module in enumerate(is_module) if module == modules]
        weighted = None if reason else round(sum(weights[index] or 0 for index in own))
        summed = log.commands.at([log.commands.first_rows[index] for index in own]).summed_ms()
        return Share(len(own), summed if spans else None, weighted)

    summed = log.commands.summed_ms() if spans else None
    wall = None if reason else max(end for _, end in spans) - min(start for start, _ in spans)
    return Timeline(
        sound=not reason,
        reason=reason,
        wall_ms=wall,
        summed_ms=summed,
        parallelism=round(summed / wall, 2) if wall and summed else None,
        modules=share(True),
        other=share(False),
        slices=tuple(slices),
    )


def _weights(spans: Sequence[tuple[int, int]]) -> list[float]:
    """Each command's weighted time: a moment is shared equally among those that run in it."""
    steps = Counter(start for start, _ in spans)
    steps.subtract(end for _, end in spans)
    earned: dict[int, float] = {}  # What a command running since the beginning would have.
    total, running, previous = 0.0, 0, 0
    for moment in sorted(steps):
        total += (moment - previous) / running if running else 0
        earned[moment] = total
        running, previous = running + steps[moment], moment
    return [earned[end] - earned[start] for start, end in spans]


def _lanes(spans: Sequence[tuple[int, int]], indices: Iterable[int], first: int) -> list[int]:
    """A lane from `first` on for each span at these indices, and lane 0 for the others."""
    lanes = [0] * len(spans)
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for index in sorted(indices, key=spans.__getitem__):
        start, end = spans[index]
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes[index] = heapq.heappop(free) if free else first + len(busy)
        heapq.heappush(busy, (end, lanes[index]))
    return lanes
