"""Sums the size, the compile time and the run time of kernels by the layers that use them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.model.grouping import grouped
from collect_stats.model.profile import KernelTime, Layer, sum_of_layers
from collect_stats.model.report import Entry

_NO_LAYER = "[no layer]"
_MOST_LEVELS = 16
_WORD = re.compile(r"[^./]+")


def with_layers(entry: Entry) -> Entry:
    """The entry with its profile's layers, if it knows any, and their run times if it was run."""
    profile = entry.profile
    if not profile or not profile.kernels or not any(each.layers for each in profile.kernels):
        return entry
    runs = entry.execution.kernels if entry.execution else None
    run_us = None if runs is None else {each.name: each.time_us for each in runs}
    shares = [share for kernel in profile.kernels for share in _shares(kernel, run_us)]
    return replace(entry, profile=replace(profile, layers=_nested(shares, 0)))


def _shares(kernel: KernelTime, run_us: Mapping[str, int] | None) -> Iterator[Layer]:
    """Each layer's part of a kernel, in whole numbers that add up."""
    uses = Counter(layer or _NO_LAYER for layer in kernel.layers or [None])
    ran_us = None if run_us is None else run_us.get(kernel.name, 0)
    start = 0
    for name, count in uses.items():
        cpu_ms, size, own_us = (
            whole and whole * (start + count) // uses.total() - whole * start // uses.total()
            for whole in (kernel.cpu_ms, kernel.bytes, ran_us)
        )
        yield Layer(name, cpu_ms or 0, size, own_us, kernel.estimated or len(uses) > 1)
        start += count


def _nested(shares: Sequence[Layer], level: int) -> tuple[Layer, ...]:
    """Groups layers by their names from `level` on. A group of one gives way to its member."""
    layers = []
    for name, own in grouped((_start_of(each.name, level), each) for each in shares).items():
        if len({each.name for each in own}) == 1:
            is_parent = level > 0 and _start_of(name, level - 1) == name
            layers.append(sum_of_layers(f"{name} [itself]" if is_parent else own[0].name, own))
        else:
            inside = _nested(own, level + 1)
            layers.append(inside[0] if len(inside) == 1 else sum_of_layers(name, inside, inside))
    return tuple(sorted(layers, key=lambda each: -each.cpu_ms))


def _start_of(name: str, level: int) -> str:
    """A name up to its word at `level`: `layer3.0` of `layer3.0.conv1`, at level 1."""
    ends = [word.end() for word in _WORD.finditer(name)]
    return name[: ends[level]] if level < min(len(ends) - 1, _MOST_LEVELS) else name
