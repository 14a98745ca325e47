"""What a command line for iree-compile says, read as LLVM reads it."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collect_stats import limits

STATISTICS_PREFIX = "iree-scheduling-dump-statistics-"
_DEEPEST_FLAG_FILE = 16
_MODEL_SUFFIXES = (".mlir", ".mlirbc")
_WORD = r"""(?s)(?:\\.|"(?:\\.|[^"])*"?|'(?:\\.|[^'])*'?|[^ \t\r\n])+"""
_QUOTED = r"""(?s)\\(.)|"((?:\\.|[^"])*)"?|'((?:\\.|[^'])*)'?"""
_ONLY_PRINTS = ("h", "help", "version")
# Statistics are one more pass, which would show in what these write.
_LISTS_PASSES = (
    *("mlir-timing", "mlir-pass-statistics", "log-actions-to", "profile-actions-to"),
    *("mlir-print-ir-before-all", "mlir-print-ir-after-all"),
)


class CommandLine(NamedTuple):
    input: str | None
    output: str | None
    flags: list[str]  # All the rest, with `@FILE` expanded and `--name value` as `--name=value`.
    gap: int  # A place among the arguments where more flags change the meaning of no other.
    flag_files: list[str]

    def value_of(self, name: str) -> str | None:
        """The last one holds."""
        values = [flag.partition("=")[2] for flag in self.flags if _name_of(flag) == name]
        return values[-1] if values else None

    @property
    def compiles(self) -> bool:
        names = map(_name_of, self.flags)
        return not any(name in _ONLY_PRINTS or name.startswith("help-") for name in names)

    @property
    def can_add_statistics(self) -> bool:
        names = map(_name_of, self.flags)
        return not any(name in _LISTS_PASSES or STATISTICS_PREFIX in name for name in names)

    @property
    def own_statistics_file(self) -> str | None:
        if self.value_of(f"{STATISTICS_PREFIX}format") != "json":
            return None
        return self.value_of(f"{STATISTICS_PREFIX}file")


def statistics_flags(path: str) -> list[str]:
    return [f"--{STATISTICS_PREFIX}format=json", f"--{STATISTICS_PREFIX}file={path}"]


def parse(arguments: Sequence[str]) -> CommandLine:
    files: list[str] = []
    words = ((at, word) for at, given in enumerate(arguments) for word in _expanded(given, files))
    output, gap = None, 0
    rest: list[str] = []
    after_dashes: list[str] = []
    for at, word in words:
        if word == "--":
            after_dashes = [each for _, each in words]
        elif _name_of(word) == "o":
            gap = at
            output = word.partition("=")[2] if "=" in word else next(words, (at, None))[1]
        else:
            rest.append(word)
    if after_dashes:
        return CommandLine(after_dashes[0], output, _joined(rest), gap, files)
    place = _place_of_input(rest)
    if place is None:
        return CommandLine(None, output, _joined(rest), gap, files)
    return CommandLine(rest[place], output, _joined(rest[:place] + rest[place + 1 :]), gap, files)


def _name_of(word: str) -> str:
    """Empty for what is no flag. One dash is as good as two."""
    return word.partition("=")[0].lstrip("-") if word.startswith("-") else ""


def _may_take_value(word: str) -> bool:
    return bool(_name_of(word)) and "=" not in word


def _place_of_input(words: Sequence[str]) -> int | None:
    """Only the compiler knows whether the word after `--flag` is that flag's value."""
    places = [at for at, word in enumerate(words) if not _name_of(word)]
    certain = [at for at in places if at == 0 or not _may_take_value(words[at - 1])]
    models = [at for at in places if words[at].endswith(_MODEL_SUFFIXES)]
    files = [at for at in places if words[at] == "-" or os.path.isfile(words[at])]
    return next((found[-1] for found in (certain, models, files) if found), None)


def _joined(words: Sequence[str]) -> list[str]:
    flags: list[str] = []
    for word in words:
        if flags and _may_take_value(flags[-1]) and not _name_of(word):
            flags[-1] += f"={word}"
        else:
            flags.append(word)
    return flags


def _expanded(word: str, files: list[str], depth: int = 0) -> Iterator[str]:
    """A pipe, as from `@<(...)`, can be read only once, and so is left to the compiler."""
    if not word.startswith("@") or not os.path.isfile(word[1:]):
        yield word
        return
    limits.check(depth, _DEEPEST_FLAG_FILE, "flag files within each other")
    limits.check(os.path.getsize(word[1:]), limits.TOML_BYTES, "bytes in a flag file")
    files.append(word[1:])
    with open(word[1:], "rb") as file:
        content = file.read()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    # Unlike a shell, and so shlex, LLVM takes a backslash as an escape within any quotes.
    for each in re.findall(_WORD, content.decode(encoding, "surrogateescape")):
        yield from _expanded(re.sub(_QUOTED, _unquoted, each), files, depth + 1)


def _unquoted(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"(?s)\\(.)", r"\1", match[2] or match[3] or "")
