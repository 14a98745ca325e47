"""One `build` statement of a ninja manifest, evaluated as ninja does it."""

import functools
import posixpath
import re
from collections.abc import Callable

from collect_stats.errors import FormatError
from collect_stats.ninja.variables import Expander, Scope

# The indented lines under a statement. A comment does not end them, and a blank line does.
BLOCK = rb"((?:\n(?: *#| +[^ \n]).*)*+)"
_STATEMENT = re.compile(rb"\nbuild +((?:[^:$\n]++|\$.)*+): *([\w.-]+)(.*)" + BLOCK)
_BINDING = re.compile(rb"\n +([\w.-]+) *= *(.*)")
WORD = re.compile(rb"\|[|@]?|(?:[^ |$]++|\$.?)++")
_MAY_BE_ROUNDABOUT = re.compile(rb"/[/.]")
_SHELL_SAFE = re.compile(rb"[\w+./-]*")


def bindings_in(block: bytes) -> list[tuple[bytes, bytes]]:
    return _BINDING.findall(block)


def canonical(path: bytes) -> bytes:
    """One spelling for each file, with forward slashes."""
    return _normal(path.replace(b"\\", b"/"))


def _normal(path: bytes) -> bytes:
    """As `normpath`, which keeps two slashes at the start where ninja keeps one."""
    if path and not _MAY_BE_ROUNDABOUT.search(path + b"/") and not path.startswith(b"./"):
        return path  # As nearly all are, and `normpath` is slow on bytes.
    path = posixpath.normpath(path)
    return path[1:] if path.startswith(b"//") else path


def _for_posix(path: bytes) -> bytes:
    path = _normal(path)
    return path if _SHELL_SAFE.fullmatch(path) else b"'" + path.replace(b"'", b"'\\''") + b"'"


def _for_windows(path: bytes) -> bytes:
    # Ninja puts each slash back the way it was written, and keeps both of a network path.
    plain = posixpath.normpath(path.replace(b"\\", b"/"))
    separators = iter(re.findall(rb"[/\\]", path)[-plain.count(b"/") :])
    path = re.sub(b"/", lambda _: next(separators, b"/"), plain)
    return b'"' + path + b'"' if b" " in path else path


class Edge:
    """One `build` statement. `inputs` leave out the order-only ones and validations."""

    def __init__(self, text: bytes, start: int, scope: Scope, moment: int, expand: Expander):
        found = _STATEMENT.match(text, start)
        if not found:
            raise FormatError("has a build statement without a rule")
        outputs, rule_name, inputs, block = found.groups()
        if b"||" in outputs or b"|@" in outputs:
            raise FormatError("has a build statement with || or |@ among its outputs")
        self.is_phony = rule_name == b"phony"
        rule = {} if self.is_phony else scope.rule(rule_name)
        if rule is None:
            raise FormatError(f"uses the rule {rule_name.decode()!r}, which it does not define")
        self._rule, self._scope, self._moment, self._expand = rule, scope, moment, expand
        self._block, self._input_text = block, inputs
        self._commands: dict[bool, bytes] = {}
        self._explicit_outputs, self.outputs = self._paths(outputs)
        self._explicit_inputs, self.inputs = self._paths(inputs)

    @functools.cached_property
    def _bindings(self) -> dict[bytes, bytes]:
        return {
            name: self._expand(value, lambda name: self._scope.value(name, self._moment))
            for name, value in bindings_in(self._block)
        }

    def prerequisites(self) -> list[bytes]:
        """All that ninja builds when asked for this: with order-only inputs and validations."""
        words = (word for word in WORD.findall(self._input_text) if not word.startswith(b"|"))
        return [canonical(self._expand(word, self._value_in_path)) for word in words]

    def order_only_inputs(self) -> list[bytes]:
        return self._paths(self._input_text.partition(b"||")[2])[1]

    def _paths(self, text: bytes) -> tuple[list[bytes], list[bytes]]:
        """The explicit paths as written, and all the paths in canonical form."""
        explicit: list[bytes] = []
        implicit: list[bytes] = []
        group = explicit
        for word in WORD.findall(text):
            if word in (b"||", b"|@"):
                break
            if word == b"|":
                group = implicit
            else:
                group.append(self._expand(word, self._value_in_path))
        return explicit, [canonical(path) for path in explicit + implicit]

    def _value_in_path(self, name: bytes) -> bytes:
        if name in self._block and name in self._bindings:
            return self._bindings[name]
        return self._scope.value(name, self._moment)

    def value(self, name: bytes, spell: Callable[[bytes], bytes] = canonical) -> bytes:
        """A variable such as `depfile`. `spell` writes the paths of `$in` and `$out`."""
        if name not in self._block and name not in self._rule:
            return self._scope.value(name)
        known: dict[bytes, bytes | None] = {}

        def lookup(name: bytes) -> bytes:
            if name not in known:
                known[name] = None
                known[name] = evaluate(name)
            if (value := known[name]) is None:
                raise FormatError(f"has a rule whose ${name.decode()} refers to itself")
            return value

        def evaluate(name: bytes) -> bytes:
            if name in (b"in", b"in_newline"):
                return (b" " if name == b"in" else b"\n").join(map(spell, self._explicit_inputs))
            if name == b"out":
                return b" ".join(map(spell, self._explicit_outputs))
            if name in self._bindings:
                return self._bindings[name]
            # An edge without bindings has its file's scope for its own, which outranks the rule.
            if name in self._rule and (self._bindings or not self._scope.defines(name)):
                return self._expand(self._rule[name], lookup)
            return self._scope.value(name)

        return lookup(name)

    def command(self, *, on_windows: bool = False) -> bytes:
        """The text that ninja hashes, which takes in the response file."""
        if on_windows not in self._commands:
            spell = _for_windows if on_windows else _for_posix
            text, response = self.value(b"command", spell), self.value(b"rspfile_content", spell)
            self._commands[on_windows] = text + b";rspfile=" + response if response else text
        return self._commands[on_windows]
