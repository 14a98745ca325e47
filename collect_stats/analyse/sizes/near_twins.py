"""Kernels that do the same work on the same shape, and yet each have their own code."""

from collections.abc import Iterator, Sequence

from collect_stats.analyse.kernel_names import parse_kernel_name
from collect_stats.model.advice import Advice
from collect_stats.model.parts import Kernel
from collect_stats.model.quantities import show, show_share

_LEAST_KERNELS = 4
_LEAST_SHARE = 0.1
_LARGEST_TO_SMALLEST = 1.1


def near_twins(name: str, place: str, kernels: Sequence[Kernel]) -> Iterator[Advice]:
    """`kernels` are those of one target and variant, which `place` names."""
    by_description: dict[str, list[int]] = {}
    for kernel in kernels:
        if kernel.owned_bytes and (description := parse_kernel_name(kernel.name)[2]):
            by_description.setdefault(description, []).append(kernel.bytes)
    total = sum(kernel.owned_bytes for kernel in kernels)
    groups = {description: _most_alike(sizes) for description, sizes in by_description.items()}
    for description, sizes in sorted(groups.items(), key=lambda group: -sum(group[1])):
        if len(sizes) >= _LEAST_KERNELS and sum(sizes) >= _LEAST_SHARE * total:
            yield Advice(
                name,
                "similar_kernels",
                f"{len(sizes):,} {place} kernels are all {description}, of about {show(sizes[-1])} "
                f"each and {show_share(sum(sizes), total)} of the kernels' code; one would do with "
                f"{show(sum(sizes[:-1]))} less",
                None,
                False,
                None,
                "They probably differ only in a scalar that is compiled into each, such as a "
                "quantisation scale. No flag merges them: pass it in as an operand or a tensor.",
            )


def _most_alike(sizes: list[int]) -> list[int]:
    """The longest run of sizes that are nearly the same, smallest first."""
    sizes = sorted(sizes)
    start, best = 0, (0, 0)
    for end, size in enumerate(sizes, 1):
        while size > _LARGEST_TO_SMALLEST * sizes[start]:
            start += 1
        if end - start >= best[1] - best[0]:
            best = (start, end)
    return sizes[best[0] : best[1]]
