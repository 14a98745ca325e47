"""Runs modules: whether each loads, whether its answers are right, and how long a call takes."""

import importlib.util
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from collect_stats.digests import file_digest
from collect_stats.errors import CollectStatsError, FileError
from collect_stats.model.execution import Execution
from collect_stats.process.children import Bounds, Command
from collect_stats.runtime import values
from collect_stats.runtime.calls import (
    Call,
    CallFailed,
    OtherTarget,
    Returned,
    Subject,
    drivers_for,
    run_commands,
)
from collect_stats.runtime.latency import Timer, time_in_turns
from collect_stats.runtime.outputs import are_finite, difference, tolerance_for
from collect_stats.runtime.signatures import NoSuchFunction, Signature, find_signature
from collect_stats.runtime.values import Argument, Array, GivenInput, InputsDoNotFit, Seeding
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.runtimes import Runtime, find_runtime

# Without `--timeout`, a call that takes this long counts as a hang.
USUAL_TIMEOUT_SECONDS = 120
_ONNX_REFERENCE = str(Path(__file__).with_name("onnx_reference.py"))
_NO_ONNXRUNTIME = "onnxruntime is not installed; it is in the extra collect-stats[compile]"

_Made = tuple[Call, list[Argument], Returned]


class Calling(NamedTuple):
    """How modules are called and judged."""

    inputs: tuple[GivenInput, ...] = ()
    function: str | None = None
    threads: int = 1
    tolerance: float | None = None
    runtime_folder: str | None = None
    launcher: tuple[str, ...] = ()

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


class _Reference(NamedTuple):
    """Outputs to hold others against, and what they were made from."""

    outputs: list[Array]
    types: list[str]  # Names that tell which types it computes in.
    arguments: list[Argument]
    model: str | None


class Examiner:
    """Checks modules that are compared with each other. The first is the baseline."""

    def __init__(self, calling: Calling, bounds: Bounds, scratch: Path) -> None:
        self._calling, self._scratch = calling, scratch
        self._bounds = bounds._replace(timeout=bounds.timeout or USUAL_TIMEOUT_SECONDS)
        self._seeding: Seeding | None = None  # Settled by the first that gives outputs.
        self._onnx: dict[object, _Reference | str] = {}
        self._baseline: _Reference | None = None

    def check(
        self, subject: Subject, *, is_baseline: bool, timeout: float | None = None
    ) -> Checked:
        """Calls a module once, and judges its outputs."""
        runtime, bounds = (
            subject.runtime,
            self._bounds._replace(timeout=timeout or self._bounds.timeout),
        )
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
            own = _Reference(
                returned.outputs, _type_names(subject, arguments), arguments, subject.model
            )
            execution = self._judged(execution, own)
            if is_baseline:
                self._baseline = own
        timer = Timer(call, returned.finished, bounds)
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
        if not self._seeding and _is_onnx(subject.model):
            for seeding in seedings:
                arguments = values.arguments_for(signature, given, seeding)
                found = self._onnx_reference(subject.model, arguments)
                if not isinstance(found, str) and are_finite(found.outputs):
                    self._seeding = seeding
                    break
        if self._seeding:
            return attempt(self._seeding)
        self._seeding, made = _first_that_suits(seedings, attempt)
        return made

    def _judged(self, execution: Execution, own: _Reference) -> Execution:
        """The execution with the error against ONNX Runtime, or else against the baseline."""
        baseline = self._baseline
        is_same_model = baseline is not None and _is_same_model(baseline.model, own.model)
        if _is_onnx(own.model):
            found = self._onnx_reference(own.model, own.arguments)
            if isinstance(found, str):
                execution = replace(execution, reason=f"ONNX Runtime gave no reference: {found}")
            else:
                execution = self._against(found, own, replace(execution, reference="onnxruntime"))
                if is_same_model or execution.is_broken:
                    return execution
        if baseline is None or not _are_alike(baseline.arguments, own.arguments):
            return execution
        execution = replace(execution, reference="baseline")
        return self._against(baseline, own, execution, is_same_model=is_same_model)

    def _against(
        self,
        reference: _Reference,
        own: _Reference,
        execution: Execution,
        *,
        is_same_model: bool = True,
    ) -> Execution:
        found, tolerance = difference(own.outputs, reference.outputs), self._calling.tolerance
        if tolerance is None and is_same_model:
            tolerance = tolerance_for(reference.types, [*reference.outputs, *own.outputs])
        execution = replace(execution, max_error=found.max_error, tolerance=tolerance)
        if found.fault:
            is_verdict = found.is_comparable or tolerance is not None
            return replace(execution, status="wrong" if is_verdict else "ok", reason=found.fault)
        if tolerance is not None and found.max_error is not None and found.max_error > tolerance:
            name = "ONNX Runtime's" if execution.reference == "onnxruntime" else "the baseline's"
            reason = (
                f"output {found.output + 1} differs from {name} by {found.max_error:.2g} of its "
                f"largest value, and the tolerance is {tolerance:g}"
            )
            return replace(execution, status="wrong", reason=reason)
        return execution

    def _onnx_reference(self, model: str | None, arguments: list[Argument]) -> _Reference | str:
        """What ONNX Runtime gives, or why it gives nothing."""
        assert model
        key = (model, *((str(each.type), hash(each.values.tobytes())) for each in arguments))
        if key not in self._onnx:
            self._onnx[key] = self._run_onnx(model, arguments)
        return self._onnx[key]

    def _run_onnx(self, model: str, arguments: list[Argument]) -> _Reference | str:
        if not importlib.util.find_spec("onnxruntime"):
            return _NO_ONNXRUNTIME
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder, names = Path(name), [f"input-{at}.npy" for at in range(len(arguments))]
            for file, argument in zip(names, arguments, strict=True):
                np.save(folder / file, argument.values)
            argv = [sys.executable, "-P", _ONNX_REFERENCE, os.path.abspath(model), *names]
            # The user's limits are for the module, which may well need less.
            bounds = Bounds(
                self._bounds.stop, max(self._bounds.timeout or 0, USUAL_TIMEOUT_SECONDS)
            )
            [finished] = run_commands([Command(argv, folder / "log", folder)], bounds)
            if finished.failure:
                return finished.failure.removeprefix("failed with exit code 1: error: ")
            count = len(list(folder.glob("[0-9]*.npy")))
            outputs = [np.load(folder / f"{index}.npy") for index in range(count)]
            return _Reference(outputs, (folder / "types").read_text().split(), arguments, model)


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


def _is_onnx(model: str | None) -> bool:
    return model is not None and model.lower().endswith(".onnx")


def _is_same_model(one: str | None, other: str | None) -> bool:
    """Whether two modules are known to come from one model."""
    if not one or not other:
        return False
    try:
        return one == other or file_digest(one) == file_digest(other)
    except FileError:
        return False


def _are_alike(one: Sequence[Argument], other: Sequence[Argument]) -> bool:
    """Whether two calls got the same values, but for their precision."""

    def kinds(arguments: Sequence[Argument]) -> list[object]:
        return [(each.values.shape, values.is_integer(each.type.element)) for each in arguments]

    return kinds(one) == kinds(other)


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
