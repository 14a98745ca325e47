"""The text of a phase's dump: its lines, and the locations that end them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LONGEST_LINE_BYTES = 1 << 20

STRING = r'"(?:[^"\\]|\\.)*"'
SYMBOL = rf"@({STRING}|[\w$.-]+)"
_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)")
_LOCATION_TOKEN = re.compile(rf"fused<[^\[]*>|(#loc\d*)|({STRING})(?::(\d+):(\d+))?")
_TRAILING_LOCATION = re.compile(r" loc\((.*)\)")


class Place(NamedTuple):
    """A line and column of the file `text` or, if `line` is None, just a name."""

    text: str
    line: int | None = None
    column: int | None = None


def line_starts(path: Path) -> Iterator[str]:
    """The start of each line. A whole one may hold all the weights of a model."""
    with open(path, "rb") as file:
        while start := file.readline(_LONGEST_LINE_BYTES):
            yield start.decode(errors="replace").rstrip()
            piece = start
            while piece and not piece.endswith(b"\n"):
                piece = file.readline(_LONGEST_LINE_BYTES)


def unquoted(word: str) -> str:
    """The text of a quoted string, in which MLIR spells odd bytes as two hex digits."""
    if not word.startswith('"'):
        return word

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if escape[1] else escape[2]

    spelt = re.sub(rb"\\(?:([0-9A-F]{2})|(.))", byte, word[1:-1].encode())
    return spelt.decode(errors="backslashreplace")


def location_of(line: str) -> str:
    found = _TRAILING_LOCATION.fullmatch(line, max(line.rfind(" loc("), 0))
    return found[1] if found else ""


class Dump:
    """A phase's dump. `lines` leave out the bodies of executables, which are most of it."""

    def __init__(self, path: Path) -> None:
        self.lines: list[str] = []
        self._aliases: dict[str, str] = {}
        self._places: dict[str, tuple[Place, ...]] = {}
        in_executable = False
        for line in line_starts(path):
            if in_executable:
                in_executable = not line.startswith("  }")
            elif alias := _ALIAS.fullmatch(line):
                self._aliases[alias[1]] = alias[2]
            elif re.match(r"  (?:flow|stream|hal)\.executable\b.*\{$", line):
                in_executable = True
            else:
                self.lines.append(line)

    def places(self, location: str) -> tuple[Place, ...]:
        """The places of a location: an operation's, then those of the calls that led to it."""
        if location not in self._places:
            found: list[Place] = []
            for token in _LOCATION_TOKEN.finditer(location):
                alias, text, line, column = token.groups()
                if alias:
                    found += self.places(self._aliases.get(alias, ""))
                elif line:
                    found.append(Place(unquoted(text), int(line), int(column)))
                elif text:
                    found.append(Place(unquoted(text)))
            self._places[location] = tuple(dict.fromkeys(found))
        return self._places[location]


def dump_path(folder: Path, phase: str) -> Path | None:
    """The dump of a phase, which is called `<module>.<number>.<phase>.mlir`."""
    names = os.listdir(folder) if folder.is_dir() else []
    return next((folder / name for name in names if name.endswith(f".{phase}.mlir")), None)
