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
from collect_stats.compile.onnx import Import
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


def import_key(planned: Import, compiler: Compiler, memo_dir: Path) -> str:
    contents = [file_digest(path, memo_dir) for path in planned.inputs]
    tools = [planned.importer_versions or compiler.fingerprint, planned.argv[2:]]
    return digest_of(["import", contents, tools])


def compile_key(
    compiler: Compiler,
    model: tuple[str, str],
    flags: Sequence[str],
    inputs: Mapping[str, str],
    memo_dir: Path,
) -> str:
    """`model` is its name, which the module stores, and the digest of its content."""
    return digest_of(
        {
            "compiler": [compiler.fingerprint, compiler.version],
            "model": [as_text(model[0]), model[1]],
            "flags": [as_text(flag) for flag in flags],
            "inputs": {as_text(name): file_digest(path, memo_dir) for name, path in inputs.items()},
            "environment": {k: as_text(v) for k, v in os.environ.items() if k.startswith("IREE_")},
            "cpu": host_cpu() if depends_on_host(flags) else platform.machine(),
        }
    )
