"""A `build.ninja` with the files that it includes. An edge is evaluated only when asked for."""

import functools
import os
import re
from collections.abc import Callable

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming, require_regular
from collect_stats.read.ninja.edge import BLOCK, Edge, bindings_in, canonical
from collect_stats.read.ninja.variables import DOLLAR, Expander, Scope
from collect_stats.read.text import read_text

_CONTINUATION = re.compile(rb"(\n *#.*|\$\$)|\$\n *")
_NOT_AN_EDGE = re.compile(rb"\n(?![ #\n]|build |\Z)(.*)" + BLOCK)
_OUTPUTS = re.compile(rb"\nbuild ((?:[^:$\n]++|\$.)*+)(:?)")
_ASSIGNMENT = re.compile(rb"([\w.-]+) *= *(.*)")
_RULE_VARIABLES = frozenset(
    b"command depfile deps description dyndep generator msvc_deps_prefix pool restat rspfile "
    b"rspfile_content".split()
)
# Stands for a space inside a path while a line is split. Ninja allows no NUL in a manifest.
_INNER_SPACE = b"\0"


class _Run:
    """Build statements that follow each other, so that they see the same variables."""

    def __init__(self, text: bytes, scope: Scope, moment: int) -> None:
        self.text, self.scope, self.moment = text, scope, moment
        self.edges: dict[int, Edge] = {}

    @functools.cached_property
    def bound_names(self) -> set[bytes]:
        return set(re.findall(rb"\n +([\w.-]+)", self.text))


class Manifest:
    """`load` gives the text of a file, from its path as the manifest spells it."""

    def __init__(self, name: bytes, load: Callable[[bytes], bytes]) -> None:
        self.name = name
        self._load = load
        self._expand = Expander()
        self._top = Scope()
        self._moment = self._files = self._bytes = 0
        self._places: dict[bytes, tuple[_Run, int]] = {}
        self.has_dyndep = False
        self._read(name, self._top, depth=0)

    @property
    def builddir(self) -> str:
        """Where ninja keeps its logs, from the build folder. Empty for that folder itself."""
        return os.fsdecode(self._top.value(b"builddir"))

    def edge(self, output: bytes) -> Edge | None:
        """The one that makes `output`, a canonical path. Its other outputs give the same object."""
        if output not in self._places:
            return None
        return self._edge_at(*self._places[output])

    def _edge_at(self, run: _Run, start: int) -> Edge:
        if start not in run.edges:
            run.edges[start] = Edge(run.text, start, run.scope, run.moment, self._expand)
        return run.edges[start]

    def _read(self, path: bytes, scope: Scope, depth: int) -> None:
        limits.check(depth, limits.MANIFEST_DEPTH, "levels of included files")
        text = b"\n" + self._load(path)
        self._files += 1
        self._bytes += len(text)
        limits.check(self._files, limits.MANIFEST_FILES, "included files")
        limits.check(self._bytes, limits.MANIFEST_BYTES, "bytes with its included files")
        if _INNER_SPACE in text:
            raise FormatError("is not a ninja manifest: it holds a NUL byte")
        if b"$\n" in text:
            text = _CONTINUATION.sub(lambda found: found[1] or b"", text)
        self.has_dyndep = self.has_dyndep or b" dyndep" in text
        position = 0
        for statement in _NOT_AN_EDGE.finditer(text):
            self._index(_Run(text[position : statement.start()], scope, self._moment))
            self._obey(statement[1], statement[2], scope, depth)
            position = statement.end()
        self._index(_Run(text[position:], scope, self._moment))

    def _obey(self, line: bytes, block: bytes, scope: Scope, depth: int) -> None:
        keyword, _, rest = line.partition(b" ")
        if assignment := _ASSIGNMENT.match(line):
            self._moment += 1
            scope.assign(assignment[1], self._expand(assignment[2], scope.value), self._moment)
        elif keyword == b"rule":
            rule = scope.rules[rest.strip()] = dict(bindings_in(block))
            if unknown := rule.keys() - _RULE_VARIABLES:
                raise FormatError(f"has a rule with the unknown key {min(unknown).decode()!r}")
        elif keyword in (b"include", b"subninja"):
            inner = scope if keyword == b"include" else Scope(scope)
            self._read(self._expand(rest.strip(), scope.value), inner, depth + 1)
        elif keyword not in (b"default", b"pool"):
            shown = line[:40].decode(errors="replace")
            raise FormatError(f"has a line that is no ninja statement: {shown!r}")

    def _index(self, run: _Run) -> None:
        """Notes where each output's statement is. This is all that most edges cost."""
        for statement in _OUTPUTS.finditer(run.text):
            place = (run, statement.start())
            outputs = self._plain_outputs(statement[1], run) if statement[2] else None
            for output in self._edge_at(*place).outputs if outputs is None else outputs:
                self._places[output] = place

    def _plain_outputs(self, text: bytes, run: _Run) -> list[bytes] | None:
        """None where it takes the whole edge to tell them."""
        if b"$" not in text:
            return [canonical(word) for word in text.replace(b"|", b" ").split(b" ") if word]
        pieces = DOLLAR.split(text.replace(b"|", b" "))
        expanded = pieces[:1]
        for index in range(1, len(pieces), 4):
            braced, bare, escaped, following = pieces[index : index + 4]
            if escaped in (b" ", b":", b"$"):
                value = escaped
            elif escaped is None and (braced or bare) not in run.bound_names:
                value = self._expand.counted(run.scope.value(braced or bare))
            else:
                return None
            expanded += value.replace(b" ", _INNER_SPACE), following
        words = b"".join(expanded).split(b" ")
        return [canonical(word.replace(_INNER_SPACE, b" ")) for word in words if word]


def read_manifest(build_dir: StrPath, name: str) -> Manifest:
    def load(relative: bytes) -> bytes:
        path = os.path.join(build_dir, os.fsdecode(canonical(relative)))
        with naming(path):
            require_regular(path)
            return bytes(read_text(path, limits.MANIFEST_BYTES))

    with naming(os.path.join(build_dir, name)):
        return Manifest(os.fsencode(name), load)
