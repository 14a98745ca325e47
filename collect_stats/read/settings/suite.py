"""Suite files."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmark_defs.definitions import DefinitionError
from benchmark_defs.suite import (
    BUILT_IN_SUITES,
    DEFAULT_SUITE,
    Planned,
    parse_suite,
    plan,
    require_distinct_folders,
)
from collect_stats.errors import FileError
from collect_stats.files import StrPath, as_text, for_system
from collect_stats.read.text import read_toml


def built_in_suite(word: str) -> Path | None:
    """The suite of that name, unless a file has it too. A folder may be just from `--out`."""
    if os.path.exists(word) and not os.path.isdir(word):
        return None
    return BUILT_IN_SUITES.get(word)


def is_unknown_name(word: str) -> bool:
    """Whether `word` looks like a suite's name, but is neither that nor a file's."""
    is_bare = Path(word).stem == word != "-"
    return bool(word) and is_bare and word not in BUILT_IN_SUITES and not os.path.lexists(word)


def read_suite(
    suite: StrPath | None,
    targets: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> list[Planned]:
    """The modules of a suite file, or of a built-in suite by its name, or of the default one.

    `say` is told of each pair that the suite leaves out.
    """
    word = os.fspath(suite or DEFAULT_SUITE)
    if is_unknown_name(word):
        names = ", ".join(BUILT_IN_SUITES)
        raise FileError(as_text(word), f"is neither a file nor a built-in suite ({names})")
    path = built_in_suite(word) or word
    try:
        described = parse_suite(read_toml(path)[1])
        modules, left_out = plan(described, Path(os.path.abspath(path)).parent, targets)
        require_distinct_folders(modules)
    except DefinitionError as error:
        raise FileError(as_text(word), str(error)) from None
    for each in left_out:
        say(f"{each.model} [{each.target}] is left out: {each.reason}")
    if not modules:
        raise FileError(as_text(word), "it leaves out every model for these targets")
    return [each._replace(source=Path(for_system(str(each.source)))) for each in modules]
