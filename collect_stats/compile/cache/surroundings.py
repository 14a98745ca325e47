"""What a compile takes from the machine: environment variables, and programs that it starts."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from collect_stats.digests import digest_of, file_digest, stamp
from collect_stats.files import as_text
from collect_stats.toolchain.programs import companions, script_text, wrapped_packages

# IREE looks for these on PATH. A model can choose its own targets, so flags cannot rule one out.
_SYSTEM_TOOLS = ("ld", "ld.lld", "ld.gold", "lld", "lld-link", "wasm-ld", "ptxas", "xcrun")
TOOLCHAIN_VARIABLE = re.compile(
    r"(IREE|LLVM|MLIR|LLD|CLANG|CCC|PTXAS|ROCM|MALLOC)_.*|ANDROID_NDK.*|.*_DEPLOYMENT_TARGET"
    r"|SDKROOT|DEVELOPER_DIR|SOURCE_DATE_EPOCH|LD_PRELOAD|LD_RUN_PATH|LDEMULATION|GNUTARGET"
)
# A script may well use these, but they differ between one shell or CI job and the next.
_SHELL_VARIABLES = {"_", "PATH", "HOME", "PWD", "OLDPWD", "SHLVL", "TMPDIR", "TERM", "USER"}
_NDK_FILES = ("source.properties", "toolchains/llvm/prebuilt/*/bin/*")
_NDK_PROGRAM = re.compile(r"source\.properties|.*clang(\+\+)?|ld(\..*)?|lld")


class Surroundings(NamedTuple):
    digest: str  # Of contents, so it is the same wherever the programs lie.
    stamps: dict[str, str]


def surroundings(
    programs: Sequence[str], scripts: Sequence[str], memo_dir: Path | None = None
) -> Surroundings:
    """Digests the system's tools, the `programs` on PATH, and the variables that they may read."""
    stamps: dict[str, str] = {}

    def contents(paths: Iterator[str]) -> list[str]:
        files = [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
        stamps.update({path: stamp(path) for path in files})
        return sorted(file_digest(path, memo_dir) for path in files)

    named = {name: shutil.which(name) for name in programs}
    texts = map(script_text, (*scripts, *filter(None, named.values())))
    spelt = {os.fsdecode(word) for text in texts for word in re.findall(rb"\w+", text)}
    variables = {
        name: [
            "" if os.path.isfile(value) else as_text(value),
            *contents(_files_in_variable(name, value)),
        ]
        for name, value in os.environ.items()
        if TOOLCHAIN_VARIABLE.fullmatch(name) or (name in spelt and name not in _SHELL_VARIABLES)
    }
    tools = {name: contents(filter(None, [shutil.which(name)])) for name in _SYSTEM_TOOLS}
    tools |= {as_text(name): contents(_parts(path)) for name, path in named.items() if path}
    return Surroundings(digest_of([variables, tools]), stamps)


def _files_in_variable(name: str, value: str) -> Iterator[str]:
    if name.startswith("ANDROID_NDK") and value:
        files = (file for pattern in _NDK_FILES for file in Path(value).glob(pattern))
        yield from (str(file) for file in files if _NDK_PROGRAM.fullmatch(file.name))
    for piece in {value, *re.split(r"[\s:;,=]", value)}:
        yield piece if "/" in piece else shutil.which(piece) or ""


def _parts(program: str) -> Iterator[str]:
    real = Path(os.path.realpath(program))
    if packages := wrapped_packages(program, "iree.compiler"):
        behind = packages[0] / "_mlir_libs" / real.name
        real = behind if behind.exists() else real
    yield from map(str, (real, *companions(real)))
