"""The tensors of a model's source, as they lie in its module."""

import os
from typing import Literal

import msgspec

from collect_stats.model.parts import Count
from collect_stats.model.profile import SourceLine

StoredAs = Literal["verbatim", "reordered", "converted"]
# The type of a tensor whose file keeps none. Its shape is then its number of bytes.
UNTYPED = "bytes"


class Weight(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One copy. `bytes` include the zeros that fill its tiles, which are `padding_bytes`."""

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

    @property
    def description(self) -> str:
        if self.type == UNTYPED:
            return "untyped"
        return "x".join([*map(str, self.shape), self.type])


class UnnamedConstant(msgspec.Struct, frozen=True, gc=False):
    """One that the search by content did not find, with the operation that made it."""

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


class Naming(msgspec.Struct, frozen=True):
    """What a search found in one module."""

    weights: tuple[Weight, ...]
    source_bytes_by_type: dict[str, Count]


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
