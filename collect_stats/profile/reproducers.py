"""Writes kernels as files that compile on their own."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from benchmark_defs.paths import MODULE_DIR_VARIABLE, safe_name
from collect_stats import limits
from collect_stats.compile.invocation import Bounds, Invocation, Placed, compile_in_turns
from collect_stats.compile.own_files import OwnFiles, head_of
from collect_stats.digests import file_digest
from collect_stats.errors import CollectStatsError
from collect_stats.files import as_text, naming, replacing
from collect_stats.profile.banners import executable_named_in

_SOURCES_FLAG = "--iree-hal-dump-executable-sources-to"
_ALONE = "--compile-mode=hal-executable"
# These speak of the whole program, or of its module.
_NOT_FOR_A_KERNEL = ("--compile-", "--output-format")


class NoReproducers(CollectStatsError):
    """The compiler did not write its kernels out."""


def write_reproducers(
    side: Invocation,
    executables: Collection[str],
    flags: Sequence[str],
    destination: Path,
    scratch: Path,
    bounds: Bounds,
) -> dict[str, str]:
    """The command for each executable that could be written. `flags` work from any folder.

    Writing kernels out changes the module, so this takes a compile of its own. That ends before
    any kernel is compiled, and so before the slow or failing part.
    """
    commands: dict[str, str] = {}
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        sources = Path(folder, "sources")
        more = [
            f"{_SOURCES_FLAG}={sources}",
            "--compile-to=executable-sources",
            "--emit-mlir-bytecode",
        ]
        placed = Placed(side, Path(folder, "side"), Path(folder, "side.log"), more)
        [finished] = compile_in_turns([placed], bounds)
        if finished.failure and not sources.exists():
            raise NoReproducers(f"with {_SOURCES_FLAG} the compiler {finished.failure}")
        taken: set[str] = set()
        own = OwnFiles(destination, lambda name: _opens_with_command(destination / name))
        for source in sorted(sources.glob("*.mlir")):
            if (name := _executable_in(source)) not in executables:
                continue
            stem = safe_name(name)
            while stem.lower() in taken:
                stem += "_"
            taken.add(stem.lower())
            target = Path(os.path.abspath(destination), f"{stem}.mlir")
            commands[name] = _command(side.compiler.path, target, flags)
            _copy_under(commands[name], source, target, own)
    return commands


def _executable_in(source: Path) -> str:
    with open(source, "rb") as file:
        while line := file.readline(limits.LOG_LINE_BYTES):
            if name := executable_named_in(line):
                return name
    return ""


def _command(compiler: str, source: Path, flags: Sequence[str]) -> str:
    kept = [
        flag.replace(MODULE_DIR_VARIABLE, ".")
        for flag in flags
        if not flag.startswith(_NOT_FOR_A_KERNEL)
    ]
    output = source.with_suffix(".bin")
    return as_text(shlex.join([compiler, str(source), _ALONE, *kept, "-o", str(output)]))


def _opens_with_command(path: Path) -> bool:
    line = head_of(path).partition(b"\n")[0]
    return line.startswith(b"// ") and _ALONE.encode() in line


def _copy_under(command: str, source: Path, target: Path, own: OwnFiles) -> None:
    """The file opens with its command, so that it can be sent on alone."""
    comment = "".join(f"// {line}\n" for line in command.splitlines())
    with naming(target, "written"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft, open(draft, "wb") as file, open(source, "rb") as kernel:
            file.write(comment.encode())
            shutil.copyfileobj(kernel, file)
            file.flush()
            digests = {target.name: file_digest(draft)}
            own.check(digests)
            own.note(digests)
        own.settle(digests)
