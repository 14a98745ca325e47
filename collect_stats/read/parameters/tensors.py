"""What the header of a parameter file tells, whatever its format."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from collect_stats.errors import FormatError


class Tensor(msgspec.Struct, frozen=True, gc=False):
    """`length` bytes at `offset` in `file`. A splat is in no file: its bytes repeat `splat`."""

    key: str
    file: str
    offset: int
    length: int
    element_type: str | None = None  # As the format spells it: F32, BF16, Q4_K.
    shape: tuple[int, ...] | None = None  # Outermost first.
    splat: bytes | None = None
    byte_order: Literal["little", "big"] = "little"
    refusal: str | None = None  # Why IREE cannot load it, as said of its parameter file.

    @property
    def stored_bytes(self) -> int:
        return self.length if self.splat is None else 0


class Header(msgspec.Struct, frozen=True):
    """The tensors that one file lists. If a key recurs, IREE loads the first."""

    path: str
    format: str
    file_bytes: int
    tensors: tuple[Tensor, ...]


def refused(tensors: list[Tensor], causes: Sequence[str]) -> list[Tensor]:
    """Marks all of a file's tensors with the first cause, since IREE then loads none of them."""
    if not causes:
        return tensors
    return [msgspec.structs.replace(each, refusal=causes[0]) for each in tensors]


def require_length(file_bytes: int, needed: int) -> None:
    if file_bytes < needed:
        raise FormatError(
            f"is truncated or damaged: it has {file_bytes:,} bytes of at least {needed:,}; "
            "write or copy it again"
        )
