"""Hangs weights in a size tree, grouped by the parts of their names."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats.model import parts
from collect_stats.model.parts import Part
from collect_stats.model.weights import UnnamedConstant, Weight

_MOST_LEVELS = 8
# A number belongs to the word before it, as in `layer.3`.
_SEPARATOR = re.compile(r"[./](?!\d+(?:[./]|$))")

_Placed = tuple[tuple[str, ...], Weight]


def with_weights(holder: Part, weights: Sequence[Weight]) -> Part:
    """`holder` with these weights as its children, and a row for what they leave."""
    if not weights:
        return holder
    return _with_children(holder, _grouped([(_groups_of(each), each) for each in weights], 0))


def with_unnamed_constants(holder: Part, constants: Sequence[UnnamedConstant]) -> Part:
    """They take their bytes from what the weights left."""
    if not constants:
        return holder
    children = [child for child in holder.children if child.kind != "rest"]
    children += [
        Part(each.name, each.bytes, (), "constant", description=each.description)
        for each in constants
    ]
    return _with_children(holder, children)


def _with_children(holder: Part, children: list[Part]) -> Part:
    if rest := holder.bytes - sum(child.bytes for child in children):
        children.append(Part(parts.UNNAMED, rest, (), "rest"))
    return replace(holder, children=tuple(children))


def _groups_of(weight: Weight) -> tuple[str, ...]:
    words = _SEPARATOR.split((weight.node or weight.name).strip("/"))
    return tuple(words[:-1][:_MOST_LEVELS])


def _grouped(placed: Sequence[_Placed], level: int) -> list[Part]:
    """A group with one member gives way to that member."""
    nodes = [_leaf(weight) for groups, weight in placed if len(groups) == level]
    by_word: dict[str, list[_Placed]] = {}
    for groups, weight in placed:
        if len(groups) > level:
            by_word.setdefault(groups[level], []).append((groups, weight))
    for members in by_word.values():
        inside = _grouped(members, level + 1)
        name = ".".join(members[0][0][: level + 1])
        nodes.append(inside[0] if len(inside) == 1 else parts.sum_of(name, inside, "group"))
    return nodes


def _leaf(weight: Weight) -> Part:
    return Part(
        weight.name, weight.bytes, (), "weight", description=weight.description, node=weight.node
    )
