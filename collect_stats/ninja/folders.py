"""Where a ninja build keeps its log and manifests, and where the log's paths start."""

import os
from collections.abc import Iterator

from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text

# Artifact stores often drop hidden files, so people copy the log without its dot.
LOG_NAMES = (".ninja_log", "ninja_log", ".ninja_log.gz", "ninja_log.gz")


def find_manifests(build_dir: StrPath) -> list[str]:
    """The names that `ninja -f` could be given there, with `build.ninja` first."""
    try:
        names = [name for name in os.listdir(build_dir) if name.endswith(".ninja")]
    except OSError:
        return []
    files = (name for name in names if not os.path.isdir(os.path.join(build_dir, name)))
    return sorted(files, key=lambda name: (name != "build.ninja", name))


def log_of(build_dir: StrPath) -> str | None:
    """The one in the manifest's `builddir` outranks one that is left from before that was set."""
    for folder in filter(None, (_builddir(build_dir), build_dir)):
        for name in LOG_NAMES:
            if os.path.isfile(path := os.path.join(folder, name)):
                return path
    return None


def find_log(build_dir: StrPath) -> str:
    if log := log_of(build_dir):
        return log
    raise missing_log(build_dir)


def missing_log(build_dir: StrPath) -> FileError:
    if os.path.exists(os.path.join(build_dir, ".n2_db")):
        cause = "n2 writes none"
    elif find_manifests(build_dir):
        cause = "ninja has not built here, or a copy has dropped hidden files"
    else:
        cause = "is it the folder that ninja built in?"
    folder = _builddir(build_dir) or build_dir
    return FileError(as_text(folder), f"has no .ninja_log, so compile times are unknown; {cause}")


def folder_that_logs_into(folder: StrPath) -> str | None:
    """Where ninja runs, if `folder` is its `builddir`."""
    for candidate in (*folders_above(folder), os.curdir):
        builddir = _builddir(candidate)
        if builddir and os.path.isdir(builddir) and os.path.samefile(builddir, folder):
            return candidate
    return None


def folders_above(path: StrPath) -> Iterator[str]:
    """The nearest first, and relative if `path` is."""
    folder = os.path.abspath(path)
    while folder != (folder := os.path.dirname(folder)):
        yield folder if os.path.isabs(path) else os.path.relpath(folder)


def _builddir(build_dir: StrPath) -> str | None:
    if not os.path.isfile(os.path.join(build_dir, "build.ninja")):
        return None
    from collect_stats.ninja.builddir import read_builddir

    try:
        builddir = read_builddir(build_dir)
    except FileError:  # That is reported where modules are held against the manifest.
        return None
    return os.path.normpath(os.path.join(build_dir, builddir)) if builddir else None
