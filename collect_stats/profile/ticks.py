"""What the supervisor noted of a watched compile, and the phases that the compiler dumped."""

import re
from pathlib import Path

from collect_stats.profile.watching import Clock, Tick

PHASES_FLAG = "--dump-compilation-phases-to"
_PHASE_FILE = re.compile(r".*\.(\d+)\.([a-z-]+)\.mlir(?:bc)?", re.DOTALL)
_UNREACHED = 1 << 62


def read_clock(path: Path, cpu_ms: int, wall_ms: int) -> Clock:
    """It ends at `cpu_ms`. Where only wall time could be read, that is scaled to fit."""
    kind, *rows = path.read_text().splitlines() if path.exists() else ["cpu"]
    scale = 1 if kind == "cpu" else cpu_ms / max(wall_ms, 1)
    ticks = []
    for row in rows:
        clock_ms, written_bytes, phase_count = map(int, row.split())
        ticks.append(Tick(min(round(clock_ms * scale), cpu_ms), written_bytes, phase_count))
    return Clock([*ticks, Tick(cpu_ms, _UNREACHED, _UNREACHED)], is_cpu=kind == "cpu")


def finished_phases(folder: Path) -> list[str] | None:
    """In their order. None if the folder holds a file whose name tells no phase."""
    matches = [_PHASE_FILE.fullmatch(file.name) for file in folder.iterdir()]
    numbered = sorted((int(match[1]), match[2]) for match in matches if match)
    return [name for _, name in numbered] if len(numbered) == len(matches) else None
