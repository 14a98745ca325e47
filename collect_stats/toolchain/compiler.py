"""Finds iree-compile and the tools that belong to it, and tells one build of it from another."""

import functools
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from benchmark_defs.target_flags import OLD_ROCM_TARGET_FLAG, ROCM_TARGET_FLAG, flag_name
from collect_stats.digests import digest_of, file_digest, stamp
from collect_stats.errors import CollectStatsError, FileError
from collect_stats.extras import how_to_install
from collect_stats.files import StrPath, as_text
from collect_stats.process.children import Command, run_in_turns
from collect_stats.process.scratch import scratch_folder
from collect_stats.toolchain.programs import (
    COMPILER_WHEEL,
    PROBE_SECONDS,
    companions,
    wheel_version,
    wrapped_packages,
)

COMPILER = "iree-compile"
NATIVE_COMPILER = f"iree/compiler/_mlir_libs/{COMPILER}"  # In a wheel.
_SYSTEM_FOLDERS = ("/lib", "/usr/lib", "/System/")


class Compiler(msgspec.Struct, frozen=True):
    """One build of iree-compile. `path` is what the user named; `executable` is what runs."""

    path: str
    executable: str
    version: str | None
    fingerprint: str
    stamps: dict[str, str]  # Of the files behind the fingerprint, to notice a rebuild.
    release: str | None = None


class Toolchain(msgspec.Struct, frozen=True):
    """A compiler, with the importers and the runtime that belong to it."""

    compiler: str

    @classmethod
    def find(cls, compiler: StrPath | None) -> "Toolchain":
        return cls(find_compiler(compiler))

    @property
    def release(self) -> str | None:
        """The version of the compiler's wheel, such as 3.14.0. None if it came in no wheel."""
        return _release_behind(self.compiler, stamp(self.compiler))

    def lacks(self, flags: Iterable[str]) -> list[str]:
        """Those of `flags` whose names this compiler does not know. It does not open a `@FILE`."""
        named = [flag for flag in flags if re.match(r"--?[A-Za-z]", flag)]
        return [
            flag
            for flag, spelt in zip(named, self.spelt(named), strict=True)
            if not _knows(self.compiler, stamp(self.compiler), spelt.partition("=")[0].lstrip("-"))
        ]

    def tool(self, name: str) -> str | None:
        """Finds a program beside the compiler, else beside the running Python, else on PATH."""
        places = (self.compiler, os.path.realpath(self.compiler))
        return find_tool(name, *map(os.path.dirname, places))

    def spelt(self, flags: Iterable[str]) -> list[str]:
        """The flags under the names by which this compiler knows them."""
        spelt = []
        for flag in flags:
            if flag.startswith("-") and flag_name(flag) == ROCM_TARGET_FLAG:
                is_new = f"{ROCM_TARGET_FLAG}=" in _help_of(self.compiler, stamp(self.compiler))
                _, equals, value = flag.partition("=")
                flag = (ROCM_TARGET_FLAG if is_new else OLD_ROCM_TARGET_FLAG) + equals + value
            spelt.append(flag)
        return spelt


def find_tool(name: str, *folders: str) -> str | None:
    """Finds a program in `folders`, else beside the running Python, else on PATH."""
    places = [*folders, os.path.dirname(sys.executable)]
    found = shutil.which(name, path=os.pathsep.join(places)) or shutil.which(name)
    return os.path.abspath(found) if found else None


def find_compiler(chosen: StrPath | None) -> str:
    if chosen is None:
        if found := find_tool(COMPILER):
            return found
        raise CollectStatsError(
            f"{COMPILER} was not found; {how_to_install('compile')}, "
            "or give --compiler a path or a release"
        )
    if found := shutil.which(os.fspath(chosen)):
        return os.path.abspath(found)
    cause = "is not an executable file" if os.path.exists(chosen) else "no such compiler"
    raise FileError(as_text(chosen), cause)


def identify(path: str, memo_dir: Path | None = None, *, by_content: bool = True) -> Compiler:
    """Finds a compiler's version and its fingerprint.

    Without `by_content`, which reads 300 MB, the fingerprint holds only for these very files.
    """
    executable = unwrapped(path)
    stamps: dict[str, str] = {}
    digests = []

    def take_in(programs: Iterable[str]) -> None:
        for program in map(Path, map(os.path.realpath, filter(os.path.isfile, programs))):
            for file in map(os.path.realpath, (program, *companions(program))):
                if file not in stamps:
                    stamps[file] = stamp(file)
                    digests.append(file_digest(file, memo_dir) if by_content else stamps[file])

    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(_probe, executable)
        take_in([executable])
        version, loaded = probe.result()
    take_in(loaded)
    return Compiler(
        path, executable, version, digest_of(sorted(digests)), stamps, _release_of(executable)
    )


def _probe(executable: str) -> tuple[str | None, list[str]]:
    """The version, and the files that the dynamic loader saw it load behind any wrappers."""
    with scratch_folder() as folder:
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": os.path.join(folder, "trace")}
        text = output_of([executable, "--version"], os.environ | tracing)
        loaded = [p for t in folder.iterdir() for p in _loaded(t.read_text(errors="replace"))]
    version = re.search(r"IREE compiler version (.+)", text)
    return version[1].strip() if version else None, loaded


def unwrapped(path: str) -> str:
    """The program behind pip's wrapper, which spends up to half a second on Python imports."""
    if "IREE_TOOL_PATH" not in os.environ and (found := wrapped_packages(path, "iree.compiler")):
        program = str(found[0] / "_mlir_libs" / COMPILER)
        if os.access(program, os.X_OK):
            return program
    return path


def output_of(argv: list[str], env: Mapping[str, str] | None = None) -> str:
    with scratch_folder() as folder:
        run_in_turns([Command(argv, folder / "log")], threading.Event(), PROBE_SECONDS, env)
        return (folder / "log").read_text(errors="replace")


def _loaded(trace: str) -> Iterator[str]:
    """The compiler's own files in one process's trace: not the system's, and not Python's."""
    programs = re.findall(r"initialize program: (.+)", trace)
    in_python = any("python" in os.path.basename(program) for program in programs)
    for path in (*programs, *re.findall(r"calling init: (.+)", trace)):
        name = os.path.basename(path)
        is_private = not in_python and path not in programs and not path.startswith(_SYSTEM_FOLDERS)
        if is_private or re.match(r"(?i)(lib)?(iree|mlir|llvm)", name):
            yield path


@functools.lru_cache
def _help_of(compiler: str, _stamp: str) -> str:
    return output_of([unwrapped(compiler), "--help-hidden"])


@functools.lru_cache(maxsize=1 << 12)
def _knows(compiler: str, its_stamp: str, name: str) -> bool:
    """A flag that the help leaves out is tried, since some are hidden even there."""
    if re.search(rf"(?m)^ +--?{re.escape(name)}(?![\w.-])", _help_of(compiler, its_stamp)):
        return True
    answer = output_of([unwrapped(compiler), f"--{name}=", "--version"])
    return "Unknown command line argument" not in answer


@functools.lru_cache
def _release_behind(compiler: str, _stamp: str) -> str | None:
    return _release_of(unwrapped(compiler))


def _release_of(executable: str) -> str | None:
    packages = os.path.realpath(executable).removesuffix(f"/{NATIVE_COMPILER}")
    return wheel_version(Path(packages), COMPILER_WHEEL) if os.path.isdir(packages) else None
