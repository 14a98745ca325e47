"""The tensors of a model's source, as they lie in its module and hang in its size tree."""

import os
import re
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from collect_stats.model.parts import UNNAMED, Count, Part, sum_of
from collect_stats.model.profile import SourceLine

StoredAs = Literal["verbatim", "reordered", "converted", "folded"]
# The type of a tensor whose file keeps none. Its shape is then its number of bytes.
UNTYPED = "bytes"

_MOST_LEVELS = 8
# A number belongs to the word before it, as in `layer.3`.
_SEPARATOR = re.compile(r"[./](?!\d+(?:[./]|$))")

# What exporters and printers call a tensor that had no name, with a number if that recurs.
_MADE_UP = re.compile(
    r"""(?x)(?:
      _?onnx(?:::|__).* | /.*_output_\d+.* | (?i:_?(?:val|const|constant|initializer)?_*\d+)
    | __auto\.constant_.* | torch_tensor_.* | (?:c_)?lifted_tensor_\d+ | _tensor_constant\d+
    | (?:arith|std|tfl)\.\w+ | __(?:constant|hoisted)_.* | %(?:cst[_\d]*|\d+) | constant |
    )(?:\ \#\d+)?"""
)
# An operator and a number or its result, as ONNX nodes are called that had no name.
_MADE_UP_NODE = re.compile(r"node_\w+|[A-Z][A-Za-z]*(?:_\d+| .*)")

_Placed = tuple[tuple[str, ...], Part]


def is_made_up(name: str) -> bool:
    return _MADE_UP.fullmatch(name) is not None


def is_made_up_node(node: str) -> bool:
    return _MADE_UP_NODE.fullmatch(node) is not None


class Weight(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One copy of a tensor. `bytes` include `padding_bytes`, the zeros that fill its tiles."""

    name: str
    bytes: Count
    source_bytes: Count
    form: StoredAs
    type: str
    source_type: str
    shape: tuple[Count, ...]
    part: str  # The component that holds it, or `parameters`.
    pool: str
    offset: Count  # In the module, or for `vm` and `parameters` in its pool.
    padding_bytes: Count = 0
    node: str | None = None  # The node that uses it, where its own name says nothing.
    equal_to: tuple[str, ...] = ()  # Other tensors of the source that these bytes could be.
    generated: bool = False  # Neither its name nor its node's is one that the model's author gave.

    @property
    def description(self) -> str:
        if self.type == UNTYPED:
            return "untyped"
        return "x".join([*map(str, self.shape), self.type])

    @property
    def other_source_type(self) -> str | None:
        return None if self.source_type == self.type else self.source_type


def described(description: str, other_source_type: str | None) -> str:
    """As in `384x384xi32 from i8`."""
    return f"{description} from {other_source_type}" if other_source_type else description


class UnnamedConstant(msgspec.Struct, frozen=True, gc=False):
    """A constant that the search by content did not find, with the operation that made it."""

    bytes: Count
    type: str
    shape: tuple[Count, ...]
    part: str
    pool: str
    offset: Count  # As a weight's.
    source: SourceLine

    @property
    def description(self) -> str:
        return "x".join([*map(str, self.shape), self.type])

    @property
    def name(self) -> str:
        """As in `arith.mulf at net.mlir:12`, or with the node for ONNX."""
        place = self.source.node
        if self.source.path and self.source.line:
            place = f"{os.path.basename(self.source.path)}:{self.source.line}"
        return " at ".join(filter(None, [self.source.operation, place]))


class SourceFacts(msgspec.Struct, frozen=True, gc=False):
    """What a module's sources tell beside its weights. The numbers need the model itself."""

    model_bytes: Count | None = None  # Of all its constants.
    computed_bytes: Count | None = None  # The least of its constants that the compiler made.
    decimal_numbers: Count | None = None  # In the constants of MLIR text.
    skipped: str | None = None  # Why some or all of its weights were not looked for.


class NamedWeights(msgspec.Struct, frozen=True):
    """What a search found in one module. Without a search, only `source` is known."""

    weights: tuple[Weight, ...] | None
    source_bytes_by_type: dict[str, Count] | None
    source: SourceFacts | None = None


class WeightChange(msgspec.Struct, frozen=True, gc=False):
    """A weight whose copies together were added, removed or changed in size."""

    name: str
    base_bytes: int | None
    new_bytes: int | None
    base_description: str | None
    new_description: str | None
    node: str | None = None

    @property
    def change_bytes(self) -> int:
        return (self.new_bytes or 0) - (self.base_bytes or 0)


def with_weights(holder: Part, weights: Sequence[Weight], keys: Sequence[Part] = ()) -> Part:
    """`holder` with these weights and keys as its children, by layer, and a row for the rest."""
    leaves = [*map(_leaf_of, weights), *keys]
    if not leaves:
        return holder
    return _with_children(holder, _grouped([(_groups_of(each), each) for each in leaves], 0))


def _leaf_of(weight: Weight) -> Part:
    description = described(weight.description, weight.other_source_type)
    return Part(weight.name, weight.bytes, (), "weight", description=description, node=weight.node)


def with_unnamed_constants(holder: Part, constants: Sequence[UnnamedConstant]) -> Part:
    """`holder` with these constants as children too, out of what the weights left."""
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
        children.append(Part(UNNAMED, rest, (), "rest"))
    return replace(holder, children=tuple(children))


def _groups_of(leaf: Part) -> tuple[str, ...]:
    if is_made_up(name := leaf.node or leaf.name):
        return ()
    words = _SEPARATOR.split(name.strip("/"))
    return tuple(words[:-1][:_MOST_LEVELS])


def _grouped(placed: Sequence[_Placed], level: int) -> list[Part]:
    """Nests weights by their names from `level` on. A group of one gives way to its member."""
    nodes = []
    by_word: dict[str, list[_Placed]] = {}
    for groups, leaf in placed:
        if len(groups) > level:
            by_word.setdefault(groups[level], []).append((groups, leaf))
        else:
            nodes.append(leaf)
    for members in by_word.values():
        inside = _grouped(members, level + 1)
        name = ".".join(members[0][0][: level + 1])
        nodes.append(inside[0] if len(inside) == 1 else sum_of(name, inside, "group"))
    return nodes
