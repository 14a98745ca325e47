"""The stand-in for a module that cannot run here: the same compile, for this machine's CPU."""

import re
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.suite import PRESETS
from benchmark_defs.target_flags import owners
from collect_stats.compile.spec import CompileSpec
from collect_stats.compile.watching import Watch
from collect_stats.toolchain.flags import resolve

# These choose the device, or how the module is packed for it.
_OF_THE_TARGET = re.compile(
    r"--(?:iree-hal-(?:target-|local-|default-device)|iree-(?:cuda|hip|rocm|vulkan|spirv|metal)-"
    r"|iree-llvmcpu-(?:target-|link-|static-library|.*linker-path|enable-scalable)"
    r"|iree-.*-index-bits|output-format)"
)


def stand_in_for(spec: CompileSpec) -> CompileSpec:
    named = zip(spec.flags, owners([flag.given for flag in spec.flags]), strict=True)
    kept = [flag for flag, name in named if not _OF_THE_TARGET.match(name)]
    host = resolve([flag for target in PRESETS["host"] for flag in target.flags()], Path.cwd())
    return replace(spec, flags=(*host, *kept), folder=None, watch=Watch())
