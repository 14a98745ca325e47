"""Tells the compiler from a wrapper around it, whose arguments may hold a secret.

Only what is known to hand the compiler its arguments, and do nothing else, may be given more
flags or be started a second time. Any other program may read `$3`, or act on being started.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

COMPILER = "iree-compile"
# These run the rest of their command line, on the same files.
_LAUNCHERS = ("env", "ionice", "nice", "nohup", "stdbuf", "taskset", "time", "timeout")
ASSIGNMENT = r"(?s)[A-Za-z_]\w*=.*"
# An option, a number, or the name of a signal or a variable.
_LAUNCHER_ARGUMENT = rf"{ASSIGNMENT}|-\S+|\d[\w,.-]*|[A-Z][A-Z_\d]*"
# With these, the compiler works in another folder, or is given other words.
_MOVES = r"-[a-z0]*[CS]|--chdir|--split-string"
_LONGEST_SCRIPT_BYTES = 1 << 16
_DEEPEST_SCRIPT = 4
_SHELL = r"[^\n]*\b(?:ba|da|k|z)?sh\b"
_NO_ARGUMENT = r"(?:[^\s$`;&|<>()]|\$\{?[A-Za-z_])"  # A character, or a variable's start.
_HARMLESS_LINE = rf"#.*|set [-+][euxo]+(?: \w+)?|(?:export )?\w+={_NO_ARGUMENT}*|"
_OWN_FOLDER = '$(dirname "$0")'
_FLAGS = rf"(?: +--\w{_NO_ARGUMENT}*)*"
_HANDING_OVER = rf'(?:exec +)?([^\s$`;&|<>()=]+){_FLAGS} +"\$@"{_FLAGS}'
_SHIM = r"""(?m)^exec \S*(?:pyenv|asdf)"? exec \S+ "\$@\""""


class CompilerProgram(NamedTuple):
    words: list[str]  # Those that start it: any launcher's, and its name.
    paths: list[str]  # Its own, and that of each program that it hands over to.
    script: str  # The text of those that are scripts.

    @property
    def is_pips_wrapper(self) -> bool:
        return len(self.words) == len(self.paths) == 1 and _is_pips(self.script)


def find_compiler(command: Sequence[str]) -> CompilerProgram | None:
    """The compiler, if the words after the program go to it and nowhere else."""
    place = 0
    while place < len(command) - 1 and os.path.basename(command[place]) in _LAUNCHERS:
        place += 1
        while place < len(command) - 1 and re.fullmatch(_LAUNCHER_ARGUMENT, command[place]):
            if re.match(_MOVES, command[place]):
                return None
            place += 1
    search_path = os.get_exec_path()
    for word in command[:place]:
        if word.startswith("PATH="):
            search_path = word.removeprefix("PATH=").split(os.pathsep)
    paths: list[str] = []
    name: str | None = command[place]
    scripts = ""
    while name and len(paths) < _DEEPEST_SCRIPT and (path := on_path(name, search_path)):
        paths.append(os.path.abspath(path))
        scripts += (script := _script_text(path))
        is_named = _is_named(path) or _is_named(os.path.realpath(path))
        if is_named and (not script or _is_pips(script) or re.search(_SHIM, script)):
            return CompilerProgram(list(command[: place + 1]), paths, scripts)
        name = _handed_to(script, os.path.dirname(paths[-1]))
    return None


def mentions_compiler(command: Sequence[str]) -> bool:
    path = on_path(command[0], os.get_exec_path())
    return any(map(_is_named, command)) or (path is not None and COMPILER in _script_text(path))


def start_of_arguments(command: Sequence[str]) -> int:
    """Where the compiler's arguments start, at the earliest, on a wrapper's command line."""
    named = (at for at, word in enumerate(command) if os.path.basename(word) == COMPILER)
    return next(named, 0) + 1


def on_path(name: str, search_path: Sequence[str]) -> str | None:
    """Finds a program as `shutil.which` does, whose module loads three compression libraries."""
    places = [name] if "/" in name else [os.path.join(each, name) for each in search_path]
    return next((p for p in places if os.path.isfile(p) and os.access(p, os.X_OK)), None)


def _handed_to(script: str, folder: str) -> str | None:
    """The program of a shell script that only sets variables, and then runs `PROGRAM "$@"`."""
    if script.startswith("#!") and not re.match(_SHELL, script):
        return None
    text = script.replace("\\\n", " ").replace(_OWN_FOLDER, "\0")
    *before, last = (line.strip() for line in text.strip().split("\n"))
    handing_over = re.fullmatch(_HANDING_OVER, last)
    if not handing_over or not all(re.fullmatch(_HARMLESS_LINE, line) for line in before):
        return None
    name = re.sub("[\"']", "", handing_over[1]).replace("\0", folder)
    return name if "/" in name or not re.search(r"\bPATH=", text) else None


def _is_pips(script: str) -> bool:
    return re.search(r"(?m)^from iree\.compiler\.tools\.\S*__main__ import", script) is not None


def _is_named(word: str) -> bool:
    return COMPILER in os.path.basename(word) and "=" not in word.partition("/")[0]


def _script_text(path: str) -> str:
    """The text of a script. Empty for a binary."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if b"\0" not in (head := file.read(_LONGEST_SCRIPT_BYTES)):
            return os.fsdecode(head)
    return ""
