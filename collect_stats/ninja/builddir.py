"""A manifest's `builddir`. Most have none, and looking for the word is quicker than parsing."""

import itertools
import os
import re

from collect_stats import limits
from collect_stats.files import StrPath, naming, require_regular
from collect_stats.read.text import open_text

_INCLUDE = re.compile(rb"\ninclude\b(.*)(?=\n)")
# Longer than a line with the longest path, so that no `include` is lost between two chunks.
_OVERLAP_BYTES = 1 << 13
# More are left to the parser, which holds them to its limits.
_FEW_FILES = 8


def read_builddir(build_dir: StrPath) -> str:
    """Where ninja keeps its logs, from the build folder. Empty for that folder itself."""
    if not _may_be_set(build_dir):
        return ""
    from collect_stats.ninja.manifest import read_variables

    return read_variables(build_dir, "build.ninja").builddir


def _may_be_set(build_dir: StrPath) -> bool:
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
