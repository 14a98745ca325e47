"""What a command line for iree-compile says, read as LLVM reads it."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collect_stats.record.flag_files import expanded

STATISTICS_PREFIX = "iree-scheduling-dump-statistics-"
_MODEL_SUFFIXES = (".mlir", ".mlirbc")
_WRAPPED_MODEL = r"(?i)(?!-|\w+=|.*://).*\.(?:mlir|mlirbc|onnx|pt2|tflite)"
_COMPILERS_FLAG = (
    r"--?(?:(?:iree|mlir)-[\w-]+|compile-(?:to|from|mode)|output-format|emit-mlir-bytecode[\w-]*"
    r"|dump-compilation-phases-to|split-input-file|verify)(?:=|$)"
)
# No flag of the compiler's: a plain word, a short option, or the name of a secret.
_WRAPPERS_WORD = (
    r"(?i)[^-@]|-\w(?:=|$)|--?(?:[\w-]*[-_])?"
    r"(?:env|token|secret|password|passwd|key|apikey|auth|credentials?|header|user|url)\b"
)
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
        """The last value of a flag."""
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


def compilers_own(flags: Iterable[str]) -> list[str]:
    """Those of a wrapper's flags that IREE or MLIR define. Any other may hold a secret."""
    return [flag for flag in flags if re.match(_COMPILERS_FLAG, flag)]


def is_model(word: str) -> bool:
    """Whether a wrapper's argument is the path of a model."""
    return re.fullmatch(_WRAPPED_MODEL, word) is not None


@functools.lru_cache(maxsize=1024)  # A history holds each command many times.
def without_wrapper(
    flags: tuple[str, ...], model: str | None, compiler_version: str | None
) -> tuple[tuple[str, ...], str | None]:
    """Stored flags and input without a wrapper's arguments, which may hold a secret.

    A program that told no version was not the compiler itself.
    """
    others = set(flags).difference(own := compilers_own(flags))
    if compiler_version and not any(re.match(_WRAPPERS_WORD, flag) for flag in others):
        return flags, model
    return tuple(own), model if model and is_model(model) else None


def parse(arguments: Sequence[str], *, is_wrapped: bool = False) -> CommandLine:
    """Splits a command line. Of a wrapper's, only what is surely the compiler's is kept."""
    files: list[str] = []

    def should_read(path: str) -> bool:
        # A pipe, as from `@<(...)`, can be read only once, and so is left to the compiler.
        if is_file := os.path.isfile(path):
            files.append(path)
        return is_file

    numbered = enumerate(arguments)
    words = ((at, word) for at, given in numbered for word in expanded([given], "", should_read))
    output, gap = None, 0
    rest: list[str] = []
    after_dashes: list[str] = []
    for at, word in words:
        if word == "--" and not is_wrapped:
            after_dashes = [each for _, each in words]
        elif _name_of(word) == "o":
            gap = at
            output = word.partition("=")[2] if "=" in word else next(words, (at, None))[1]
        else:
            rest.append(word)
    if after_dashes:
        return CommandLine(after_dashes[0], output, _joined(rest), gap, files)
    place = _place_of_wrapped_input(rest) if is_wrapped else _place_of_input(rest)
    model = None if place is None else rest.pop(place)
    flags = compilers_own(_joined(rest)) if is_wrapped else _joined(rest)
    return CommandLine(model, output, flags, gap, files)


def _name_of(word: str) -> str:
    """A flag's name, with one dash as good as two. Empty for what is no flag."""
    return word.partition("=")[0].lstrip("-") if word.startswith("-") else ""


def _may_take_value(word: str) -> bool:
    return bool(_name_of(word)) and "=" not in word


def _place_of_wrapped_input(words: Sequence[str]) -> int | None:
    models = [at for at, word in enumerate(words) if is_model(word)]
    files = [at for at, word in enumerate(words) if os.path.isfile(word)]
    return _place_of_input(words, models or files)


def _place_of_input(words: Sequence[str], among: Sequence[int] | None = None) -> int | None:
    """Guesses the input: only the compiler knows if the word after `--flag` is its value."""
    places = [at for at, word in enumerate(words) if not _name_of(word)] if among is None else among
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
