"""What verdicts need to know of the runs of modules."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from collect_stats.model.execution import Execution, ExecutionStatus

_SOFTWARE_DEVICE = re.compile("llvmpipe|lavapipe|swiftshader", re.IGNORECASE)
# Two times say the same thing only if these are equal.
_CONDITIONS = ("host", "device", "runtime", "launcher", "threads", "clock", "function", "inputs")


class RunOutcome(msgspec.Struct, frozen=True, gc=False):
    """Whether a module works."""

    name: str
    status: ExecutionStatus
    reason: str | None = None
    stand_in: bool = False

    @property
    def is_broken(self) -> bool:
        return self.status in ("wrong", "failed")

    @property
    def fault(self) -> str:
        """What is the matter with a broken one, to follow its name."""
        what = "fails to run" if self.status == "failed" else "gives wrong outputs"
        return f"{what} on a stand-in" if self.stand_in else what

    @property
    def message(self) -> str:
        return f"{self.fault}: {self.reason}" if self.reason else self.fault


def run_outcomes(named: Iterable[tuple[str, Execution | None]]) -> list[RunOutcome]:
    """An outcome for each module that someone tried to run."""
    return [RunOutcome(name, e.status, e.reason, e.stand_in) for name, e in named if e]


def is_broken(execution: Execution | None) -> bool:
    return execution is not None and execution.is_broken


def took_turns(base: Execution | None, new: Execution | None) -> bool:
    return bool(base and new and base.turns and base.turns == new.turns)


def unlike_conditions(base: Execution, new: Execution) -> Iterator[tuple[str, str, str]]:
    """Each condition in which two timed executions differ: its name, and its two values."""
    if base.latency_us is not None and new.latency_us is not None:
        for name in _CONDITIONS:
            before, after = getattr(base, name), getattr(new, name)
            if before != after:
                yield name, _spelt(before), _spelt(after)


def _spelt(value: object) -> str:
    return (" ".join(value) if isinstance(value, tuple) else str(value or "")) or "none"


def time_caveats(executions: Iterable[Execution | None]) -> list[str]:
    """Says of which times that they may not be a real device's."""
    caveats = []
    for each in executions:
        if each and each.latency_us is not None:
            if each.launcher:
                caveats.append(
                    f"Calls were timed under the launcher {each.launcher}. If that is an emulator, "
                    "the times say nothing about the real device."
                )
            if _SOFTWARE_DEVICE.search(each.device or ""):
                caveats.append(
                    f"Calls were timed on a software device, {each.device}, so the times say "
                    "nothing about a real GPU."
                )
    return list(dict.fromkeys(caveats))
