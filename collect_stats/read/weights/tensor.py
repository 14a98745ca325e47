"""A tensor of a model's source, whose bytes may still be in their file."""

from typing import TYPE_CHECKING, Any, NamedTuple

from collect_stats.read.binary.window import Source

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Quantisation(NamedTuple):
    """An element stands for `(element - zero) * scale`.

    `zero` and `scale` hold one number, or one for each index along `axis`. With `block` they have
    the tensor's shape, but for one number to that many indices along `axis`.
    """

    zero: "NDArray[Any]"
    scale: "NDArray[Any] | None"  # None where the model only ever subtracts `zero`.
    axis: int = 0
    block: int = 0


class Tensor(NamedTuple):
    name: str
    type: str  # As MLIR spells it (f32, bf16, i8, ui8, i1), or for a packed type its format's name.
    shape: tuple[int, ...]
    data: Source  # Row-major and little-endian.
    node: str | None = None  # The node that uses it, where its own name says nothing.
    quantisation: Quantisation | None = None
