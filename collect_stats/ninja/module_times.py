"""Which line of a ninja log is about which file, in a build folder that may have been moved."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from collect_stats.model.log import is_absolute, module_target
from collect_stats.ninja.log import ModuleLine


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


class ModuleTimes:
    """`modules` are the files that exist, as paths relative to `build_dir`."""

    def __init__(
        self, lines: Iterable[ModuleLine], build_dir: str, modules: Collection[str]
    ) -> None:
        lines = [replace(line, path=_normal(line.path)) for line in lines]
        here = _normal(build_dir)
        roots = sorted({here, *_former_roots(lines, here, modules)}, key=len, reverse=True)
        self.by_path: dict[str, ModuleLine] = {}
        self.by_target: dict[str, ModuleLine] = {}
        twinned = {line.command for line in lines if not is_absolute(line.path)}
        for line in lines:
            path = line.path
            if target := module_target(path):
                self.by_target[target] = line
            if not is_absolute(path):
                self.by_path[path] = line
            elif root := next((root for root in roots if path.startswith(root + "/")), None):
                self.by_path[path[len(root) + 1 :]] = line
            elif line.command not in twinned and path.startswith("/") and here.startswith("/"):
                self.by_path[posixpath.relpath(path, here)] = line


def _former_roots(lines: list[ModuleLine], here: str, modules: Collection[str]) -> set[str]:
    """Where the build folder lay when the log's absolute paths were written."""
    relative: dict[object, list[str]] = {}
    for line in lines:
        if not is_absolute(line.path):
            relative.setdefault(line.command, []).append(line.path)
    absolute = [line for line in lines if is_absolute(line.path)]
    # CMake logs each output under both spellings, which gives the folder away.
    roots = {
        line.path[: -len(twin) - 1]
        for line in absolute
        for twin in relative.get(line.command, ())
        if line.path.endswith("/" + twin)
    }
    if roots or any(line.path.startswith(here + "/") for line in absolute):
        return roots
    # Otherwise take the one folder that explains the most files that have no line of their own.
    unexplained = set(modules).difference(*relative.values())
    votes = Counter(
        path[:index]
        for path in (line.path for line in absolute)
        for index, character in enumerate(path)
        if character == "/" and path[index + 1 :] in unexplained
    )
    ranked = votes.most_common(2)
    is_clear = len(ranked) == 1 or (len(ranked) == 2 and ranked[0][1] > ranked[1][1])
    return {ranked[0][0]} if is_clear else set()
