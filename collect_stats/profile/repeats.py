"""Joins the profiles of a compile's repeats with its module."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from collect_stats.compile.watching import first_samples
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import Kernel
from collect_stats.model.profile import KernelTime, Profile, Stretch
from collect_stats.model.report import Entry
from collect_stats.profile.observation import symbol_key

Row = TypeVar("Row", Stretch, KernelTime)


def with_profile(entry: Entry, repeats: Sequence[Profile]) -> Entry:
    """The entry with its profile, and without its other times, which are not those of `run`."""
    assert entry.measurement
    # The parts of one real compile add up, which the medians of parts would not.
    profile = sorted(repeats, key=lambda each: each.cpu_ms)[(len(repeats) - 1) // 2]
    profile = replace(
        profile,
        cpu_ms_samples=tuple(each.cpu_ms for each in repeats),
        phases=profile.phases and _sampled(profile.phases, [each.phases for each in repeats]),
        kernels=profile.kernels and _sampled(profile.kernels, [each.kernels for each in repeats]),
        outside_kernels=_sampled(
            profile.outside_kernels, [each.outside_kernels for each in repeats]
        ),
    )
    if profile.kernels:
        profile = replace(profile, kernels=_with_sizes(profile.kernels, entry.kernels or ()))
    elif (
        profile.kernels is not None and entry.module_component_sizes.total_dispatch_component_bytes
    ):
        note = "no time by kernel: the compiler printed no banners that are understood"
        profile = replace(profile, kernels=None, outside_kernels=(), notes=(*profile.notes, note))
    measurement = first_samples(entry.measurement, 0)
    return replace(entry, profile=profile, measurement=measurement, compilation_time_ms=None)


def _sampled(rows: Sequence[Row], repeats: Sequence[Sequence[Row] | None]) -> tuple[Row, ...]:
    """The rows with their time in each repeat, which lacks one that took less than a tick."""
    if len(repeats) == 1 or any(each is None for each in repeats):
        return tuple(rows)
    by_name = [{row.name: row.cpu_ms for row in each or ()} for each in repeats]
    return tuple(
        replace(row, cpu_ms_samples=tuple(each.get(row.name, 0) for each in by_name))
        for row in rows
    )


def _with_sizes(timed: Sequence[KernelTime], built: Sequence[Kernel]) -> tuple[KernelTime, ...]:
    """The kernels with their bytes, summed over the targets that each is built for."""
    by_key = grouped((symbol_key(kernel.name), kernel) for kernel in built)

    def with_size(kernel: KernelTime) -> KernelTime:
        if not (found := by_key.get(symbol_key(kernel.name))):
            return kernel
        return replace(
            kernel,
            name=found[0].name,
            target=found[0].target if len({each.target for each in found}) == 1 else None,
            bytes=sum(each.bytes for each in found),
        )

    return tuple(map(with_size, timed))
