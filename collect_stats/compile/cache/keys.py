"""The cache key of a compile: a digest of everything that can change its result."""

import functools
import os
import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from collect_stats.compile.compiler import Compiler
from collect_stats.compile.digests import digest_of, file_digest
from collect_stats.compile.flags import depends_on_host
from collect_stats.compile.sources import Source
from collect_stats.files import as_text


@functools.cache
def host_cpu() -> str:
    try:
        description = Path("/proc/cpuinfo").read_text(errors="replace")
    except OSError:
        argv = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(argv, capture_output=True, text=True).stdout
    steady = r"(?m)^(?:vendor_id|cpu family|model|model name|flags|Features|CPU \w+|isa)\s*:.*"
    return "\n".join(sorted(set(re.findall(steady, description))))


def source_key(source: Source, compiler: Compiler, memo_dir: Path) -> str:
    """Stands for the MLIR that `source` yields, without importing it."""
    contents = [file_digest(path, memo_dir) for path in source.stamps]
    if not source.importer:
        return digest_of(contents)
    tools = _packages_beside(source.importer) or compiler.fingerprint
    return digest_of(["import", contents, tools, source.importer_flags])


def _packages_beside(importer: str) -> list[str]:
    """The names and versions of the Python packages that do the importer's work."""
    packages = Path(os.path.realpath(importer)).parent.parent.glob("lib/*/*-packages/*.dist-info")
    return sorted(each.name for each in packages if each.name.startswith(("iree_", "onnx-")))


def compile_key(
    compiler: Compiler,
    source: Source,
    flags: Sequence[str],
    inputs: Mapping[str, str],
    memo_dir: Path,
) -> str:
    return digest_of(
        {
            "compiler": [compiler.fingerprint, compiler.version],
            "model": [as_text(source.mlir_name), source_key(source, compiler, memo_dir)],
            "flags": [as_text(flag) for flag in flags],
            "inputs": {as_text(name): file_digest(path, memo_dir) for name, path in inputs.items()},
            "environment": {k: as_text(v) for k, v in os.environ.items() if k.startswith("IREE_")},
            "cpu": host_cpu() if depends_on_host(flags) else platform.machine(),
        }
    )
