"""The cache key of a compile: a digest of everything that can change its result."""

import functools
import os
import platform
import re
import subprocess
from pathlib import Path

from collect_stats.compile.jobs import Job
from collect_stats.digests import digest_of, file_digest, stamp
from collect_stats.files import as_text
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.flags import depends_on_host
from collect_stats.toolchain.importers import Source
from collect_stats.toolchain.programs import wrapped_packages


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
    importer = source.importer
    parts = _importer_parts(importer, stamp(importer), os.environ.get("PYTHONPATH"))
    tools = [_packages_beside(importer), *(file_digest(path, memo_dir) for path in parts)]
    if not parts:  # It is not pip's, so it is taken to come from the compiler's build.
        tools += [file_digest(importer, memo_dir), compiler.fingerprint]
    return digest_of(["import", contents, tools, [*map(as_text, source.importer_flags)]])


@functools.lru_cache
def _importer_parts(importer: str, _stamp: str, _python_path: str | None) -> list[Path]:
    """The importer's sources and versions, wherever its Python finds them."""
    patterns = ("version*.py", "extras/onnx_importer.py", "tools/import_onnx/*.py")
    packages = wrapped_packages(importer, "iree.compiler", "onnx")
    return [file for each in packages for glob in patterns for file in sorted(each.glob(glob))]


def _packages_beside(importer: str) -> list[str]:
    """The names and versions of the Python packages that do the importer's work."""
    packages = Path(os.path.realpath(importer)).parent.parent.glob("lib/*/*-packages/*.dist-info")
    return sorted(each.name for each in packages if each.name.startswith(("iree_", "onnx-")))


def compile_key(
    compiler: Compiler, source: Source, job: Job, surroundings_digest: str, memo_dir: Path
) -> str:
    flags = [flag.staged for flag in job.flags]
    inputs = job.inputs | {path: path for path in absolute_objects(source)}
    return digest_of(
        {
            "compiler": [compiler.fingerprint, compiler.version],
            "model": [as_text(source.mlir_name), source_key(source, compiler, memo_dir)],
            "flags": [as_text(flag) for flag in flags],
            "inputs": {as_text(name): file_digest(path, memo_dir) for name, path in inputs.items()},
            "folders": sorted({as_text(name) for flag in job.flags for name in flag.folders}),
            "surroundings": surroundings_digest,
            "system": [platform.system(), platform.machine()],
            "cpu": host_cpu() if depends_on_host(flags) else None,
        }
    )


def watched_key(key: str) -> str:
    """The key of the same compile under `profile`, whose times are not those of `run`."""
    return digest_of(["watched", key])


def absolute_objects(source: Source) -> list[str]:
    """The others can only be found in a folder that a flag names."""
    return [path for path in source.objects if os.path.isabs(path) and os.path.isfile(path)]
