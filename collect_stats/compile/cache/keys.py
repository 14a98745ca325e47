"""The cache key of a compile: a digest of everything that can change its result."""

import functools
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from collect_stats.compile.cache.surroundings import surroundings
from collect_stats.compile.spec import CompileSpec
from collect_stats.digests import digest_of, file_digest, stamp, unchanged
from collect_stats.files import as_text
from collect_stats.toolchain.compiler import Compiler
from collect_stats.toolchain.flags import depends_on_host
from collect_stats.toolchain.importers import Source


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
    tools = [importer.versions, *(file_digest(path, memo_dir) for path in importer.files)]
    if not importer.files:  # It is not pip's, so it is taken to come from the compiler's build.
        tools += [file_digest(importer.program, memo_dir), compiler.fingerprint]
    return digest_of(["import", contents, tools, [*map(as_text, source.importer_flags)]])


class CacheKey(NamedTuple):
    """A compile's key, and the state of the files behind it when it was worked out."""

    digest: str
    stamps: dict[str, str]
    absent: list[str]  # Paths that flags name, and where there was nothing.
    surroundings_digest: str

    @property
    def still_holds(self) -> bool:
        return unchanged(self.stamps) and not any(map(os.path.exists, self.absent))


def compile_key(
    spec: CompileSpec, compiler: Compiler, source: Source, memo_dir: Path, *, is_remote: bool
) -> CacheKey | None:
    """None for a compile that must not be cached."""
    flags = [flag.staged for flag in spec.flags]
    if is_remote and depends_on_host(flags):
        return None  # `host` means the CPU of whichever worker takes the job.
    if any(flag.writes_outside for flag in spec.flags):
        return None  # A hit would not write there.
    if not unchanged(compiler.stamps):
        return None
    # An object with a relative path can only be found in a folder that a flag names.
    objects = (path for path in source.objects if os.path.isabs(path) and os.path.isfile(path))
    inputs = spec.inputs | {path: path for path in objects}
    stamps = {path: stamp(path) for path in inputs.values()} | source.stamps | compiler.stamps
    absent = [path for flag in spec.flags for path in flag.paths if not os.path.exists(path)]
    around = surroundings(spec.programs, [compiler.executable, *spec.inputs.values()], memo_dir)
    parts = {
        "compiler": [compiler.fingerprint, compiler.version],
        "model": [as_text(source.mlir_name), source_key(source, compiler, memo_dir)],
        "flags": [as_text(flag) for flag in flags],
        "inputs": {as_text(name): file_digest(path, memo_dir) for name, path in inputs.items()},
        "folders": sorted({as_text(name) for flag in spec.flags for name in flag.folders}),
        "surroundings": around.digest,
        "system": [platform.system(), platform.machine()],
        "cpu": host_cpu() if depends_on_host(flags) else None,
        "watch": spec.watch.cache_name,
    }
    return CacheKey(digest_of(parts), stamps | around.stamps, absent, around.digest)
