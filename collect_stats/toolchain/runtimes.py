"""Finds IREE's native runtime, and asks it which devices and flags it has."""

import functools
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from collect_stats.errors import FileError, UsageError
from collect_stats.files import as_text
from collect_stats.toolchain.compiler import Toolchain, find_tool, output_of
from collect_stats.toolchain.programs import wheel_version, wrapped_packages

RUN_TOOL, BENCHMARK_TOOL = "iree-run-module", "iree-benchmark-module"


class Runtime(NamedTuple):
    """A folder of IREE's tools, and the command that is put in front of them."""

    folder: str
    version: str | None
    launcher: tuple[str, ...] = ()

    def argv(self, tool: str, *arguments: str) -> list[str]:
        return [*self.launcher, os.path.join(self.folder, tool), *arguments]

    def has_tool(self, tool: str) -> bool:
        """Whether it is there. Behind a launcher the folder may be another machine's."""
        is_remote = self.launcher and not os.path.exists(os.path.join(self.folder, RUN_TOOL))
        return bool(is_remote) or os.path.exists(os.path.join(self.folder, tool))

    def has_flag(self, tool: str, flag: str) -> bool:
        return f"\n{flag}=" in _answer_to(tuple(self.argv(tool, "--help")))

    def drivers(self) -> set[str]:
        """The drivers that have a device."""
        return set(re.findall(r"(?m)^([\w-]+)://", self._answer("--list_devices")))

    def device_name(self, driver: str) -> str | None:
        found = re.search(r"(?m)^# --device=.*\n#\s+(.+)", self._answer(f"--dump_devices={driver}"))
        return found[1].strip() if found else None

    def _answer(self, flag: str) -> str:
        return _answer_to(tuple(self.argv(RUN_TOOL, flag)))


@functools.lru_cache
def _answer_to(argv: Sequence[str]) -> str:
    return output_of(list(argv))


def parse_launcher(command: str | Sequence[str] | None) -> tuple[str, ...]:
    """The words of `--launcher`, whose program works from any folder."""
    try:
        words = shlex.split(command) if isinstance(command, str) else list(command or ())
    except ValueError as error:
        raise UsageError(f"--launcher: {error}") from None
    if not words:
        return ()
    if not (program := shutil.which(words[0])):
        raise UsageError(f"--launcher: there is no program {as_text(words[0])}")
    return (os.path.abspath(program), *words[1:])


@functools.lru_cache
def find_runtime(
    folder: str | None, toolchain: Toolchain | None, launcher: tuple[str, ...]
) -> Runtime | None:
    """The runtime in `folder`, else the toolchain's, else the one beside Python or on PATH."""
    if folder is None:
        tool = toolchain.tool(RUN_TOOL) if toolchain else find_tool(RUN_TOOL)
    elif not (tool := _tool_under(folder)):
        if launcher:
            return Runtime(folder, None, launcher)
        raise FileError(
            as_text(folder), f"has no {RUN_TOOL}; give --runtime the folder that has it"
        )
    if tool is None:
        return None
    # pip's wrapper is a Python program, whose start-up and memory are not the module's.
    behind = wrapped_packages(tool, "iree._runtime_libs")
    native = behind[0] if behind else Path(os.path.abspath(tool)).parent
    return Runtime(str(native), _version_in(native), launcher)


def _tool_under(folder: str) -> str | None:
    """The tool in a folder, a virtual environment, a build or an unpacked wheel."""
    inside = ("", "iree/_runtime_libs", "bin", "tools")
    paths = [*(os.path.join(folder, each, RUN_TOOL) for each in inside), folder]
    return next((p for p in paths if os.path.basename(p) == RUN_TOOL and os.path.isfile(p)), None)


def _version_in(folder: Path) -> str | None:
    """A wheel's version. The tools themselves tell none."""
    return wheel_version(folder.parent.parent, "iree-base-runtime")
