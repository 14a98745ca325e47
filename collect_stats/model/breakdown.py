"""A report's bytes, grouped one way."""

import msgspec


class Row(msgspec.Struct, frozen=True, gc=False):
    """In a tree, rows come depth first, and those with `leaf` set add up to the total."""

    name: str
    bytes: int
    module: str | None = None
    target: str | None = None
    exact: bool = True
    depth: int = 0
    leaf: bool = True
    variant: str | None = None  # Of a kernel.
    lower_bound: bool = False  # If true, `bytes` is only what is known of it.
    description: str | None = None  # A weight's shape and type.
    node: str | None = None  # The node that uses a weight whose own name says nothing.
    source_bytes: int | None = None  # By weight and by type: its size in the model's source.


class Breakdown(msgspec.Struct, frozen=True):
    by: str
    total_bytes: int
    rows: tuple[Row, ...]
