"""The device's buffers, their sizes, and the tensors that lie in them."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from collect_stats.runtime.host_arithmetic import AtLeast


class Size(NamedTuple):
    least: int = 0
    exact: bool = True

    @property
    def known(self) -> int | None:
        return self.least if self.exact else None


def total(sizes: Iterable[Size]) -> Size:
    listed = list(sizes)
    return Size(sum(each.least for each in listed), all(each.exact for each in listed))


def largest(sizes: Iterable[Size]) -> Size:
    listed = [Size(), *sizes]
    return Size(max(each.least for each in listed), all(each.exact for each in listed))


def size_of(number: object) -> Size:
    if isinstance(number, int) and number >= 0:
        return Size(number)
    return Size(number.least if isinstance(number, AtLeast) else 0, exact=False)


class Span(NamedTuple):
    """Bytes of a buffer."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


class Tensor(NamedTuple):
    """What one command wrote. `location` is as the IR spells it."""

    size: int
    kernel: str | None
    location: str


@dataclasses.dataclass(eq=False)
class Buffer:
    """`kind` is the resource's lifetime, or `input`. An input's size is in `CallArguments`."""

    kind: str
    size: Size = dataclasses.field(default_factory=Size)
    location: str = ""
    tensors: tuple[Tensor, ...] = ()  # Those that are live in it when it is fullest.
    parameters: dict[Span, frozenset[str]] = dataclasses.field(default_factory=dict)  # By key.


def buffers_among(values: Iterable[object]) -> set[Buffer]:
    return {each for each in values if isinstance(each, Buffer)}
