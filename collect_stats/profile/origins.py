"""Turns the locations in the IR into lines and operations of the user's model."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from collect_stats.model.grouping import grouped
from collect_stats.model.ir_facts import Origin
from collect_stats.profile.layer_names import is_in_pytorch, scope_of
from collect_stats.read.compiler.ir_text import Dump, Place, line_starts, location_of

_OPERATION = re.compile(
    r' *(?:%[^=]*= *)?(?:torch\.operator +"([\w.]+)"|call @"\(\'(\w+)\'|"?([A-Za-z_][\w.$]*))'
)
_GRAPH_INDENT = 4  # Of the nodes of the main graph, as the ONNX importer prints them.
_COMPUTING = re.compile(r"(?:linalg|iree_linalg_ext)\.(?!yield|index)")


class Origins:
    """`name` is what the compiler called the model. All places must be known at the start."""

    def __init__(
        self, mlir: Path, name: str, places: Iterable[Place], input_dump: Path | None
    ) -> None:
        self._name = os.path.normpath(os.fsencode(name).decode(errors="backslashreplace"))
        self._input_dump = input_dump
        self._imported_operations: dict[tuple[Place, ...], str] | None = None
        self._in_model = _read_places(mlir, {each for each in places if self._is_own(each)})

    def of(self, places: Sequence[Place]) -> Origin | None:
        lines = [each for each in places if each.line]
        # A name stands before the location that it wraps.
        node = places[0].text or None if places and places[0].line is None else None
        layer = node and (scope_of(node) or node.partition(";")[0])
        if not lines:
            if not node:
                return None
            return Origin(operation=self._operation_in_input(places), node=node, layer=layer)
        first = lines[0]
        if not self._is_own(first):
            path, line, _ = next((each for each in lines if not is_in_pytorch(each.text)), first)
            return Origin(path, line, self._operation_in_input(places), node, layer=layer)
        known = [self._in_model[each] for each in lines if each in self._in_model]
        # The importer expands some operators as functions, and the node is then the call.
        if ranked := next((each for each in known if each.rank), None):
            return ranked
        own = self._in_model.get(first)
        if node and own and own.operation in ("func.func", "util.func"):
            return Origin(node=node, layer=layer)  # A bare name, and then the function around it.
        return Origin(None, first.line, own.operation if own else None, node, layer=layer)

    def _is_own(self, place: Place) -> bool:
        return place.line is not None and os.path.normpath(place.text) == self._name

    def _operation_in_input(self, places: Sequence[Place]) -> str | None:
        """For a model that carries the locations of the program that it was exported from."""
        if self._imported_operations is None:
            self._imported_operations = _operations_by_place(self._input_dump)
        return self._imported_operations.get(_innermost(places))


def _innermost(places: Sequence[Place]) -> tuple[Place, ...]:
    """An operation's own place, with its names, and without the calls that led to it."""
    ends = (index + 1 for index, each in enumerate(places) if each.line is not None)
    return tuple(places[: next(ends, len(places))])


def _operation_at(text: str, start: int = 0) -> str | None:
    if not (found := _OPERATION.match(text, start)):
        return None
    return f"onnx.{found[2]}" if found[2] else found[1] or found[3]


def _read_places(mlir: Path, places: set[Place]) -> dict[Place, Origin]:
    by_line = grouped((place.line, place) for place in places)
    if not by_line:
        return {}
    found: dict[Place, Origin] = {}
    nodes: dict[Place, tuple[str, int]] = {}
    counts: Counter[str] = Counter()
    node, functions, last_line = None, 0, max(line or 0 for line in by_line)
    for number, text in enumerate(line_starts(mlir), 1):
        if text.startswith("{-#") or (number > last_line and not counts):
            break
        indent = len(text) - len(text.lstrip(" "))
        functions += text.startswith("func.func ", indent)
        # What is indented further is in a subgraph, and belongs to the node around it.
        if indent <= _GRAPH_INDENT and not text.startswith("}", indent):
            operation, node = _operation_at(text) or "", None
            if functions == 1 and operation.startswith("onnx."):
                node = (operation, counts[operation])
                counts[operation] += 1
        for place in by_line.get(number, ()):
            start = len(text.encode()[: max((place.column or 1) - 1, 0)].decode(errors="ignore"))
            found[place] = Origin(None, number, _operation_at(text, start))
            if node:
                nodes[place] = node
    for place, (operation, rank) in nodes.items():
        found[place] = Origin(None, place.line, operation, rank=(rank, counts[operation]))
    return found


def _operations_by_place(input_dump: Path | None) -> dict[tuple[Place, ...], str]:
    """Of the tensor operations that share a place, the last one."""
    if input_dump is None:
        return {}
    dump, found = Dump(input_dump), {}
    opened: dict[int, str | None] = {}
    for line in dump.lines:
        indent = len(line) - len(line.lstrip(" "))
        # The location of an operation with a region stands at its end.
        operation = opened.get(indent) if line.startswith("}", indent) else _operation_at(line)
        if line.endswith("{"):
            opened[indent] = operation
        elif operation and _COMPUTING.match(operation):
            place = _innermost(dump.places(location_of(line)))
            if place and (place not in found or operation != "linalg.fill"):
                found[place] = operation
    return found
