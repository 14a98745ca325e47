"""The trace that `--profile-actions-to` writes, with an event as each pass begins and ends."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from collect_stats import limits
from collect_stats.model.watching import Clock

ACTIONS_FLAG = "--profile-actions-to"
# Only its events' order is used. Their own times are wall times, which grow under load.
_PASS_EVENT = re.compile(
    rb'"pass-execution", "cat": "PERF", "ph": "(?:E|B"[^\n]*? running `([^\n]*?)` on)'
)
_CHUNK_BYTES = 1 << 20


class SelfCost(NamedTuple):
    """By pass, or for None, outside any. What a pass runs in its turn is not its own."""

    cpu_ms: Counter[str | None]
    traced_bytes: Counter[str | None]


def read_self_costs(trace: BinaryIO, clock: Clock) -> SelfCost | None:
    """None unless it holds passes, and they nest."""
    cost, running = SelfCost(Counter(), Counter()), list[str | None]([None])
    done_ms = done_bytes = 0
    for offset, begun in _pass_events(trace):
        now = clock.at_byte(offset).clock_ms
        cost.cpu_ms[running[-1]] += now - done_ms
        cost.traced_bytes[running[-1]] += offset - done_bytes
        done_ms, done_bytes = now, offset
        if begun is not None:
            running.append(_plain_name(begun))
        elif running.pop() is None:
            return None
    cost.cpu_ms[None] += clock.total_ms - done_ms
    return cost if done_bytes and running == [None] else None


def _pass_events(trace: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
    """Each one's offset, and the name of the pass if it begins there."""
    offset = 0
    while chunk := trace.read(_CHUNK_BYTES) + trace.readline(limits.LOG_LINE_BYTES):
        for event in _PASS_EVENT.finditer(chunk):
            yield offset + event.start(), event[1]
        offset += len(chunk)


def _plain_name(name: bytes) -> str:
    """Releases add and drop the suffix: `Canonicalizer` became `CanonicalizerPass`."""
    text = name.decode(errors="replace").partition("<")[0].rpartition("::")[2]
    return text.removesuffix("Pass") or text
