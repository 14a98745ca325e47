"""What a module could lose."""

from collections.abc import Sequence

import msgspec

from collect_stats.model.parts import Kernel

# Advice that asks for another export or another file is not worth less.
LEAST_ADVISED_BYTES = 1 << 16


class Strippable(msgspec.Struct, frozen=True):
    """Bytes that a compiler flag would remove, as the readers found them."""

    debug_symbol_bytes: int = 0
    source_map_bytes: int = 0
    zip_wrapper_bytes: int = 0


class Twins(msgspec.Struct, frozen=True):
    """Kernels of one variant whose code is the same but for their names, and stored each time."""

    target: str
    names: tuple[str, ...]
    spare_bytes: int
    variant: str | None = None


class EqualKeys(msgspec.Struct, frozen=True):
    """Keys of a parameter file that each store the same `bytes`."""

    keys: tuple[str, ...]
    bytes: int

    @property
    def spare_bytes(self) -> int:
        return self.bytes * (len(self.keys) - 1)


class BlockSample(msgspec.Struct, frozen=True):
    """Digests of some of the `bytes` in a parameter file or, without a `file`, in a module."""

    file: str | None
    bytes: int
    blocks: frozenset[int]


class Evidence(msgspec.Struct, frozen=True):
    """What advice needs to know of a module, and its entry may not have."""

    strippable: Strippable
    twins: Sequence[Twins]
    kernels: Sequence[Kernel] = ()
    pool_bytes: int = 0
    sources: tuple[str, ...] = ()  # The files that its weights were named from.
    f32_bytes: int = 0  # Of its pools and parameters, by the look of them.
    samples: tuple[BlockSample, ...] = ()
    equal_keys: tuple[EqualKeys, ...] = ()


class Advice(msgspec.Struct, frozen=True):
    """One finding. A `flag` or a `step` acts on it, and `saving_bytes` is null if none is known."""

    module: str
    kind: str
    finding: str
    saving_bytes: int | None
    lower_bound: bool
    flag: str | None
    trade_off: str
    moved_bytes: int | None = None  # What the flag puts in another file, which ships too.
    saving_ms: int | None = None  # Of a compile's CPU time.
    estimate: bool = True  # If false, the saving was counted.
    step: str | None = None  # A command, or a sentence that ends with a full stop.
    check: str | None = None  # The command that shows what the change does.
