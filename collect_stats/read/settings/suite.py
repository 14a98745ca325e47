"""Suite files."""

import os
from collections.abc import Sequence
from pathlib import Path

from benchmark_defs.definitions import DefinitionError
from benchmark_defs.suite import DEFAULT_SUITE, Planned, parse_suite, plan, require_distinct_folders
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text
from collect_stats.read.text import read_toml


def read_suite(path: StrPath | None, targets: Sequence[str] = ()) -> list[Planned]:
    """The modules of a suite file, or of the built-in suite for None."""
    path = path or DEFAULT_SUITE
    try:
        suite = parse_suite(read_toml(path)[1])
        modules = plan(suite, Path(os.path.abspath(path)).parent, targets)
        require_distinct_folders(modules)
    except DefinitionError as error:
        raise FileError(as_text(path), str(error)) from error
    return modules
