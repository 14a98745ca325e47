"""A tensor of a model's source, whose bytes may still be in their file."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from collect_stats.files import StrPath, naming, open_regular
from collect_stats.read.binary.window import Source, Window, open_window, reader_of

# numpy has no bf16, so its bits stand in.
_NUMPY_TYPES = {
    **{f"f{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    "bf16": "<u2",
}


class Quantisation(NamedTuple):
    """How a tensor is quantised: an element stands for `(element - zero) * scale`.

    `zero` and `scale` hold one number, or one for each index along `axis`. With `block` they have
    the tensor's shape, but for one number to that many indices along `axis`.
    """

    zero: NDArray[Any]
    scale: NDArray[Any] | None  # None where the model only ever subtracts `zero`.
    axis: int = 0
    block: int = 0


class SourceTensor(NamedTuple):
    name: str
    type: str  # As MLIR spells it (f32, bf16, i8, ui8, i1), or for a packed type its format's name.
    shape: tuple[int, ...]
    data: Source  # Row-major and little-endian.
    node: str | None = None  # The node that uses it, where its own name says nothing.
    quantisation: Quantisation | None = None
    is_shape_known: bool = True


def numpy_type(element_type: str) -> np.dtype[Any]:
    """numpy's type for an element: a byte, where the type packs its elements or is not known."""
    return np.dtype(_NUMPY_TYPES.get(element_type, "u1"))


def nearest_bf16(values: NDArray[np.float32]) -> NDArray[np.uint16]:
    bits = values.view("<u4")
    return np.asarray((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype("<u2")


def reopening_window(path: StrPath) -> Window:
    """A window that opens the file for each read, so that thousands of them hold none open."""

    def read(size: int, offset: int) -> bytes:
        with naming(path), open_regular(path) as file:
            return reader_of(file)(size, offset)

    with open_window(path) as data:
        return Window(read, 0, len(data))
