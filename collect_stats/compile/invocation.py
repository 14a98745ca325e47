"""Runs the compiler in scratch folders, several invocations taking turns."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmark_defs.paths import MODULE_DIR_VARIABLE, MODULE_FILENAME, STATISTICS_FLAGS
from collect_stats.compile.cache.surroundings import TOOLCHAIN_VARIABLE
from collect_stats.compile.staging import staged
from collect_stats.process.children import Bounds, Command, Finished, Ticking, run_in_turns
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.flags import bare_name


class Invocation(msgspec.Struct, frozen=True):
    """A compiler's command line, with all that another machine needs to run it."""

    compiler: Compiler
    model: str
    flags: tuple[str, ...]
    inputs: dict[str, str]  # The file behind each relative path that `model` and `flags` use.
    folders: tuple[str, ...]  # That must be there, though no input may be in them.
    programs: tuple[str, ...]  # That the flags name, to be found on PATH.


class Placed(NamedTuple):
    """An invocation, the folder that is its own, and the flags that this one run adds."""

    invocation: Invocation
    workspace: Path
    more_flags: Sequence[str] = ()
    ticking: Ticking | None = None
    statistics_flags: Sequence[str] = STATISTICS_FLAGS

    @property
    def files(self) -> Path:
        """Where the compiler runs. Afterwards it holds only what the compiler wrote."""
        return self.workspace / "files"

    @property
    def log(self) -> Path:
        return self.workspace / "log"

    @contextlib.contextmanager
    def aside(self, more_flags: Sequence[str]) -> Iterator["Placed"]:
        """The same invocation with other flags, in a workspace that lasts for the block."""
        with tempfile.TemporaryDirectory(dir=self.workspace) as workspace:
            yield Placed(self.invocation, Path(workspace), more_flags)


def compile_in_turns(compiles: Sequence[Placed], bounds: Bounds) -> list[Finished]:
    if not compiles:
        return []
    commands = []
    with contextlib.ExitStack() as stack:
        for each in compiles:
            own = each.invocation
            # The input's spelling is stored in the module, so every input goes by a relative name.
            stack.enter_context(staged(each.files, own.model, own.inputs, own.folders))
            flags = [*own.flags, *each.statistics_flags, *each.more_flags, "-o", MODULE_FILENAME]
            flags = [flag.replace(MODULE_DIR_VARIABLE, ".") for flag in flags]
            argv = [own.compiler.executable, bare_name(own.model), *flags]
            commands.append(Command(argv, each.log, each.files, each.ticking))
        temporary = stack.enter_context(tempfile.TemporaryDirectory(dir=compiles[0].workspace))
        results = run_in_turns(
            commands, bounds.stop, bounds.timeout, _environment(temporary), bounds.memory_limit
        )
    for index, each in enumerate(compiles):
        if not results[index].failure and not (each.files / MODULE_FILENAME).is_file():
            results[index] = results[index]._replace(failure="ended well, but wrote no module")
    return results


def _environment(temporary: str) -> dict[str, str]:
    """Our environment, with relative paths that still lead somewhere, and a TMPDIR of its own."""
    search_path = os.pathsep.join(map(os.path.abspath, os.get_exec_path()))
    paths = {
        name: os.path.abspath(value)
        for name, value in os.environ.items()
        if TOOLCHAIN_VARIABLE.fullmatch(name) and "/" in value and os.path.exists(value)
    }
    return os.environ | paths | {"PATH": search_path, "TMPDIR": temporary}
