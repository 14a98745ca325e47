"""Dates what a watched compile wrote, from the ticks that the supervisor noted."""

import bisect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PHASES_FLAG = "--dump-compilation-phases-to"
_PHASE_FILE = re.compile(r".*\.(\d+)\.([a-z-]+)\.mlir(?:bc)?", re.DOTALL)
_UNREACHED = 1 << 62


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


def read_clock(path: Path, cpu_ms: int, wall_ms: int) -> Clock:
    """The clock in a file of ticks. Where only wall time was read, it is scaled to `cpu_ms`."""
    kind, *rows = path.read_text().splitlines() if path.exists() else ["cpu"]
    scale = 1 if kind == "cpu" else cpu_ms / max(wall_ms, 1)
    ticks = []
    for row in rows:
        clock_ms, written_bytes, phase_count = map(int, row.split())
        ticks.append(Tick(min(round(clock_ms * scale), cpu_ms), written_bytes, phase_count))
    return Clock([*ticks, Tick(cpu_ms, _UNREACHED, _UNREACHED)], is_cpu=kind == "cpu")


def finished_phases(folder: Path) -> list[str] | None:
    """The phases that were dumped, in order. None if some file's name tells no phase."""
    matches = [_PHASE_FILE.fullmatch(file.name) for file in folder.iterdir()]
    numbered = sorted((int(match[1]), match[2]) for match in matches if match)
    return [name for _, name in numbered] if len(numbered) == len(matches) else None
