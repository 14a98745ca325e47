"""The buffers that the caller of a function holds: its inputs, and scratch memory."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from collect_stats.errors import CollectStatsError
from collect_stats.model.quantities import plural
from collect_stats.runtime.buffers import Buffer, Size, largest, size_of, total
from collect_stats.runtime.host_arithmetic import AtLeast, Number
from collect_stats.runtime.stream_program import Function

BUFFER_TYPE = re.compile(r"!stream\.resource|!hal\.buffer")
_STORAGE, _FENCE = "!hal.buffer", "!hal.fence"
_SCRATCH_ALIGNMENT = 64


class Given(NamedTuple):
    """What one `--input` tells of sizes."""

    shape: tuple[int, ...]
    number: int | None = None  # The value of a whole scalar.


class ShapesDoNotFit(CollectStatsError):
    """The given shapes are not those of this function."""


class ElementBits(NamedTuple):
    bits: int


class CallArguments:
    """Learns the arguments' sizes from what the function does with them."""

    def __init__(self, function: Function, given: Sequence[Given] | None) -> None:
        self._function = function
        self.values: list[Buffer | int | None] = []
        self.inputs: dict[Buffer, Size] = {}
        self.scratch: dict[Buffer, Size] = {}
        self._shapes: dict[Buffer, tuple[int, ...]] = {}
        by_index = {} if given is None else _by_index(function, given)
        for index, kind in enumerate(function.argument_types):
            own = by_index.get(index)
            if not BUFFER_TYPE.match(kind):
                self.values.append(own.number if own else None)
                continue
            self.values.append(buffer := Buffer("input"))
            if index in function.scratch:
                self.scratch[buffer] = Size()
            else:
                self.inputs[buffer] = size_of(function.declared_bytes.get(index))
            if own:
                self._shapes[buffer] = own.shape

    def dimension(self, view: object, index: int) -> Number:
        if not isinstance(view, Buffer) or (shape := self._shapes.get(view)) is None:
            return AtLeast(0)
        if index >= len(shape):
            raise ShapesDoNotFit(f"{self._name_of(view)} has more dimensions than --input gives")
        return shape[index]

    def note_assertion(self, view: object, shape_and_type: Sequence[object]) -> None:
        """An input that the function ignores is checked, but not imported."""
        if not isinstance(view, Buffer) or view not in self.inputs or not shape_and_type:
            return
        *shape, element = shape_and_type
        if view in self._shapes and list(self._shapes[view]) != shape:
            raise ShapesDoNotFit(f"{self._name_of(view)} has another shape than --input gives")
        if isinstance(element, ElementBits):
            size = Size(element.bits // 8)
            for dimension in map(size_of, shape):
                size = Size(size.least * dimension.least, size.exact and dimension.exact)
            self._note_input(view, size)

    def note_import(self, source: object, lifetime: str, size: Size) -> None:
        if not isinstance(source, Buffer) or source not in self.inputs:
            return
        if lifetime == "transient":
            del self.inputs[source]
            self.scratch[source] = Size()
        else:
            self._note_input(source, size)

    def note_use(self, buffer: object, offset: object, length: object) -> None:
        """Scratch memory has no size of its own, and must reach as far as it is used."""
        if isinstance(buffer, Buffer) and buffer in self.scratch:
            end = total([size_of(offset), size_of(length)])
            aligned = end._replace(least=end.least + -end.least % _SCRATCH_ALIGNMENT)
            self.scratch[buffer] = largest([self.scratch[buffer], aligned])

    def _note_input(self, source: Buffer, size: Size) -> None:
        before = self.inputs[source]
        self.inputs[source] = Size(max(before.least, size.least), before.exact or size.exact)

    def _name_of(self, buffer: Buffer) -> str:
        return f"argument {self.values.index(buffer) + 1} of {self._function.name}"


def _by_index(function: Function, given: Sequence[Given]) -> dict[int, Given]:
    """The inputs by their argument. Storage for results or scratch memory may be left out."""
    for left_out in ((_FENCE,), (_FENCE, _STORAGE)):
        wanted = [at for at, kind in enumerate(function.argument_types) if kind not in left_out]
        if len(wanted) == len(given):
            return dict(zip(wanted, given, strict=True))
    takes = plural(len(wanted), "argument")
    raise ShapesDoNotFit(f"{function.name} takes {takes}, and --input gives {len(given)}")
