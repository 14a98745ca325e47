"""The rules of a Makefile, as far as they can be told without running anything.

That is all of those that CMake writes. A word with a function or an unset variable keeps its `$`.
"""

import os
import re

from collect_stats import limits
from collect_stats.files import naming
from collect_stats.read.text import read_found_text

_CMAKE_TARGETS = "CMakeFiles/Makefile2"
_ASSIGNMENT = re.compile(r"(?:export |override )?([\w.-]+)\s*(:{0,2}|[?+!])=\s*(.*)")
_VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]")
_CALL = re.compile(r"\$(?:\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\})")
_WORD = re.compile(r"(?:\\[ #]|\S)+")
_CONDITIONS = ("ifeq", "ifneq", "ifdef", "ifndef")


class Makefile:
    """The Makefile `name` in `folder`. Paths are relative to that folder, or absolute."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder = folder
        self._variables = {"CURDIR": "."}
        self._inputs: dict[str, list[str]] = {}
        self._order_only: dict[str, list[str]] = {}
        self._patterns: list[tuple[str, list[str]]] = []
        self._has_conditions = False
        self._expanded_bytes = 0
        self._goal = ""
        if os.path.isfile(os.path.join(folder, _CMAKE_TARGETS)):
            self._read_cmakes()
        else:
            self._read(name)

    def inputs_of(self, target: str) -> list[str] | None:
        """What `target` is made from, or None if it has no rule."""
        own = self._inputs.get(target)
        for pattern, inputs in self._patterns:
            start, _, end = pattern.partition("%")
            if target.startswith(start) and target[len(start) :].endswith(end):
                stem = target[len(start) : len(target) - len(end)]
                named = [os.path.normpath(each.replace("%", stem, 1)) for each in inputs]
                if all("$" in each or each in self._inputs or self._exists(each) for each in named):
                    return [*named, *(own or ())]
        return own

    def built_by_default(self) -> set[str]:
        """What plain `make` builds. Nothing is sure where conditions choose among the rules."""
        paths = [] if self._has_conditions else [self._variables.get(".DEFAULT_GOAL", self._goal)]
        seen: set[str] = set()
        for path in paths:
            if path not in seen and "$" not in path and len(path) <= limits.NAME_BYTES:
                seen.add(path)
                paths += [*(self.inputs_of(path) or ()), *self._order_only.get(path, ())]
        return seen

    def _exists(self, path: str) -> bool:
        return os.path.exists(os.path.join(self._folder, path))

    def _read_cmakes(self) -> None:
        """Reads CMake's list of targets, and the `build.make` of each."""
        self._read(_CMAKE_TARGETS)
        for target in [each for each in self._inputs if each.endswith(".dir/all")]:
            folder = target.removesuffix("/all")
            if self._exists(f"{folder}/build.make"):
                self._inputs[target].append(f"{folder}/build")
                self._read(f"{folder}/build.make")

    def _read(self, name: str) -> None:
        path = os.path.join(self._folder, name)
        with naming(path):
            text = os.fsdecode(bytes(read_found_text(path, limits.MANIFEST_BYTES))).replace(
                "\0", ""
            )
            text = re.sub(r"(?ms)^define .*?(?:^endef|\Z)", "", text.replace("\\\n", " "))
            for line in re.findall(r"(?m)^[^\t\n#](?:\\#|[^\n#])*", text):
                self._take(line.strip())

    def _take(self, line: str) -> None:
        if assignment := _ASSIGNMENT.match(line):
            name, kind, value = assignment.groups()
            if kind == "+":
                value = f"{self._variables.get(name, '')} {value}"
            if kind != "?" or name not in self._variables:
                self._variables[name] = "$" if kind == "!" else self._expanded(value)
        elif line.startswith(_CONDITIONS):
            self._has_conditions = True
        elif "=" not in _CALL.sub("$", line).partition(";")[0]:
            self._take_rule(_CALL.sub("$", self._expanded(line.partition(";")[0])))

    def _take_rule(self, line: str) -> None:
        fields = re.split(r"&?::?(?![/\\])", line)
        if len(fields) not in (2, 3):  # Three make a static pattern rule.
            return
        targets, inputs = fields[-2:]
        inputs, _, order_only = inputs.partition("|")
        for target in self._paths(targets):
            if "%" in target:
                if target != "%":
                    self._patterns.append((target, self._paths(inputs)))
            elif not re.fullmatch(r"\.[A-Z_]+", target):
                self._goal = self._goal or target
                self._inputs.setdefault(target, []).extend(self._paths(inputs))
                self._order_only.setdefault(target, []).extend(self._paths(order_only))

    def _expanded(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            value = self._variables.get(found[1], found[0])
            self._expanded_bytes += len(value)
            limits.check(self._expanded_bytes, limits.MANIFEST_EXPANDED_BYTES, "bytes of variables")
            return value

        # The second round finds variables that were set after the ones that use them.
        return _VARIABLE.sub(value, _VARIABLE.sub(value, text))

    def _paths(self, text: str) -> list[str]:
        words = (re.sub(r"\\([ #])", r"\1", word) for word in _WORD.findall(text))
        return [os.path.normpath(word) for word in words]
