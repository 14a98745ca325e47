"""Where a ninja build keeps its log and manifests, and where the log's paths start."""

import itertools
import os
import re
from collections.abc import Iterator

from collect_stats import limits
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text, naming, require_regular
from collect_stats.read.text import open_text

# Artifact stores often drop hidden files, so people copy the log without its dot.
LOG_NAMES = (".ninja_log", "ninja_log", ".ninja_log.gz", "ninja_log.gz")
_INCLUDE = re.compile(rb"\ninclude\b(.*)(?=\n)")
# Longer than a line with the longest path, so that no `include` is lost between two chunks.
_OVERLAP_BYTES = 1 << 13
# More are left to the parser, which holds them to its limits.
_FEW_FILES = 8


def find_manifests(build_dir: StrPath) -> list[str]:
    """The names that `ninja -f` could be given there, with `build.ninja` first."""
    try:
        names = [name for name in os.listdir(build_dir) if name.endswith(".ninja")]
    except OSError:
        return []
    files = (name for name in names if not os.path.isdir(os.path.join(build_dir, name)))
    return sorted(files, key=lambda name: (name != "build.ninja", name))


def log_of(build_dir: StrPath) -> str | None:
    """The build's log. One in the manifest's `builddir` outranks one from before that was set."""
    for folder in filter(None, (builddir_of(build_dir), build_dir)):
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


def folders_above(path: StrPath) -> Iterator[str]:
    """The folders above `path`, nearest first, and relative if it is."""
    folder = os.path.abspath(path)
    while folder != (folder := os.path.dirname(folder)):
        yield folder if os.path.isabs(path) else os.path.relpath(folder)


def builddir_of(build_dir: StrPath) -> str | None:
    """The folder that `build.ninja` names for ninja's logs, if it names one."""
    if not os.path.isfile(os.path.join(build_dir, "build.ninja")):
        return None
    try:
        if not _may_set_builddir(build_dir):
            return None
        from collect_stats.ninja.manifest import read_variables

        builddir = read_variables(build_dir, "build.ninja").builddir
    except FileError:  # That is reported where modules are held against the manifest.
        return None
    return os.path.normpath(os.path.join(build_dir, builddir)) if builddir else None


def _may_set_builddir(build_dir: StrPath) -> bool:
    """Whether the manifest has the word. Few do, and looking is quicker than parsing."""
    names = [b"build.ninja"]
    for name in names:
        if b"$" in name or b"\\" in name or b"\0" in name:
            return True
        path = os.path.join(build_dir, os.path.normpath(os.fsdecode(name)))
        with naming(path):
            require_regular(path)
        with open_text(path, limits.MANIFEST_BYTES) as chunks:
            text = b"\n"
            for chunk in itertools.chain(chunks, [b"\n"]):
                text = text[-_OVERLAP_BYTES:] + chunk
                names += {each.strip() for each in _INCLUDE.findall(text)}.difference(names)
                if b"builddir" in text or len(names) > _FEW_FILES:
                    return True
    return False
