"""What the compiler's IR tells of one compile. It names no scratch file, so it can be cached."""

import msgspec

from collect_stats.model.parts import Count


class Origin(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Where something came from. `path` is null for the model itself, wherever that now is."""

    path: str | None = None
    line: Count | None = None
    operation: str | None = None
    node: str | None = None
    # Of an imported ONNX operator: which one of its type it is, from 0, and of how many.
    rank: tuple[Count, Count] | None = None
    layer: str | None = None


class KernelUse(msgspec.Struct, frozen=True, gc=False):
    """`name` is that of the entry point, and `origins` are those of its dispatches."""

    name: str
    executable: str
    dispatches: Count
    origins: tuple[Origin | None, ...]


class PooledConstant(msgspec.Struct, frozen=True, gc=False):
    offset: Count  # In its pool.
    bytes: Count
    description: str  # As in 384x1536xf32.
    origin: Origin | None


class ConstantPool(msgspec.Struct, frozen=True, gc=False):
    """`name` is null until the compile has come as far as the VM."""

    name: str | None
    bytes: Count
    constants: tuple[PooledConstant, ...]


class IrFacts(msgspec.Struct, frozen=True, gc=False):
    """`notes` say what was not understood."""

    kernels: tuple[KernelUse, ...] = ()
    pools: tuple[ConstantPool, ...] = ()
    notes: tuple[str, ...] = ()


class HostIr(msgspec.Struct, frozen=True, gc=False):
    """The host's program at the stream phase, from which memory follows at any shape."""

    lines: tuple[str, ...] = ()
    origins: dict[str, Origin] = {}  # By a location as the lines spell it.
    failure: str | None = None  # Why there are no lines.
