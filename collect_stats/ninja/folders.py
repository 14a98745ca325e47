"""Where a ninja build keeps its log and manifests, and where the log's paths start."""

import contextlib
import os
from typing import TYPE_CHECKING

from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.read.find import folders_above

if TYPE_CHECKING:
    from collect_stats.ninja.manifest import Manifest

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


def log_of(build_dir: StrPath, manifest: "Manifest | None" = None) -> str | None:
    """The build's log. One in the manifest's `builddir` outranks one from before that was set."""
    for folder in filter(None, (builddir_of(build_dir, manifest), build_dir)):
        for name in LOG_NAMES:
            if os.path.isfile(path := os.path.join(folder, name)):
                return path
    return None


def missing_log(build_dir: StrPath) -> FileError:
    if os.path.exists(os.path.join(build_dir, ".n2_db")):
        cause = "n2 writes none"
    elif find_manifests(build_dir):
        cause = "ninja has not built here, or a copy has dropped hidden files"
    else:
        cause = "is it the folder that ninja built in?"
    folder = builddir_of(build_dir) or build_dir
    return FileError(as_text(folder), f"has no .ninja_log, so compile times are unknown; {cause}")


def folder_that_logs_into(folder: StrPath) -> str | None:
    """Where ninja runs, if `folder` is its `builddir`."""
    for candidate in (*folders_above(folder), os.curdir):
        builddir = builddir_of(candidate)
        if builddir and os.path.isdir(builddir) and os.path.samefile(builddir, folder):
            return candidate
    return None


def builddir_of(build_dir: StrPath, manifest: "Manifest | None" = None) -> str | None:
    """The folder that `build.ninja` names for ninja's logs. `manifest` spares reading it again."""
    manifest = manifest or main_manifest(build_dir, with_edges=False)
    if manifest and manifest.builddir:
        return os.path.normpath(os.path.join(build_dir, manifest.builddir))
    return None


def main_manifest(build_dir: StrPath, *, with_edges: bool = True) -> "Manifest | None":
    """The folder's `build.ninja`. A broken one is reported where modules are held against it."""
    if os.path.isfile(os.path.join(build_dir, "build.ninja")):
        from collect_stats.ninja.manifest import read_manifest

        with contextlib.suppress(FileError):
            return read_manifest(build_dir, "build.ninja", with_edges=with_edges)
    return None
