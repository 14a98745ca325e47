"""The files that make up a program, beyond the one that is started."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

PROBE_SECONDS = 30
COMPILER_WHEEL, RUNTIME_WHEEL = "iree-base-compiler", "iree-base-runtime"
_LONGEST_SCRIPT_BYTES = 1 << 20
_FIND_PACKAGES = """
import importlib.util, sys
for name in sys.argv[1:]:
    spec = importlib.util.find_spec(name)
    print(spec.submodule_search_locations[0] if spec else "")
"""


def script_text(path: str) -> bytes:
    """Empty for what is not a script."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                if file.read(2) == b"#!":
                    return b"#!" + file.read(_LONGEST_SCRIPT_BYTES)
    return b""


def is_script(path: str) -> bool:
    return os.access(path, os.X_OK) and bool(script_text(path))


def wrapped_packages(path: str, *names: str) -> list[Path]:
    """If `path` is pip's wrapper of an IREE tool, the folders where its Python finds `names`."""
    text = script_text(path)
    python = re.match(rb"#!/bin/sh\n'''exec' [\"']?(/.+?)[\"']? \"\$0\"|#!(/.+)", text)
    if python and re.search(rb"from iree\.(compiler\.tools|_runtime\.scripts)\.", text):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            argv = [os.fsdecode(python[1] or python[2]), "-c", _FIND_PACKAGES, *names]
            found = subprocess.run(argv, capture_output=True, timeout=PROBE_SECONDS, cwd="/")
            return [Path(os.fsdecode(line)) for line in found.stdout.splitlines() if line]
    return []


def wheel_version(packages: Path, name: str) -> str | None:
    """The version of what pip has installed under `name` in the folder `packages`."""
    # Importing importlib.metadata would add a tenth to the start of each command that compiles.
    records = packages.glob(f"{name.replace('-', '_')}-*.dist-info")
    return next((each.stem.partition("-")[2] for each in records), None)


def companions(program: Path) -> Iterator[Path]:
    """What no trace shows: the linker, device bitcode, and the library where loaders keep quiet."""
    for pattern in (
        "libIREECompiler*",
        "../lib*/libIREECompiler*",
        "iree-lld",
        "iree_platform_libs/*/*",
    ):
        yield from filter(Path.is_file, program.parent.glob(pattern))
