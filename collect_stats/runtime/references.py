"""Judges a module's outputs: against ONNX Runtime's, or those of the modules run before it."""

import importlib.util
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from collect_stats.digests import file_digest
from collect_stats.errors import FileError
from collect_stats.model.execution import Execution
from collect_stats.process.children import Bounds, Command
from collect_stats.runtime.calls import run_commands
from collect_stats.runtime.outputs import difference, tolerance_for
from collect_stats.runtime.values import Argument, Array, is_integer

_ONNX_REFERENCE = str(Path(__file__).with_name("onnx_reference.py"))


class Answer(NamedTuple):
    """The outputs of a call, and what they were made from."""

    outputs: list[Array]
    types: list[str]  # Names that tell which types it computes in.
    arguments: list[Argument]
    model: str | None


def is_onnx(model: str | None) -> bool:
    return model is not None and model.lower().endswith(".onnx")


class References:
    """The first answer that is judged is the baseline of all the others."""

    def __init__(
        self, tolerance: float | None, allowed_types: Sequence[str], bounds: Bounds, scratch: Path
    ) -> None:
        self._tolerance, self._allowed_types = tolerance, allowed_types
        self._bounds, self._scratch = bounds, scratch
        self._onnx: dict[object, Answer | str] = {}
        self._firsts: list[Answer] = []  # Of each model.

    def judged(self, execution: Execution, own: Answer) -> Execution:
        """The execution with its error, which for another model's export is the baseline's."""
        baseline = self._firsts[0] if self._firsts else None
        first = next((each for each in self._firsts if _is_same_model(each.model, own.model)), None)
        if first is None:
            self._firsts.append(own)
        found = self.of_onnx(own.model, own.arguments) if is_onnx(own.model) else None
        if isinstance(found, str):
            execution = replace(execution, reason=f"ONNX Runtime gave no reference: {found}")
        if isinstance(found, Answer):
            execution = self._against(found, own, replace(execution, reference="onnxruntime"))
        elif first and _are_alike(first.arguments, own.arguments):
            execution = self._against(first, own, replace(execution, reference="baseline"))
        if baseline is None or baseline is first or execution.is_broken:
            return execution
        if not _are_alike(baseline.arguments, own.arguments):
            return execution
        execution = replace(execution, reference="baseline")
        return self._against(baseline, own, execution, is_same_model=False)

    def _against(
        self,
        reference: Answer,
        own: Answer,
        execution: Execution,
        *,
        is_same_model: bool = True,
    ) -> Execution:
        found, tolerance = difference(own.outputs, reference.outputs), self._tolerance
        if tolerance is None and is_same_model:
            tolerance = tolerance_for(
                [*reference.types, *self._allowed_types], [*reference.outputs, *own.outputs]
            )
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

    def of_onnx(self, model: str | None, arguments: list[Argument]) -> Answer | str:
        """What ONNX Runtime gives, or why it gives nothing."""
        assert model
        key = (model, *((str(each.type), hash(each.values.tobytes())) for each in arguments))
        if key not in self._onnx:
            self._onnx[key] = self._run_onnx(model, arguments)
        return self._onnx[key]

    def _run_onnx(self, model: str, arguments: list[Argument]) -> Answer | str:
        if not importlib.util.find_spec("onnxruntime"):
            python = shlex.quote(sys.executable)
            return f"it is not installed; run `{python} -m pip install onnxruntime`"
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder, names = Path(name), [f"input-{at}.npy" for at in range(len(arguments))]
            for file, argument in zip(names, arguments, strict=True):
                np.save(folder / file, argument.values)
            argv = [sys.executable, "-P", _ONNX_REFERENCE, os.path.abspath(model), *names]
            [finished] = run_commands([Command(argv, folder / "log", folder)], self._bounds)
            if finished.failure:
                return finished.failure.removeprefix("failed with exit code 1: error: ")
            count = len(list(folder.glob("[0-9]*.npy")))
            outputs = [np.load(folder / f"{index}.npy") for index in range(count)]
            return Answer(outputs, (folder / "types").read_text().split(), arguments, model)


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
        return [(each.values.shape, is_integer(each.type.element)) for each in arguments]

    return kinds(one) == kinds(other)
