"""The device memory that a module needs, from the allocations of its stream phase."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from collect_stats.errors import FormatError
from collect_stats.model.memory import FunctionMemory, Memory
from collect_stats.runtime.allocations import (
    Globals,
    Size,
    Walk,
    buffers_among,
    largest,
    total,
    without_mutable_numbers,
)
from collect_stats.runtime.stream_program import Function, Program


class _Loaded(NamedTuple):
    """The module once its initializers have run, in each way that they can end."""

    starts: list[Globals]
    peak: Size

    def resident(self, *, constant: bool) -> Size:
        return largest(
            total(
                buffer.size
                for buffer in buffers_among(start.values())
                if (buffer.kind == "constant") == constant
            )
            for start in self.starts
        )


class _Call(NamedTuple):
    variables: Size
    transients: Size
    inputs: Size
    outputs: Size
    peak: Size

    @property
    def own_sizes(self) -> dict[str, Size]:
        return {
            "transient_bytes": self.transients,
            "input_bytes": self.inputs,
            "output_bytes": self.outputs,
        }


def device_memory(program: Program) -> Memory:
    loaded, calls = _calls(program, mapped=False)
    nothing = Size()
    idle = _Call(loaded.resident(constant=False), nothing, nothing, nothing, loaded.peak)
    highest = max(calls.values(), key=_height, default=idle)
    peak = largest([loaded.peak, *(call.peak for call in calls.values())])
    sizes = {
        "constant_bytes": loaded.resident(constant=True),
        "variable_bytes": highest.variables,
        **highest.own_sizes,
        "device_peak_bytes": peak,
        "load_peak_bytes": loaded.peak,
    }
    functions = tuple(
        FunctionMemory(name, **_fields(call.own_sizes | {"peak_bytes": call.peak}))
        for name, call in calls.items()
    )
    saving = _mapped_saving(program, loaded, peak)
    return Memory(**_fields(sizes), mapped_saving_bytes=saving, functions=functions)


def _height(call: _Call) -> tuple[bool, int, int]:
    """A call that a dynamic shape can make as large as it likes is the highest."""
    return not call.peak.exact, call.peak.least, total(call.own_sizes.values()).least


def _mapped_saving(program: Program, copied: _Loaded, peak: Size) -> int | None:
    loaded, calls = _calls(program, mapped=True)
    if peak.exact:
        return peak.least - largest([loaded.peak, *(each.peak for each in calls.values())]).least
    # With inputs large enough, the peak is that of a call.
    before, after = copied.resident(constant=True), loaded.resident(constant=True)
    return before.least - after.least if before.exact else None


def _calls(program: Program, *, mapped: bool) -> tuple[_Loaded, dict[str, _Call]]:
    starts: list[Globals] = [dict(program.numbers)]
    peak = Size()
    for initializer in program.initializers:
        walks = [Walk(program, initializer, start, mapped=mapped) for start in starts]
        peak = largest([peak, *(walk.peak for walk in walks)])
        starts = [ending.globals for walk in walks for ending in walk.endings]
        if not 0 < len(starts) <= 64:
            raise FormatError("its initializers have too many branches to follow")
    loaded = _Loaded([without_mutable_numbers(program, start) for start in starts], peak)
    exported = (each for each in program.functions.values() if each.exported)
    return loaded, {each.name: _call(program, each, loaded, mapped) for each in exported}


def _call(program: Program, function: Function, loaded: _Loaded, mapped: bool) -> _Call:
    walks = [Walk(program, function, start, mapped=mapped) for start in loaded.starts]
    inputs = largest(total(walk.inputs.values()) for walk in walks)
    outputs = largest(
        total(each.size for each in buffers_among(results) - buffers_among(kept.values()))
        for walk in walks
        for results, kept in walk.endings
    )
    variables, held = loaded.resident(constant=False), largest(walk.peak for walk in walks)
    others = total([loaded.resident(constant=True), variables, outputs])
    transients = Size(exact=False)
    if others.exact:
        transients = Size(max(held.least - others.least, 0), held.exact)
    if any(walk.reads_unset_variable for walk in walks):
        variables, held = variables._replace(exact=False), held._replace(exact=False)
    return _Call(
        variables, transients, inputs, outputs, largest([loaded.peak, total([held, inputs])])
    )


def _fields(sizes: Mapping[str, Size]) -> dict[str, Any]:
    """The sizes as a record has them: null where not exact, and then among its `lower_bounds`."""
    bounds = {key: size.least for key, size in sizes.items() if not size.exact}
    return {**{key: size.known for key, size in sizes.items()}, "lower_bounds": bounds}
