"""What is seen of a compile from outside, before it is summed into a profile."""

import bisect
from collections.abc import Sequence
from typing import Literal, NamedTuple

Step = Literal["configure", "translate", "serialize"]


class Tick(NamedTuple):
    """How far the compiler had got when its clock was read."""

    clock_ms: int
    written_bytes: int
    phase_count: int


class Clock:
    """Tells when something happened, by the first tick that saw it. The last tick sees all."""

    def __init__(self, ticks: Sequence[Tick], *, is_cpu: bool) -> None:
        self.ticks, self.is_cpu = ticks, is_cpu
        self._written = [tick.written_bytes for tick in ticks]

    @property
    def total_ms(self) -> int:
        return self.ticks[-1].clock_ms

    def at_byte(self, offset: int) -> Tick:
        return self.ticks[min(bisect.bisect_right(self._written, offset), len(self.ticks) - 1)]

    def at_phase_count(self, count: int) -> Tick:
        return next((tick for tick in self.ticks if tick.phase_count >= count), self.ticks[-1])


class LlvmWork(NamedTuple):
    """From `offset` on, LLVM's back end works on `function`, or for None, on the whole module."""

    offset: int
    function: str | None


class Turn(NamedTuple):
    """One step of one executable, between two offsets of the log. `end` is None if it never did."""

    step: Step
    executable: str
    exports: tuple[str, ...]
    banner: int  # From here to `start`, the compiler only prints.
    start: int
    uses_llvm: bool
    end: int | None = None
    failed: bool = False
    llvm: tuple[LlvmWork, ...] = ()
