"""Runs the compiler once for each side, in scratch folders."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmark_defs.paths import MODULE_DIR_VARIABLE, MODULE_FILENAME, STATISTICS_FLAGS
from collect_stats.compile.cache.surroundings import TOOLCHAIN_VARIABLE
from collect_stats.compile.staging import staged
from collect_stats.process.children import Command, Finished, Watch, run_in_turns
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.flags import bare_name


class Invocation(msgspec.Struct, frozen=True):
    """`inputs` holds the file behind each relative path that `model` and `flags` use."""

    compiler: Compiler
    model: str
    flags: tuple[str, ...]
    inputs: dict[str, str]
    folders: tuple[str, ...]  # That must be there, though no input may be in them.
    programs: tuple[str, ...]  # That the flags name, to be found on PATH.


class Placed(NamedTuple):
    """An invocation, where it runs and logs, and the flags that this one run adds."""

    side: Invocation
    folder: Path
    log: Path
    more_flags: Sequence[str] = ()
    watch: Watch | None = None


class Bounds(NamedTuple):
    """What ends a compile early."""

    stop: threading.Event
    timeout: float | None = None
    memory_limit: int | None = None


def compile_in_turns(sides: Sequence[Placed], bounds: Bounds) -> list[Finished]:
    if not sides:
        return []
    commands = []
    with contextlib.ExitStack() as stack:
        for side, folder, log, more_flags, watch in sides:
            # The input's spelling is stored in the module, so every input goes by a relative name.
            stack.enter_context(staged(folder, side.model, side.inputs, side.folders))
            flags = [*side.flags, *STATISTICS_FLAGS, *more_flags, "-o", MODULE_FILENAME]
            flags = [flag.replace(MODULE_DIR_VARIABLE, ".") for flag in flags]
            argv = [side.compiler.executable, bare_name(side.model), *flags]
            commands.append(Command(argv, log, folder, watch))
        environment = _environment(
            stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent))
        )
        results = run_in_turns(
            commands, bounds.stop, bounds.timeout, environment, bounds.memory_limit
        )
    for index, each in enumerate(sides):
        if not results[index].failure and not (each.folder / MODULE_FILENAME).is_file():
            results[index] = results[index]._replace(failure="ended well, but wrote no module")
    return results


def _environment(temporary: str) -> dict[str, str]:
    """Ours, with relative paths that still lead somewhere, and nothing left by a killed linker."""
    search_path = os.pathsep.join(map(os.path.abspath, os.get_exec_path()))
    paths = {
        name: os.path.abspath(value)
        for name, value in os.environ.items()
        if TOOLCHAIN_VARIABLE.fullmatch(name) and "/" in value and os.path.exists(value)
    }
    return os.environ | paths | {"PATH": search_path, "TMPDIR": temporary}
