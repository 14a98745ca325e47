"""All that was seen of one watched compile, and what follows from it directly."""

import re
from typing import NamedTuple

from collect_stats.profile.banners import Step, Turn
from collect_stats.profile.clock import Clock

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
        self._by_function = {
            symbol_key(name): self.executables[turn.executable]
            for turn in turns
            if turn.executable in self.executables
            for name in turn.exports
        }

    def start_ms(self, turn: Turn) -> int:
        return self.clock.at_byte(turn.start).clock_ms

    def end_ms(self, turn: Turn) -> int:
        end = self.clock.total_ms if turn.end is None else self.clock.at_byte(turn.end).clock_ms
        if self.phases and self._is_past(turn):  # No banner follows the last translation.
            count = self.phases.index(_PHASE_OF_STEP[turn.step]) + 1
            end = min(end, self.clock.at_phase_count(count).clock_ms)
        return max(end, self.start_ms(turn))

    def _is_past(self, turn: Turn) -> bool:
        """Whether the phase that it belongs to has ended."""
        if self.evaluates_constants(turn):
            return False
        return _PHASE_OF_STEP[turn.step] in (self.phases or ())

    @property
    def unfinished(self) -> list[Turn]:
        """The turns that failed or, if none did, the one that the compiler ended in."""
        current = [turn for turn in self.turns if not self._is_past(turn)]
        failed = [turn for turn in current if turn.failed]
        return failed or [turn for turn in current[-1:] if turn.end is None]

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
        """Translation may add functions, whose names are a kernel's with a suffix."""
        key = symbol_key(function or "")
        while key and key not in self._by_function:
            key = key.rpartition("_")[0]
        return self._by_function.get(key)

    def phase_of(self, turn: Turn) -> str | None:
        if self.evaluates_constants(turn) or self._is_in_inline_hal:
            return self.last_phase
        return _PHASE_OF_STEP[turn.step]

    @property
    def _is_in_inline_hal(self) -> bool:
        """Whether it ended among kernels, in an execution model that has no phases for them."""
        return bool(self.phases and self.phases[-1] == "stream" and self.executables)

    @property
    def last_phase(self) -> str | None:
        """The one that the compiler was in when it ended."""
        if self.phases == []:
            return _PHASES[0]
        if self._is_in_inline_hal:
            return "hal"
        if self.phases is None or self.phases[-1] not in _PHASES[:-1]:
            return None
        return _PHASES[_PHASES.index(self.phases[-1]) + 1]
