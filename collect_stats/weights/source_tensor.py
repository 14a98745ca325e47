"""A tensor of a model's source, whose bytes may still be in their file."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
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
FLOAT_TYPES = ("f32", "f16", "bf16")
# The bits of an element, in the types that pack several into a byte, the lowest first.
PACKED_BITS = {"i4": 4, "ui4": 4, "i2": 2, "ui2": 2}

Elements = NDArray[Any]
Indices = NDArray[np.int64]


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

    @property
    def axes(self) -> tuple[int, ...]:
        """Its shape without the dimensions of 1; or just its length, if the data has another."""
        count = len(self.data) // numpy_type(self.type).itemsize
        shape = tuple(each for each in self.shape if each != 1)
        return shape if math.prod(shape) == count else (count,)


class DeclaredParameter(NamedTuple):
    """A tensor that a model has no data for, and loads by this name."""

    name: str
    type: str
    shape: tuple[int, ...]

    @property
    def bytes(self) -> int:
        bits = PACKED_BITS.get(self.type, 8 * numpy_type(self.type).itemsize)
        return math.prod(self.shape) * bits // 8


class WeightSource(NamedTuple):
    """A file's tensors. A checkpoint has only weights, and a model has the program too."""

    tensors: list[SourceTensor]
    is_model: bool = False
    left_out: str | None = None  # Why some of its tensors are not among these.
    decimal_numbers: int = 0  # In its text.
    parameters: Sequence[DeclaredParameter] = ()


def numbered(tensors: Iterable[SourceTensor]) -> list[SourceTensor]:
    """The tensors with a number after each name that recurs, as it may in each function."""
    uses: Counter[str] = Counter()
    distinct = []
    for tensor in tensors:
        uses[name := tensor.name] += 1
        distinct.append(tensor._replace(name=f"{name} #{uses[name]}") if uses[name] > 1 else tensor)
    return distinct


def numpy_type(element_type: str) -> np.dtype[Any]:
    """numpy's type for an element: a byte, where the type packs its elements or is not known."""
    return np.dtype(_NUMPY_TYPES.get(element_type, "u1"))


def floats_of(tensor: SourceTensor, first: int, count: int) -> NDArray[np.float32]:
    """Up to `count` elements of a tensor of one of `FLOAT_TYPES`."""
    kind = numpy_type(tensor.type)
    data = tensor.data[first * kind.itemsize : (first + count) * kind.itemsize]
    values = np.frombuffer(data, kind, len(data) // kind.itemsize)
    if tensor.type == "bf16":
        return np.asarray(values.astype("<u4") << 16).view("<f4")
    return values.astype("<f4", copy=False)


def unpacked(data: Elements, element_type: str) -> Elements:
    """The elements that these bytes pack along their last axis, in a byte each."""
    bits = PACKED_BITS[element_type]
    raised = data.view("u1")[..., None] << np.arange(8 - bits, -1, -bits, dtype="u1")
    elements = raised.view("u1" if element_type.startswith("u") else "i1") >> (8 - bits)
    return np.asarray(elements).reshape(*data.shape[:-1], -1)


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
