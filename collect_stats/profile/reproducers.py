"""Writes kernels as files that compile on their own."""

import os
import shlex
import shutil
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_DIR_VARIABLE, safe_name
from collect_stats import limits
from collect_stats.compile.engine import Engine
from collect_stats.compile.invocation import compile_in_turns
from collect_stats.compile.own_files import OwnFiles, head_of
from collect_stats.compile.spec import CompileResult, CompileSpec
from collect_stats.digests import file_digest
from collect_stats.errors import CollectStatsError, FileError, Warn
from collect_stats.files import StrPath, as_text, naming, replacing
from collect_stats.model.report import Problem
from collect_stats.profile.banners import executable_named_in

_SOURCES_FLAG = "--iree-hal-dump-executable-sources-to"
_UP_TO_SOURCES = ("--compile-to=executable-sources", "--emit-mlir-bytecode")
_ALONE = "--compile-mode=hal-executable"
# These speak of the whole program, or of its module.
_NOT_FOR_A_KERNEL = ("--compile-", "--output-format")


def with_reproducers(
    result: CompileResult, engine: Engine, destination: StrPath, slowest: int, warn: Warn
) -> CompileResult:
    """Writes out the failing or the slowest kernels. What goes wrong here spoils nothing else."""
    spec, entry = result.spec, result.entry
    kernels = (entry and entry.profile and entry.profile.kernels) or ()
    wanted = [each.executable or each.name for each in kernels[:slowest]]
    wanted += [each.executable for each in (result.site.culprits if result.site else ())]
    if not wanted or engine.bounds.stop.is_set():
        return result
    folder = Path(destination, spec.folder or "")
    try:
        commands = _write(spec, engine, wanted, folder)
    except CancelledError:
        return result
    except FileError as error:
        return replace(result, problems=(*result.problems, Problem(error.path, error.cause)))
    except CollectStatsError as error:
        problem = Problem(as_text(folder), f"no reproducers: {error}")
        return replace(result, problems=(*result.problems, problem))
    if lacking := [name for name in wanted if name not in commands]:
        warn(f"{spec.info.name}: the compiler wrote no source for {', '.join(lacking)}")
    if not entry or not entry.profile:
        [failure] = result.problems
        return replace(result, problems=(replace(failure, reproducer=commands.get(wanted[0])),))
    kernels = tuple(replace(k, reproducer=commands.get(k.executable or "")) for k in kernels)
    return replace(result, entry=replace(entry, profile=replace(entry.profile, kernels=kernels)))


def _write(
    spec: CompileSpec, engine: Engine, executables: Collection[str], destination: Path
) -> dict[str, str]:
    """Writes the executables, and gives the command that compiles each.

    Writing kernels out changes the module, so this takes a compile of its own. That ends before
    any kernel is compiled, and so before the slow or failing part.
    """
    commands: dict[str, str] = {}
    flags = spec.toolchain.spelt(flag.absolute for flag in spec.flags)
    with engine.placed(spec) as placed:
        sources = placed.workspace / "sources"
        more = [f"{_SOURCES_FLAG}={sources}", *_UP_TO_SOURCES]
        [finished] = compile_in_turns([placed._replace(more_flags=more)], engine.bounds)
        if finished.failure and not sources.exists():
            raise CollectStatsError(f"with {_SOURCES_FLAG} the compiler {finished.failure}")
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
            commands[name] = _command(spec.toolchain.compiler, target, flags)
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
    """Copies a kernel under a comment with its command, so that it can be sent on alone."""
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
