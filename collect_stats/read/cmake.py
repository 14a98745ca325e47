"""What CMake notes about a build in its folder."""

import os
import re

from collect_stats.files import StrPath
from collect_stats.model.log import MODULE_SUFFIX

_MOST_BYTES = 1 << 24


def cached_path(build_dir: StrPath, name: str) -> str | None:
    """An internal entry of `CMakeCache.txt`, if the folder has one."""
    cache = os.path.join(build_dir, "CMakeCache.txt")
    if not os.path.isfile(cache) or not os.access(cache, os.R_OK):
        return None
    with open(cache, "rb") as file:
        entry = re.search(rb"\n%b:INTERNAL=([^\r\n\0]+)" % name.encode(), file.read(_MOST_BYTES))
    return os.fsdecode(entry[1]) if entry else None


def installed_files(build_dir: StrPath) -> set[str]:
    """The real paths of the modules that `cmake --install` last wrote."""
    try:
        with open(os.path.join(build_dir, "install_manifest.txt"), "rb") as file:
            paths = os.fsdecode(file.read(_MOST_BYTES)).replace("\0", "").splitlines()
    except OSError:
        return set()
    return {os.path.realpath(path) for path in paths if path.endswith(MODULE_SUFFIX)}


def is_configured_elsewhere(build_dir: StrPath) -> bool:
    """Whether the folder is a copy of the one that CMake set up."""
    home = cached_path(build_dir, "CMAKE_CACHEFILE_DIR")
    return home is not None and os.path.realpath(home) != os.path.realpath(build_dir)
