"""What a module could lose."""

import msgspec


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


class Advice(msgspec.Struct, frozen=True):
    """One finding. `saving_bytes` and `flag` are null where no flag takes the bytes away."""

    module: str
    kind: str
    finding: str
    saving_bytes: int | None
    lower_bound: bool
    flag: str | None
    trade_off: str
    moved_bytes: int | None = None  # What the flag puts in another file, which ships too.
