"""One function of one module with its arguments, as IREE's tools are told to call it."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from collect_stats.errors import CollectStatsError, FormatError
from collect_stats.extras import how_to_install
from collect_stats.model.report import Entry
from collect_stats.process.children import Bounds, Command, Finished, run_in_turns
from collect_stats.runtime.signatures import Signature
from collect_stats.runtime.values import Argument, Array, dtype_of
from collect_stats.toolchain.runtimes import RUN_TOOL, Runtime

_GPU_DRIVERS = {"vulkan": "vulkan", "cuda": "cuda", "rocm": "hip", "metal": "metal"}
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_RESULT = re.compile(r"(?m)^result\[\d+\]: (?:hal\.buffer_view\n)?((?:\d+x)*)([^=\s]+)=")
_OTHER_RELEASE = re.compile(
    r"version mismatch|signature mismatch|required module features|unable to resolve required"
    r"|executable version \d+, runtime|no type registered with name"
)
_OTHER_DEVICE = re.compile(
    r"HAL device .* not found or unavailable|none of the executable binaries|creating driver"
    r"|required module '.*' not registered|cannot run /|Exec format error|Could not open '"
)
_SOURCE_PLACE = re.compile(r"\S*:\d+: (?=[A-Z_]+; )")


class CannotRun(CollectStatsError):
    """The module cannot be tried here, which is no fault of its own."""


class OtherTarget(CannotRun):
    """The module is for a device or a system that is not at hand."""


class CallFailed(CollectStatsError):
    """The module does not load, or its call fails, crashes or hangs."""


class Subject(NamedTuple):
    """A module to run. Its entry has the paths of its parameter files."""

    entry: Entry
    path: str | None  # None for one that lies inside another file.
    runtime: Runtime | None
    model: str | None = None
    inputs: tuple[str, ...] = ()  # A suite's, for when the user gives none.
    function: str | None = None
    is_stand_in: bool = False


class Returned(NamedTuple):
    """What a call gave. `outputs` is None if they are of a kind that cannot be read."""

    outputs: list[Array] | None
    finished: Finished


def drivers_for(subject: Subject, threads: int) -> list[str]:
    """The drivers that run the module here. Raises CannotRun, with the reason, if none does."""
    module, runtime = subject.entry.module, subject.runtime
    if not module or module.container not in ("zip", "flat") or not subject.path:
        raise OtherTarget("only a .vmfb file of its own can be run")
    if module.library or module.library_bytes != 0:
        raise OtherTarget("its kernels are in a static library, which only its own program links")
    if runtime is None:
        raise CannotRun(
            f"{RUN_TOOL} was not found; {how_to_install('compile')}, or give --runtime DIR"
        )
    unplaced = {each.status for each in subject.entry.loaded_parameters if not each.file}
    if unplaced == {"unchecked"}:
        raise CannotRun("its parameter file is not at hand; give that with --parameters")
    machine = _MACHINES.get(platform.machine().lower(), platform.machine().lower())
    local = "local-sync" if threads == 1 else "local-task"
    drivers = []
    for target in subject.entry.targets or ["vmvx"]:
        if driver := _GPU_DRIVERS.get(target):
            drivers += [driver] if driver in runtime.drivers() else []
        elif target in ("vmvx", machine) or (runtime.launcher and not subject.is_stand_in):
            drivers.append(local)
    if not drivers:
        targets = " or ".join(subject.entry.targets)
        hint = "" if targets in _GPU_DRIVERS else "; --runtime and --launcher reach one"
        raise OtherTarget(f"there is no {targets} device here{hint}")
    return list(dict.fromkeys(drivers))


class Call:
    """Lays a call out in `folder`. All its paths are relative, so a launcher can copy it away."""

    def __init__(
        self,
        subject: Subject,
        signature: Signature,
        arguments: Sequence[Argument],
        threads: int,
        folder: Path,
    ) -> None:
        assert subject.runtime
        assert subject.path
        self.subject, self.signature, self.folder = subject, signature, folder
        self.runtime, self.drivers = subject.runtime, drivers_for(subject, threads)
        (folder / "module.vmfb").symlink_to(os.path.abspath(subject.path))
        self._flags = [
            *(f"--device={driver}" for driver in self.drivers),
            *([f"--task_topology_group_count={threads}"] if threads > 1 else []),
            *self._parameter_flags(),
            "--module=module.vmfb",
            f"--function={signature.function}",
            *(f"--input={self._written(index, each)}" for index, each in enumerate(arguments)),
        ]

    @property
    def is_on_cpu(self) -> bool:
        return all(driver.startswith("local") for driver in self.drivers)

    @property
    def has_cpu_clock(self) -> bool:
        """Whether its CPU time is its latency, as it is on one thread."""
        return self.drivers == ["local-sync"]

    def _parameter_flags(self) -> list[str]:
        keys = self.subject.entry.loaded_parameters
        files = dict.fromkeys((each.scope, each.file) for each in keys if each.file)
        flags = []
        for index, (scope, path) in enumerate(files):
            name = f"parameters-{index}{os.path.splitext(path)[1]}"
            (self.folder / name).symlink_to(os.path.abspath(path))
            flags.append(f"--parameters={scope}={name}" if scope else f"--parameters={name}")
        return flags

    def _written(self, index: int, argument: Argument) -> str:
        if argument.type.shape is None:
            return str(argument.values.item() + 0)  # The sum makes a number of a truth value.
        (self.folder / f"input-{index}.bin").write_bytes(argument.values.tobytes())
        return f"{argument.type}=@input-{index}.bin"

    def command(self, tool: str, *more: str) -> Command:
        return Command(
            self.runtime.argv(tool, *self._flags, *more), self.folder / "log", self.folder
        )

    def run(self, bounds: Bounds) -> Returned:
        """Calls the function once. Raises CallFailed, or CannotRun if the runtime is to blame."""
        names = [f"output-{index}.npy" for index in range(self.signature.result_count)]
        flags = [f"--output=@{name}" for name in names]
        finished, log = self._ran(bounds, *flags)
        if finished.failure and "outputting results" in log:  # They are not all numpy's kind.
            return Returned(self._raw_outputs(bounds), finished._replace(failure=None))
        self.require_success(finished)
        try:
            outputs = [np.load(self.folder / name, allow_pickle=False) for name in names]
        except (OSError, ValueError, EOFError):
            if self.runtime.launcher:
                raise CannotRun("the launcher did not bring the files output-*.npy back") from None
            return Returned(self._raw_outputs(bounds), finished)
        return Returned(outputs, finished)

    def _raw_outputs(self, bounds: Bounds) -> list[Array] | None:
        """Takes two calls: one prints the types, and one writes the bytes."""
        finished, log = self._ran(bounds, "--output_max_element_count=0")
        self.require_success(finished)
        types = _RESULT.findall(log)
        names = [f"output-{index}.bin" for index in range(self.signature.result_count)]
        if (
            len(types) != len(names)
            or self._ran(bounds, *(f"--output=@{n}" for n in names))[0].failure
        ):
            return None
        try:
            return [
                np.fromfile(self.folder / name, np.uint8)
                .view(dtype_of(element))
                .reshape([int(size) for size in shape.split("x")[:-1]])
                for name, (shape, element) in zip(names, types, strict=True)
            ]
        except (FormatError, OSError, ValueError):
            return None

    def _ran(self, bounds: Bounds, *more: str) -> tuple[Finished, str]:
        [finished] = run_commands([self.command(RUN_TOOL, *more)], bounds)
        return finished, self.log()

    def log(self) -> str:
        with open(self.folder / "log", errors="replace") as file:
            return file.read(1 << 24)

    def require_success(self, finished: Finished) -> None:
        """Raises the error that says whose fault a failure is."""
        if not finished.failure:
            return
        # Where in IREE's own source a status was made is nothing to its user.
        message = _SOURCE_PLACE.sub("", finished.failure).removeprefix("failed with exit code 1: ")
        message = message.partition("; `")[0].removesuffix(": EXEC @" + self.signature.function)
        if _OTHER_RELEASE.search(message):
            raise CannotRun(
                f"the runtime {self.runtime.version or self.runtime.folder} is of another release "
                f"({message.partition('; loading')[0]}); give the module's own with --runtime"
            )
        if _OTHER_DEVICE.search(message):
            raise OtherTarget(f"this runtime cannot take it: {message}")
        if "SIGILL" in message and _names_a_cpu(self.subject.entry):
            raise OtherTarget("it is compiled for a CPU with instructions that this one lacks")
        if self.runtime.launcher and not self.runtime.drivers():
            raise CannotRun(f"the launcher does not start {RUN_TOOL}: {message}")
        raise CallFailed(message)


def run_commands(commands: Sequence[Command], bounds: Bounds) -> list[Finished]:
    return run_in_turns(commands, bounds.stop, bounds.timeout, None, bounds.memory_limit)


def _names_a_cpu(entry: Entry) -> bool:
    flags = entry.measurement.flags if entry.measurement else ()
    return any(re.search(r"target-cpu(?:-features)?(?!=?host|=?generic|-)", flag) for flag in flags)
