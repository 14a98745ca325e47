"""The files that compiler flags name."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmark_defs.paths import MODULE_DIR_VARIABLE
from collect_stats import limits
from collect_stats.errors import FileError, FormatError
from collect_stats.files import as_text, naming, require_regular
from collect_stats.read.text import read_text

_WRITES = re.compile(r"dump|export|output|listing|reproducer|print")
_READS = re.compile(r"path|file|dir|spec|librar")
_SEPARATORS = (r"([=,@])", r"([\s{}()\"])")
_MOST_FILES_IN_A_FOLDER = 10_000
_DEEPEST_FLAG_FILE = 16


class Flag(NamedTuple):
    given: str
    absolute: str  # Works from any folder.
    staged: str  # Works where `inputs` are laid out, and is the same wherever they came from.
    inputs: dict[str, str]  # The file behind each staged relative path.


def expand_flag_files(flags: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """`flags`, with the content of each `@FILE` in its place."""
    for flag in flags:
        if not flag.startswith("@"):
            yield flag
            continue
        path = folder / flag[1:]
        with naming(path):
            limits.check(depth, _DEEPEST_FLAG_FILE, "flag files within each other")
            require_regular(path)
            try:
                words = shlex.split(read_text(path, limits.TOML_BYTES).decode())
            except ValueError as error:
                raise FormatError(f"is not a file of flags: {error}") from error
        yield from expand_flag_files(words, folder, depth + 1)


def resolve(flags: Sequence[str], folder: Path) -> list[Flag]:
    """Relative paths in `flags` start from `folder`."""
    expanded = list(expand_flag_files(flags, folder))
    # A flag's value may be the word after it.
    owners = [a if a.startswith("-") and "=" not in a else "" for a in ["", *expanded]]
    return [_resolve(flag, owner, folder) for flag, owner in zip(expanded, owners, strict=False)]


def _resolve(flag: str, owner: str, folder: Path) -> Flag:
    name, equals, value = flag.partition("=") if flag.startswith("-") else ("", "", flag)
    if _WRITES.search(name or owner) or MODULE_DIR_VARIABLE in value:
        return Flag(flag, flag, flag, {})
    takes_paths = bool(_READS.search(name or owner))
    inputs: dict[str, str] = {}

    def is_input(text: str) -> bool:
        path = os.path.join(folder, text)
        if os.path.isdir(path):
            return takes_paths and bool(text.strip("/"))
        return (takes_paths or "." in text or "/" in text) and os.path.isfile(path)

    def stage(text: str) -> str:
        source, staged = os.path.abspath(folder / text), os.path.normpath(text)
        if os.path.isabs(staged) or staged.startswith("."):
            staged = f"inputs/{(name or owner).strip('-')}/{len(inputs)}/{os.path.basename(source)}"
        inputs.update(_files_of(source, staged))
        return staged

    absolute = _rewritten(value, is_input, lambda text: os.path.abspath(folder / text))
    staged = _rewritten(value, is_input, stage)
    return Flag(flag, name + equals + absolute, name + equals + staged, inputs)


def _rewritten(
    text: str, is_input: Callable[[str], bool], rewrite: Callable[[str], str], level: int = 0
) -> str:
    """Tries the whole text first, since a path may hold separators, then ever smaller pieces."""
    if is_input(text):
        return rewrite(text)
    if level == len(_SEPARATORS):
        return text
    pieces = re.split(_SEPARATORS[level], text)
    return "".join(_rewritten(piece, is_input, rewrite, level + 1) for piece in pieces)


def _files_of(source: str, staged: str) -> dict[str, str]:
    if not os.path.isdir(source):
        return {staged: source}
    files = {}
    for parent, _, names in os.walk(source):
        for path in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
            files[os.path.join(staged, os.path.relpath(path, source))] = path
        if len(files) > _MOST_FILES_IN_A_FOLDER:
            cause = f"a flag names it, but it has over {_MOST_FILES_IN_A_FOLDER:,} files to track"
            raise FileError(as_text(source), cause)
    return files


def depends_on_host(flags: Sequence[str]) -> bool:
    return any(re.search(r"(?:^|[=,])(?:host|native)(?:,|$)", flag) for flag in flags)


def bare_name(file_name: str) -> str:
    """A file in the working folder, spelt so that the compiler takes it for no flag."""
    return f"./{file_name}" if file_name.startswith(("-", "@")) else file_name
