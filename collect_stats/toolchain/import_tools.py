"""Finds the program that imports a model, and what tells one version of it from another."""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from collect_stats.digests import stamp
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.programs import PROBE_SECONDS, wrapped_packages

_SCRIPTS = Path(__file__).with_name("import_scripts")
_PRINT_VERSIONS = """
import importlib.metadata, sys
print(*(name + "-" + importlib.metadata.version(name) for name in sys.argv[1:]))
"""


class ImportTool(NamedTuple):
    """A program, or a Python with a script of ours. `versions` and `files` decide its output."""

    program: str
    script: Path | None
    versions: tuple[str, ...]
    files: tuple[Path, ...]  # Empty if they are not known.

    @property
    def argv(self) -> list[str]:
        return [self.program, str(self.script)] if self.script else [self.program]


def onnx_tool(toolchain: Toolchain) -> ImportTool | None:
    if (program := toolchain.tool("iree-import-onnx")) is None:
        return None
    installed = Path(os.path.realpath(program)).parent.parent.glob("lib/*/*-packages/*.dist-info")
    versions = sorted(each.name for each in installed if each.name.startswith(("iree_", "onnx-")))
    files = _onnx_sources(program, stamp(program), os.environ.get("PYTHONPATH"))
    return ImportTool(program, None, tuple(versions), files)


@functools.lru_cache
def _onnx_sources(program: str, _stamp: str, _python_path: str | None) -> tuple[Path, ...]:
    """The importer's sources and versions, wherever its Python finds them."""
    patterns = ["version*.py", "extras/onnx_importer.py", "tools/import_onnx/*.py"]
    patterns.append("../onnx-*.dist-info/METADATA")  # A release in the cache uses our own onnx.
    packages = wrapped_packages(program, "iree.compiler", "onnx")
    return tuple(file for each in packages for glob in patterns for file in sorted(each.glob(glob)))


def script_tool(name: str, *packages: str) -> Callable[[Toolchain], ImportTool | None]:
    """The finder of the first Python that has the `packages` which our script `name` uses."""

    def find(toolchain: Toolchain) -> ImportTool | None:
        for python in dict.fromkeys(_pythons(toolchain)):
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                argv = [python, "-c", _PRINT_VERSIONS, *packages]
                versions = subprocess.check_output(
                    argv, stderr=subprocess.DEVNULL, timeout=PROBE_SECONDS, cwd="/", text=True
                )
                script = _SCRIPTS / name
                return ImportTool(python, script, tuple(versions.split()), (script,))
        return None

    return find


def _pythons(toolchain: Toolchain) -> Iterator[str]:
    """The one beside the compiler, the running one, and then those on PATH."""
    for compiler in (toolchain.compiler, os.path.realpath(toolchain.compiler)):
        yield os.path.join(os.path.dirname(compiler), "python3")
    yield sys.executable
    yield from (os.path.abspath(os.path.join(folder, "python3")) for folder in os.get_exec_path())
