"""A `build.ninja` with the files that it includes. An edge is evaluated only when asked for."""

import bisect
import functools
import os
import re
from collections.abc import Callable, Iterator

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming
from collect_stats.ninja.edge import BLOCK, WORD, Edge, bindings_in, canonical
from collect_stats.ninja.variables import DOLLAR, Expander, Scope
from collect_stats.read.text import read_found_text

_CONTINUATION = re.compile(rb"(\n *#.*|\$\$)|(?:\$([\w-]+))?\$\n *")
_NOT_AN_EDGE = re.compile(rb"\n(?![ #\n]|build |\Z)(.*)" + BLOCK)
_OUTPUTS = re.compile(rb"\nbuild (?:((?:[^:$\n]++|\$.)++):)?")
_PLAIN_INPUTS = re.compile(rb"\nbuild (?:[^:$\n]++|\$.)++: *[\w.-]+([^$\\@\t\n]*+)\n")
_NOT_CANONICAL = re.compile(rb"/(?:[/ .]|(?<= \./))")
_BOUND_NAME = re.compile(rb"\n +([\w.-]+)")
_ASSIGNMENT = re.compile(rb"([\w.-]+) *= *(.*)")
_RULE_VARIABLES = frozenset(
    b"command depfile deps description dyndep generator msvc_deps_prefix pool restat rspfile "
    b"rspfile_content".split()
)
# Stands for a space inside a path while a line is split. Ninja allows no NUL in a manifest.
_INNER_SPACE = b"\0"
# Marks outputs that only the whole edge can tell, as when they use one of its bindings.
_NEEDS_EDGE = b"\1"
_UNUSUAL = (_NEEDS_EDGE, b"\\", b"./", b"/.", b"//", b"/ ", b"/\n")


class _Run:
    """Build statements that follow each other, so that they see the same variables."""

    def __init__(self, text: bytes, span: tuple[int, int], scope: Scope, moment: int) -> None:
        self.text, self.span, self.scope, self.moment = text, span, scope, moment

    @functools.cached_property
    def bound_names(self) -> set[bytes]:
        return set(_BOUND_NAME.findall(self.text, *self.span))


class Manifest:
    """The edges of a manifest, by output. `load` gives a file's text from its path there."""

    def __init__(self, name: bytes, load: Callable[[bytes], bytes], with_edges: bool = True):
        self.name, self._load, self._with_edges = name, load, with_edges
        self._expand = Expander()
        self._top = Scope()
        self._moment = self._files = self._bytes = 0
        # A statement's place is its offset in all the runs, laid end to end.
        self._runs: list[_Run] = []
        self._run_starts: list[int] = []
        self._indexed_bytes = 0
        self._places: dict[bytes, int] = {}
        self._edges: dict[int, Edge] = {}
        self._defaults: list[bytes] = []
        self.included: set[bytes] = set()
        self._read(name, self._top, depth=0)

    @property
    def builddir(self) -> str:
        """Where ninja keeps its logs, from the build folder. Empty for that folder itself."""
        return os.fsdecode(self._top.value(b"builddir"))

    def edge(self, output: bytes) -> Edge | None:
        """The edge that makes `output`, a canonical path: one object for all its outputs."""
        place = self._places.get(_key(output))
        return None if place is None else self._edge_at(place)

    def outputs_ending_in(self, suffixes: tuple[bytes, ...]) -> list[bytes]:
        keys = (key for key in self._places if key.endswith(suffixes))
        return [key.replace(_INNER_SPACE, b" ") for key in keys]

    def edges_that_mention(self, text: bytes) -> Iterator[Edge]:
        """The edges whose statement has `text` as it is written. No other is evaluated."""
        for run, run_start in zip(self._runs, self._run_starts, strict=True):
            position, end = run.span
            while (found := run.text.find(text, position, end)) >= 0:
                if (start := run.text.rfind(b"\nbuild ", position, found)) >= 0:
                    yield self._edge_at(run_start + start - run.span[0])
                position = found + 1

    def built_by_default(self, edges: set[Edge]) -> set[Edge]:
        """Those of `edges` that ninja builds when it is given no target."""
        if not self._defaults:
            return edges
        unreached = {place for place, edge in self._edges.items() if edge in edges}
        seen, keys = set[int](), list(map(_key, self._defaults))
        while keys and unreached:
            places = {each for each in map(self._places.get, keys) if each is not None} - seen
            seen |= places
            unreached -= places
            keys = self._prerequisite_keys(sorted(places)) if unreached else []
        return edges.difference(map(self._edges.get, unreached))

    def _prerequisite_keys(self, places: list[int]) -> list[bytes]:
        """All that the statements at these sorted places need.

        Most spell their inputs plainly, and are not evaluated.
        """
        keys: list[bytes] = []
        plain, end = [b""], 0
        for place in places:
            if place >= end:
                run, start = self._locate(place)
                text, shift = run.text, start - place
                end = run.span[1] - shift
            if found := _PLAIN_INPUTS.match(text, place + shift):
                plain.append(found[1])
            else:
                keys += map(_key, self._edge_at(place).prerequisites())
        inputs = b" ".join([*plain, b""]).replace(b"|", b" ")
        if _NOT_CANONICAL.search(inputs):
            return [*keys, *map(canonical, inputs.split())]
        return keys + inputs.split()

    def _locate(self, place: int) -> tuple[_Run, int]:
        index = bisect.bisect(self._run_starts, place) - 1
        run = self._runs[index]
        return run, run.span[0] + place - self._run_starts[index]

    def _edge_at(self, place: int) -> Edge:
        if place not in self._edges:
            run, start = self._locate(place)
            self._edges[place] = Edge(run.text, start, run.scope, run.moment, self._expand)
        return self._edges[place]

    def _read(self, path: bytes, scope: Scope, depth: int) -> None:
        limits.check(depth, limits.MANIFEST_DEPTH, "levels of included files")
        text = b"\n" + self._load(path)
        self._files += 1
        self._bytes += len(text)
        limits.check(self._files, limits.MANIFEST_FILES, "included files")
        limits.check(self._bytes, limits.MANIFEST_BYTES, "bytes with its included files")
        if _INNER_SPACE in text:
            raise FormatError("is not a ninja manifest: it holds a NUL byte")
        if re.search(rb"\$\n", text):  # Four times as quick as `in`.
            text = _CONTINUATION.sub(_without_continuation, text)
        position = 0
        for statement in _NOT_AN_EDGE.finditer(text):
            self._index(_Run(text, (position, statement.start()), scope, self._moment))
            self._obey(statement[1], statement[2], scope, depth)
            position = statement.end()
        self._index(_Run(text, (position, len(text)), scope, self._moment))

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
            path = self._expand(rest.strip(), scope.value)
            self.included.add(canonical(path))
            self._read(path, inner, depth + 1)
        elif keyword == b"default":
            words = WORD.findall(rest)
            self._defaults += [canonical(self._expand(word, scope.value)) for word in words]
        elif keyword != b"pool":
            shown = line[:40].decode(errors="replace")
            raise FormatError(f"has a line that is no ninja statement: {shown!r}")

    def _index(self, run: _Run) -> None:
        """Notes where each output's statement is. This is all that most edges cost."""
        if not self._with_edges:
            return
        starts, texts, shift = [], [], self._indexed_bytes - run.span[0]
        for statement in _OUTPUTS.finditer(run.text, *run.span):
            starts.append(shift + statement.start())
            texts.append(statement[1] or _NEEDS_EDGE)
        if not starts:
            return
        self._runs.append(run)
        self._run_starts.append(self._indexed_bytes)
        self._indexed_bytes = shift + run.span[1]
        outputs = self._expanded_outputs(texts, run)
        # Lines that are not canonical as written are few, and found quickest in the whole text.
        unusual = _lines_with(outputs + b"\n", _UNUSUAL)
        places = self._places
        for start, line in zip(starts, outputs.split(b"\n"), strict=True):
            if line not in unusual:
                for word in line.split(b" "):
                    places[word] = start
            elif _NEEDS_EDGE in line:
                places.update(dict.fromkeys(map(_key, self._edge_at(start).outputs), start))
            else:
                for word in filter(None, line.split(b" ")):
                    places[canonical(word)] = start
        places.pop(b"", None)

    def _expanded_outputs(self, texts: list[bytes], run: _Run) -> bytes:
        """The outputs, with a line for each statement. Each `$` form is worked out once."""
        known = {b"$ ": _INNER_SPACE, b"$:": b":", b"$$": b"$"}

        def replacement(found: re.Match[bytes]) -> bytes:
            form = found[0]
            if form not in known:
                name = found[1] or found[2]
                value = run.scope.value(name) if name and name not in run.bound_names else b"\n"
                known[form] = _NEEDS_EDGE if b"\n" in value else value.replace(b" ", _INNER_SPACE)
            return self._expand.counted(known[form])

        return DOLLAR.sub(replacement, b"\n".join(texts).replace(b"|", b" "))


def _without_continuation(found: re.Match[bytes]) -> bytes:
    """Joins two lines. A variable that ended the first gets braces; comments and `$$` stay."""
    return b"${%b}" % found[2] if found[2] else found[1] or b""


def _key(path: bytes) -> bytes:
    return path.replace(b" ", _INNER_SPACE)


def _lines_with(text: bytes, marks: tuple[bytes, ...]) -> set[bytes]:
    lines = set()
    for mark in marks:
        end = 0
        while (position := text.find(mark, end)) >= 0:
            end = text.index(b"\n", position)
            lines.add(text[text.rfind(b"\n", 0, position) + 1 : end])
    return lines


def read_manifest(
    build_dir: StrPath, name: str, *, with_edges: bool = True, preamble: bytes = b""
) -> Manifest:
    """Reads a manifest. Its edges are most of the work. `preamble` goes in front of its text."""

    def load(relative: bytes) -> bytes:
        path = os.path.join(build_dir, os.fsdecode(canonical(relative)))
        return preamble + read_found_text(path, limits.MANIFEST_BYTES)

    with naming(os.path.join(build_dir, name)):
        return Manifest(os.fsencode(name), load, with_edges)
