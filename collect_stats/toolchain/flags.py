"""The files, folders and programs that compiler flags name.

Whatever a flag's text names is an input, whichever flag it is. A flag's name only ever takes
something out of that rule where a mistake is safe: a relative path that is wrongly left out is
missing from the scratch folder, so the compiler says so, and an absolute one is never cached.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmark_defs.paths import MODULE_DIR_VARIABLE
from benchmark_defs.suite import Planned
from benchmark_defs.target_flags import flag_name, with_overrides
from collect_stats.errors import FileError
from collect_stats.files import as_text, for_system, naming
from collect_stats.record.flag_files import expanded
from collect_stats.toolchain.programs import is_script

# Where inputs are staged that cannot keep their own spelling.
MOVED_INPUTS, MOVED_SCRIPTS = "inputs/", "named-scripts/"

_WRITES = re.compile(r"dump|export|output|listing|reproducer|print|splat")
_TAKES_A_PATH = re.compile(r"(?:path|file|file-?name|dir|library|from)$")
_TAKES_A_KEYWORD = re.compile(r"(?:target|backends|device|cpu|features|triple|abi|type|format)$")
_NUMBER_OR_TRUTH = re.compile(r"\d+|true|false")
_VARIABLE = re.escape(MODULE_DIR_VARIABLE)
_PASS_WITH_OPTIONS = re.compile(rf"(?<![\w$-])([\w-]+)\{{(?:{_VARIABLE}|[^{{}}])*\}}")
_WORD = re.compile(rf"(?:{_VARIABLE}|[^\s=,@{{}}()\[\]\"';:])+")
_LONGEST_FILE_NAME = 255
_MOST_FILES_IN_A_FOLDER = 10_000


@dataclass
class Flag:
    given: str
    absolute: str = ""  # Works from any folder that has the `links`.
    staged: str = ""  # Works where `inputs` are laid out, and is the same wherever they came from.
    inputs: dict[str, str] = field(default_factory=dict)  # The file behind each staged path.
    folders: list[str] = field(default_factory=list)  # Staged ones, which may be empty.
    links: dict[str, str] = field(default_factory=dict)  # Words that may or may not mean a path.
    paths: list[str] = field(default_factory=list)  # What it reads, or would if it were there.
    programs: list[str] = field(default_factory=list)  # Words that PATH has a program for.
    output_folders: list[str] = field(default_factory=list)  # Relative, and to be written in.
    writes_outside: bool = False  # Of the folder that the compiler runs in.


def expand_flag_files(flags: Sequence[str], folder: Path) -> Iterator[str]:
    """`flags`, with the content of each `@FILE` in its place."""
    return expanded(map(for_system, flags), os.fspath(folder))


def suite_flags(module: Planned) -> list[Flag]:
    """Those in a `@FILE` win over a preset's, like any others."""
    config = module.config.compile_config
    preset = [flag for target in config.compile_targets for flag in target.flags()]
    chosen = list(expand_flag_files(config.extra_flags, module.folder))
    return resolve(with_overrides(preset, chosen), module.folder)


def resolve(flags: Sequence[str], folder: Path, beside: Sequence[Flag] = ()) -> list[Flag]:
    """Relative paths start from `folder`. None is staged in the place of one from `beside`."""
    resolver, owner, resolved = _Resolver(folder, beside), "", []
    for text in expand_flag_files(flags, folder):
        resolved.append(resolver.flag(text, owner))
        # A flag's value may be the word after it.
        owner = text if text.startswith("-") and "=" not in text else ""
    return resolved


class _Resolver:
    def __init__(self, folder: Path, beside: Sequence[Flag]) -> None:
        self._folder = os.path.abspath(folder)
        self._foreign = {name for flag in beside for name in (*flag.inputs, *flag.folders)}
        self._moved = {os.path.dirname(name) for name in self._foreign}

    def flag(self, text: str, owner: str) -> Flag:
        name, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        flag = Flag(text, name + equals, name + equals)
        name = flag_name(name or owner).strip("-")
        writing_passes = [
            m.span() for m in _PASS_WITH_OPTIONS.finditer(value) if _WRITES.search(m[1])
        ]
        done = 0
        for start, end in self._pieces(value):
            piece = absolute = staged = value[start:end]
            if MODULE_DIR_VARIABLE in piece:
                pass
            elif _WRITES.search(name) or any(a <= start < b for a, b in writing_passes):
                absolute = staged = self._output(flag, piece)
            elif "/" in piece or not (
                _TAKES_A_KEYWORD.search(name) or _NUMBER_OR_TRUTH.fullmatch(piece)
            ):
                absolute, staged = self._input(flag, name, piece, is_whole=piece == value)
            flag.absolute += value[done:start] + absolute
            flag.staged += value[done:start] + staged
            done = end
        flag.absolute += value[done:]
        flag.staged += value[done:]
        return flag

    def _pieces(self, value: str) -> Iterator[tuple[int, int]]:
        """The span of each word or, since a path may hold any separator, of the longest path."""
        if value and os.path.exists(os.path.join(self._folder, value)):
            yield 0, len(value)
            return
        words, done = [word.span() for word in _WORD.finditer(value)], 0
        for index, (start, end) in enumerate(words):
            if start < done:
                continue
            done = end
            for later in range(index + 1, len(words)):
                path = os.path.join(self._folder, value[start : words[later][1]])
                parent, name = os.path.split(path)
                if len(name) > _LONGEST_FILE_NAME or not os.path.isdir(parent):
                    break
                if os.path.exists(path) or "/" in value[slice(*words[later])]:
                    done = words[later][1]
            yield start, done

    def _output(self, flag: Flag, text: str) -> str:
        if _leads_outside(text):
            flag.writes_outside = True
            return os.path.join(self._folder, text)
        if os.path.isdir(os.path.join(self._folder, text)):
            flag.output_folders.append(os.path.normpath(text))
        elif parent := os.path.dirname(text):
            flag.output_folders.append(os.path.normpath(parent))
        return text

    def _input(self, flag: Flag, name: str, text: str, *, is_whole: bool) -> tuple[str, str]:
        """The absolute and the staged spelling of `text`."""
        source = _absolute(self._folder, text)
        is_program = "/" not in text and shutil.which(text) is not None
        if is_program:
            flag.programs.append(text)
        takes_a_path = bool(_TAKES_A_PATH.search(name)) and not is_program
        if not os.path.exists(source):
            if _leads_outside(text) or (takes_a_path and is_whole):
                flag.paths.append(source)
                return source, source if _leads_outside(text) else text
            return text, text
        if source == os.sep or not (os.path.isfile(source) or os.path.isdir(source)):
            flag.writes_outside = True  # Or reads a pipe, whose content cannot be known.
            return source, source

        is_a_path = takes_a_path or "/" in text or ("." in text and not is_program)
        staged = text
        if "/" in text and is_script(source):
            staged = self._move(MOVED_SCRIPTS, name, source)
        elif is_a_path and (
            _leads_outside(text) or os.path.normpath(text) in (".", *self._foreign)
        ):
            staged = self._move(MOVED_INPUTS, name, source)
        try:
            files, folders = _contents(source, os.path.normpath(staged))
        except FileError:
            if is_a_path:
                raise
            return text, text
        flag.inputs |= files
        flag.folders += folders
        flag.paths.append(source)
        if not is_a_path:
            flag.links[text] = source
            return text, text
        # IREE hands a program's path to a shell as it is.
        needs_quotes = staged.startswith(MOVED_SCRIPTS) and is_whole
        return shlex.quote(source) if needs_quotes else source, staged

    def _move(self, root: str, name: str, source: str) -> str:
        count = 0
        while (parent := f"{root}{name}/{count}") in self._moved:
            count += 1
        self._moved.add(parent)
        return f"{parent}/{os.path.basename(source)}"


def _leads_outside(path: str) -> bool:
    return os.path.isabs(path) or ".." in path.split("/")


def _absolute(folder: str, text: str) -> str:
    path = os.path.join(folder, text)
    if ".." in text.split("/"):  # After a link, `..` is not the folder that the spelling suggests.
        return os.path.realpath(path)
    return os.path.abspath(path)


def _contents(source: str, staged: str) -> tuple[dict[str, str], list[str]]:
    """The files and the folders at `source`, by their staged paths. Links are followed."""
    files, folders = {}, []
    waiting: list[tuple[str, str, tuple[str, ...]]] = [(source, staged, ())]
    while waiting:
        path, name, ancestors = waiting.pop()
        if os.path.isfile(path):
            files[name] = path
        elif os.path.isdir(path) and (real := os.path.realpath(path)) not in ancestors:
            folders.append(name)
            with naming(path):
                children = sorted(os.listdir(path))
            waiting += [
                (f"{path}/{each}", f"{name}/{each}", (*ancestors, real)) for each in children
            ]
        if len(files) + len(folders) > _MOST_FILES_IN_A_FOLDER:
            cause = f"a flag names it, but it has over {_MOST_FILES_IN_A_FOLDER:,} files to track"
            raise FileError(as_text(source), cause)
    return files, folders


def depends_on_host(flags: Sequence[str]) -> bool:
    return any(re.search(r"(?<![\w/.-])(?:host|native)(?![\w/.-])", flag) for flag in flags)


def bare_name(file_name: str) -> str:
    """A file in the working folder, spelt so that the compiler takes it for no flag."""
    return f"./{file_name}" if file_name.startswith(("-", "@")) else file_name
