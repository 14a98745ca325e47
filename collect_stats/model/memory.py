"""The device memory that a module needs at run time."""

import msgspec

from collect_stats.model.parts import Count


class FunctionMemory(msgspec.Struct, frozen=True, gc=False):
    """The memory of one call. What depends on a dynamic shape is null, with a lower bound.

    `transient_bytes` is what the call needs beyond constants, variables, inputs and outputs.
    `peak_bytes` is the sum of the five, or the peak of loading the module if that is higher.
    """

    name: str
    transient_bytes: Count | None
    input_bytes: Count | None
    output_bytes: Count | None
    peak_bytes: Count | None
    lower_bounds: dict[str, Count] = {}


class Memory(msgspec.Struct, frozen=True, gc=False):
    """A module's device memory. A call's figures are of the function with the highest peak."""

    constant_bytes: Count | None
    variable_bytes: Count | None
    transient_bytes: Count | None
    input_bytes: Count | None
    output_bytes: Count | None
    device_peak_bytes: Count | None
    mapped_saving_bytes: Count | None = None  # Constants are not copied from a mapped module.
    load_peak_bytes: Count | None = None  # While the module is initialised, before any call.
    functions: tuple[FunctionMemory, ...] = ()
    lower_bounds: dict[str, Count] = {}
