"""Runs modules: whether each loads, whether its answers are right, and how long a call takes."""

import os
import platform
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.errors import CollectStatsError, FileError
from collect_stats.model.execution import Execution
from collect_stats.process.children import Bounds
from collect_stats.runtime import values
from collect_stats.runtime.calls import (
    Call,
    CallFailed,
    OtherTarget,
    Returned,
    Subject,
    drivers_for,
)
from collect_stats.runtime.latency import Timer, time_in_turns
from collect_stats.runtime.outputs import are_finite
from collect_stats.runtime.references import Answer, References, is_onnx
from collect_stats.runtime.signatures import NoSuchFunction, Signature, find_signature
from collect_stats.runtime.values import Argument, GivenInput, InputsDoNotFit, Seeding
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.runtimes import Runtime, find_runtime

# Without `--timeout`, a call that takes this long counts as a hang.
USUAL_TIMEOUT_SECONDS = 120
_Made = tuple[Call, list[Argument], Returned]


class Calling(NamedTuple):
    """How modules are called and judged."""

    inputs: tuple[GivenInput, ...] = ()
    function: str | None = None
    threads: int = 1
    tolerance: float | None = None
    runtime_folder: str | None = None
    launcher: tuple[str, ...] = ()
    allowed_types: tuple[str, ...] = ()  # Whose rounding is right, though the model has none.

    def runtime_of(self, toolchain: Toolchain | None) -> Runtime | None:
        return find_runtime(self.runtime_folder, toolchain, self.launcher)


class Checked(NamedTuple):
    """A module that was called once. One that worked has a timer, unless it is a stand-in."""

    execution: Execution
    timer: Timer | None = None
    error: CollectStatsError | None = None  # What kept it from running.

    @property
    def needs_stand_in(self) -> bool:
        return isinstance(self.error, OtherTarget)

    @property
    def is_misaddressed(self) -> bool:
        """Whether the user's `--input` or `--function` is for another module."""
        return isinstance(self.error, InputsDoNotFit | NoSuchFunction)


class Examiner:
    """Checks modules that are compared with each other. The first is the baseline."""

    def __init__(self, calling: Calling, bounds: Bounds, scratch: Path) -> None:
        self._calling, self._scratch = calling, scratch
        self._bounds = bounds._replace(timeout=bounds.timeout or USUAL_TIMEOUT_SECONDS)
        self._seeding: Seeding | None = None  # Settled by the first that gives outputs.
        # The user's limits are for the module, which may well need less than ONNX Runtime.
        ample = Bounds(bounds.stop, max(bounds.timeout or 0, USUAL_TIMEOUT_SECONDS))
        self._references = References(calling.tolerance, calling.allowed_types, ample, scratch)

    def check(self, subject: Subject, timeout: float | None = None) -> Checked:
        """Calls a module once, and judges its outputs. `timeout` may shorten the usual one."""
        runtime, bounds = subject.runtime, self._bounds
        if timeout and bounds.timeout:
            bounds = bounds._replace(timeout=min(timeout, bounds.timeout))
        execution = Execution("not run", stand_in=subject.is_stand_in)
        try:
            drivers_for(subject, self._calling.threads)
            assert runtime
            assert subject.path
            function = self._calling.function or subject.function
            signature = find_signature(subject.path, subject.model, function)
            launcher = os.path.basename(runtime.launcher[0]) if runtime.launcher else None
            execution = replace(
                execution, function=signature.function, runtime=runtime.version, launcher=launcher
            )
            given = self._calling.inputs or tuple(map(values.parse_input, subject.inputs))
            first = values.arguments_for(signature, given, "mixed")
            execution = replace(execution, inputs=tuple(str(each.type) for each in first))
            call, arguments, returned = self._called(subject, signature, given, bounds)
        except CallFailed as error:
            return Checked(replace(execution, status="failed", reason=str(error)))
        except CollectStatsError as error:
            reason = error.cause if isinstance(error, FileError) else str(error)
            return Checked(replace(execution, reason=reason), error=error)
        execution = replace(
            execution,
            status="ok",
            threads=self._calling.threads if call.is_on_cpu else None,
            host=platform.node() or None,
            device=_device_of(call),
        )
        if returned.outputs is None:
            execution = replace(execution, reason="its outputs cannot be read, and are not checked")
        else:
            own = Answer(
                returned.outputs, _type_names(subject, arguments), arguments, subject.model
            )
            execution = self._references.judged(execution, own)
        timer = Timer(call, returned.finished, self._bounds)
        return Checked(execution, None if subject.is_stand_in else timer)

    def _called(
        self, subject: Subject, signature: Signature, given: Sequence[GivenInput], bounds: Bounds
    ) -> _Made:
        """Makes the call, with the first way of seeding that suits the model."""

        def attempt(seeding: Seeding) -> _Made:
            arguments = values.arguments_for(signature, given, seeding)
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            call = Call(subject, signature, arguments, self._calling.threads, folder)
            return call, arguments, call.run(bounds)

        is_all_given = given and all(each.values is not None for each in given)
        seedings = values.SEEDINGS[:1] if is_all_given else values.SEEDINGS
        if not self._seeding and is_onnx(subject.model):
            for seeding in seedings:
                arguments = values.arguments_for(signature, given, seeding)
                found = self._references.of_onnx(subject.model, arguments)
                if not isinstance(found, str) and are_finite(found.outputs):
                    self._seeding = seeding
                    break
        if self._seeding:
            return attempt(self._seeding)
        self._seeding, made = _first_that_suits(seedings, attempt)
        return made


def _first_that_suits(
    seedings: Sequence[Seeding], attempt: Callable[[Seeding], _Made]
) -> tuple[Seeding, _Made]:
    """The first call with finite outputs, or else the first that returned at all."""
    returned: list[tuple[Seeding, _Made]] = []
    for seeding in seedings:
        try:
            returned.append((seeding, made := attempt(seeding)))
        except CallFailed as error:
            if returned:
                break
            if "crashed" not in str(error) or seeding == seedings[-1]:
                raise  # Only a crash, as in a division by zero, can come from the values.
        else:
            if are_finite(made[2].outputs or ()):
                return returned[-1]
    return returned[0]


def timed(checked: Sequence[Checked]) -> list[Execution]:
    """The executions with their times, which are taken in turns."""
    timers = [each.timer for each in checked if each.timer]
    for timer in timers:
        timer.probe()
    turns = time_in_turns(timers)
    return [
        each.timer.added_to(each.execution, turns) if each.timer else each.execution
        for each in checked
    ]


def _type_names(subject: Subject, arguments: Sequence[Argument]) -> list[str]:
    """A kernel's name ends with the types that it computes in."""
    kernels = [each.name.rpartition("_")[2] for each in subject.entry.kernels or ()]
    return [*kernels, *(each.type.element for each in arguments)]


def _device_of(call: Call) -> str | None:
    if not call.is_on_cpu:
        return call.runtime.device_name(next(d for d in call.drivers if "local" not in d))
    if call.runtime.launcher or not os.path.exists("/proc/cpuinfo"):
        return None
    with open("/proc/cpuinfo", errors="replace") as file:
        found = re.search(r"(?m)^model name\s*: (.+)", file.read(1 << 14))
    return found[1] if found else None
