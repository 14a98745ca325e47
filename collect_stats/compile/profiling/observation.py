"""All that was seen of one watched compile, and what follows from it directly."""

import re
from typing import NamedTuple

from collect_stats.model.watching import Clock, Step, Turn

# What the compiler does after its last phase: it writes the module, and exits.
OUTPUT = "output"
_PHASES = (
    *("input", "abi", "preprocessing", "global-optimization", "dispatch-creation", "flow"),
    *("stream", "executable-sources", "executable-configurations", "executable-targets"),
    *("hal", "vm", OUTPUT),
)
_PHASE_OF_STEP: dict[Step, str] = {
    "configure": "executable-configurations",
    "translate": "executable-targets",
    "serialize": "hal",
}


class Executable(NamedTuple):
    """What the compiler times as one. Nearly always it exports one kernel."""

    name: str
    exports: tuple[str, ...]

    @property
    def kernel(self) -> str:
        return self.exports[0] if len(self.exports) == 1 else self.name


def symbol_key(name: str) -> str:
    """The same for a name in MLIR and in a back end, which replaces what it cannot spell."""
    return re.sub(r"[^0-9A-Za-z]", "_", name)


class Observation:
    """`phases` are those that ended, or None if the compiler's files were not understood."""

    def __init__(self, clock: Clock, phases: list[str] | None, turns: list[Turn]) -> None:
        self.clock, self.phases, self.turns = clock, phases, turns
        self.executables: dict[str, Executable] = {}
        for turn in turns:
            if turn.step != "serialize" and not self.evaluates_constants(turn):
                self.executables.setdefault(
                    turn.executable, Executable(turn.executable, turn.exports)
                )
        # Translation may add entry points, which only the later turns show.
        self._by_function = {
            symbol_key(name): self.executables[turn.executable]
            for turn in turns
            if turn.executable in self.executables
            for name in turn.exports
        }

    def start_ms(self, turn: Turn) -> int:
        return self.clock.at_byte(turn.start).clock_ms

    def end_ms(self, turn: Turn) -> int:
        return self.clock.total_ms if turn.end is None else self.clock.at_byte(turn.end).clock_ms

    def evaluates_constants(self, turn: Turn) -> bool:
        """Such kernels are compiled and run inside the compiler, and are not in the module."""
        return turn.executable.startswith("jit_eval") or self._is_before_kernels(turn)

    def _is_before_kernels(self, turn: Turn) -> bool:
        if not self.phases or "flow" not in self.phases:
            return False
        return self.clock.at_byte(turn.start).phase_count <= self.phases.index("flow")

    def executable_of(self, turn: Turn) -> Executable | None:
        """None for one that links several, or that evaluates constants."""
        if self.evaluates_constants(turn):
            return None
        return self.executables.get(turn.executable)

    def owner_of(self, function: str | None) -> Executable | None:
        return self._by_function.get(symbol_key(function)) if function else None

    def phase_of(self, turn: Turn) -> str | None:
        return self.last_phase if self.evaluates_constants(turn) else _PHASE_OF_STEP[turn.step]

    @property
    def last_phase(self) -> str | None:
        """The one that the compiler was in when it ended."""
        if self.phases == []:
            return _PHASES[0]
        if self.phases is None or self.phases[-1] not in _PHASES[:-1]:
            return None
        return _PHASES[_PHASES.index(self.phases[-1]) + 1]
