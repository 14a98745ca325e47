"""The memory that a module needs at run time."""

from typing import Literal

import msgspec

from collect_stats.model.parts import Count
from collect_stats.model.profile import SourceLine

# Torch and ONNX models export each function a second time, with this suffix.
ASYNC_TWIN = "$async"
# Only the compiler's IR gives these.
IR_MEMORY_METRICS = frozenset({"device_peak_bytes", "loaded_peak_bytes", "mapped_peak_bytes"})
# Saving a few registers more or fewer is less.
NOTABLE_STACK_BYTES = 1024

# `unused` is what the packing of transients leaves free, even at its fullest.
BufferKind = Literal["constants", "variables", "inputs", "output", "transient", "unused"]


class LiveBuffer(msgspec.Struct, frozen=True, gc=False):
    """A part of the device's peak. A transient or an output names what wrote it."""

    kind: BufferKind
    bytes: Count
    kernel: str | None = None
    source: SourceLine | None = None


class BufferChange(msgspec.Struct, frozen=True, gc=False):
    """A buffer on the two sides of a diff. It has no size on a side where it is not live."""

    kind: BufferKind
    base_bytes: Count | None
    new_bytes: Count | None
    change_bytes: int
    kernel: str | None = None
    source: SourceLine | None = None


class RepeatedParameter(msgspec.Struct, frozen=True, gc=False):
    """A parameter that stays in memory in several layouts, such as plain and packed."""

    key: str
    layouts: Count
    bytes: Count  # In its file.
    held_bytes: Count  # Of all its layouts.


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
    """A module's memory at run time. A call's figures are of `function`, whose peak is highest."""

    constant_bytes: Count | None = None
    variable_bytes: Count | None = None
    transient_bytes: Count | None = None
    input_bytes: Count | None = None
    output_bytes: Count | None = None
    device_peak_bytes: Count | None = None
    mapped_saving_bytes: Count | None = None  # Constants are not copied from a mapped module.
    load_peak_bytes: Count | None = None  # While the module is initialised, before any call.
    functions: tuple[FunctionMemory, ...] = ()
    lower_bounds: dict[str, Count] = {}
    loaded_peak_bytes: Count | None = None  # With the module read into memory.
    mapped_peak_bytes: Count | None = None  # With the module and its parameters mapped.
    stack_bytes: Count | None = None  # The largest stack frame of a kernel.
    stack_kernel: str | None = None
    function: str | None = None
    inputs: tuple[str, ...] = ()  # The shapes that were given.
    inputs_fit: bool | None = None  # Whether they, and the function that was named, were used.
    live_buffers: tuple[LiveBuffer, ...] | None = None  # They add up to `device_peak_bytes`.
    repeated_parameters: tuple[RepeatedParameter, ...] = ()
    reason: str | None = None  # Why a peak is null, or why the given inputs were not used.

    @property
    def has_peak(self) -> bool:
        """Whether the device's peak was worked out, if only as a bound."""
        return self.device_peak_bytes is not None or "device_peak_bytes" in self.lower_bounds
