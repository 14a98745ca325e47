"""Says which variant of a target in one build is which in another."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collect_stats.analyse.kernel_names import parse_kernel_name
from collect_stats.model.parts import Kernel, is_identified

# Weighing each against each is quadratic. Past this many, variants go by name alone.
_MOST_WEIGHED = 32

_ByVariant = dict[str | None, list[Kernel]]


class Counterparts(NamedTuple):
    """The kernels of a variant on each side. One side is empty if it lacks the variant."""

    base: list[Kernel]
    new: list[Kernel]
    sure: bool


def match_variants(base: Sequence[Kernel], new: Sequence[Kernel]) -> Iterator[Counterparts]:
    """Takes the kernels of one target, and gives each of them once."""
    before, after = _by_variant(base), _by_variant(new)
    if len(before) <= 1 and len(after) <= 1:  # Even for another processor, as when a flag changed.
        yield Counterparts(list(base), list(new), True)
        return
    too_many = max(len(before), len(after)) > _MOST_WEIGHED
    for name in list(after):
        if name in before and (is_identified(name) or too_many):
            yield Counterparts(before.pop(name), after.pop(name), is_identified(name))
    if not too_many:
        for old, name, same in _likeliest_first(before, after):
            if old in before and name in after:
                yield Counterparts(before.pop(old), after.pop(name), same)
    yield from (Counterparts([], kernels, True) for kernels in after.values())
    yield from (Counterparts(kernels, [], True) for kernels in before.values())


def _by_variant(kernels: Sequence[Kernel]) -> _ByVariant:
    groups: _ByVariant = {}
    for kernel in kernels:
        groups.setdefault(kernel.variant, []).append(kernel)
    return groups


def _likeliest_first(
    before: _ByVariant, after: _ByVariant
) -> list[tuple[str | None, str | None, bool]]:
    """The variants that could be one, and whether their kernels' sizes are all the same."""
    old_sizes, new_sizes = (
        {name: _sizes(kernels) for name, kernels in side.items()} for side in (before, after)
    )
    ranked = []
    for (old, ours), (new, theirs) in itertools.product(old_sizes.items(), new_sizes.items()):
        if _may_be_one(old, new):
            distance = abs(_total(before[old]) - _total(after[new]))
            rank = (ours != theirs, -(ours & theirs).total(), old != new, distance)
            ranked.append((rank, (old, new, ours == theirs)))
    return [candidate for _, candidate in sorted(ranked, key=lambda each: each[0])]


def _sizes(kernels: Sequence[Kernel]) -> Counter[tuple[str, int]]:
    return Counter((parse_kernel_name(kernel.name)[2], kernel.bytes) for kernel in kernels)


def _total(kernels: Sequence[Kernel]) -> int:
    return sum(kernel.bytes for kernel in kernels)


def _may_be_one(old: str | None, new: str | None) -> bool:
    """A name's first word is the processor. The rest only sets it apart within its own module."""
    processors = [(name or "").partition("#")[0].partition(" ")[0] for name in (old, new)]
    return not all(processors) or processors[0] == processors[1]
