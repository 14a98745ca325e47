"""The device memory that a module needs, from the allocations of its stream phase."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from collect_stats.errors import FormatError, unknown_name
from collect_stats.model.grouping import grouped
from collect_stats.model.memory import (
    ASYNC_TWIN,
    BufferKind,
    FunctionMemory,
    LiveBuffer,
    Memory,
    RepeatedParameter,
)
from collect_stats.model.profile import SourceLine
from collect_stats.runtime.allocations import Globals, Mapped, Walk, without_mutable_numbers
from collect_stats.runtime.buffers import Buffer, Size, Tensor, buffers_among, largest, total
from collect_stats.runtime.call_arguments import Given, ShapesDoNotFit
from collect_stats.runtime.stream_program import Function, Program

SourceOf = Callable[[str], SourceLine | None]  # By a location of the IR.


class Asked(NamedTuple):
    """The call to size: by default, the largest of all functions."""

    function: str | None = None
    inputs: tuple[Given, ...] = ()


class _Loaded(NamedTuple):
    """The module once its initializers have run, in each way that they can end."""

    starts: list[Globals]
    peak: Size
    walks: list[Walk]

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
    walk: Walk | None = None  # Null if the peak is that of loading.
    misfit: str | None = None  # Why the given shapes were not used.

    @property
    def own_sizes(self) -> dict[str, Size]:
        return {
            "transient_bytes": self.transients,
            "input_bytes": self.inputs,
            "output_bytes": self.outputs,
        }


class _Run(NamedTuple):
    """The module loaded in one way, and the calls that were asked for."""

    loaded: _Loaded
    calls: dict[str, _Call]

    @property
    def peak(self) -> Size:
        return largest([self.loaded.peak, *(call.peak for call in self.calls.values())])


def device_memory(
    program: Program, asked: Asked, file_bytes: int | None, source_of: SourceOf
) -> Memory:
    exported = [name for name, each in program.functions.items() if each.exported]
    if asked.function and asked.function not in exported:
        raise ShapesDoNotFit(unknown_name("function", asked.function, exported))
    copied = _run(program, asked, "nothing")
    loaded, calls, peak = *copied, copied.peak
    name = max(calls, key=lambda each: _height(each, calls[each]), default=None)
    nothing = Size()
    idle = _Call(loaded.resident(constant=False), nothing, nothing, nothing, loaded.peak)
    highest = calls[name] if name else idle
    # A device with memory of its own gets a copy, however the host holds the file.
    is_cpu = program.drivers <= {"local"}
    sizes = {
        "constant_bytes": loaded.resident(constant=True),
        "variable_bytes": highest.variables,
        **highest.own_sizes,
        "device_peak_bytes": peak,
        "load_peak_bytes": loaded.peak,
        "loaded_peak_bytes": total([peak, Size(file_bytes or 0, file_bytes is not None)]),
        "mapped_peak_bytes": _run(program, asked, "module and parameters").peak if is_cpu else peak,
    }
    fits = any(not each.misfit for each in calls.values()) if asked.inputs else None
    return Memory(
        **_fields(sizes),
        mapped_saving_bytes=_saving(copied, _run(program, asked, "module")),
        functions=tuple(
            FunctionMemory(own, **_fields(call.own_sizes | {"peak_bytes": call.peak}))
            for own, call in calls.items()
        ),
        function=name,
        live_buffers=_live_buffers(loaded, highest, source_of) if peak.exact else None,
        repeated_parameters=tuple(_repeated_parameters(loaded)),
        reason=highest.misfit if fits is False else _why_unknown(name, highest, asked, peak),
        inputs_fit=fits,
    )


def _why_unknown(name: str | None, highest: _Call, asked: Asked, peak: Size) -> str | None:
    if peak.exact:
        return None
    if highest.misfit:
        return f"{highest.misfit}; --function picks the one that they are for"
    if highest.walk and highest.walk.reads_unset_variable:
        return f"{name} reads a variable that only another function sets"
    if asked.inputs or highest.inputs.exact:
        return f"a size in {name or 'an initializer'} depends on the data"
    return f"{name} has a dynamic shape; --input gives the figures at one"


def _height(name: str, call: _Call) -> tuple[bool, int, int, bool]:
    """A call that a dynamic shape can make as large as it likes is the highest."""
    own = total(call.own_sizes.values()).least
    return not call.peak.exact, call.peak.least, own, not name.endswith(ASYNC_TWIN)


def _saving(copied: _Run, mapped: _Run) -> int | None:
    if copied.peak.exact:
        return copied.peak.least - mapped.peak.least
    # With inputs large enough, the peak is that of a call.
    before, after = (each.loaded.resident(constant=True) for each in (copied, mapped))
    return before.least - after.least if before.exact else None


def _run(program: Program, asked: Asked, mapped: Mapped) -> _Run:
    starts: list[Globals] = [dict(program.numbers)]
    all_walks = []
    for initializer in program.initializers:
        walks = [Walk(program, initializer, start, mapped) for start in starts]
        all_walks += walks
        starts = [ending.globals for walk in walks for ending in walk.endings]
        if not 0 < len(starts) <= 64:
            raise FormatError("its initializers have too many branches to follow")
    starts = [without_mutable_numbers(program, start) for start in starts]
    loaded = _Loaded(starts, largest(walk.peak for walk in all_walks), all_walks)
    calls = {}
    for name, function in program.functions.items():
        if function.exported and asked.function in (None, name):
            try:
                calls[name] = _call(program, function, loaded, mapped, asked.inputs or None)
            except ShapesDoNotFit as error:
                calls[name] = _call(program, function, loaded, mapped)._replace(misfit=str(error))
    return _Run(loaded, calls)


def _call(
    program: Program,
    function: Function,
    loaded: _Loaded,
    mapped: Mapped,
    given: Sequence[Given] | None = None,
) -> _Call:
    walks = [Walk(program, function, start, mapped, given) for start in loaded.starts]
    inputs = largest(total(walk.arguments.inputs.values()) for walk in walks)
    outputs = largest(
        total(each.size for each in buffers_among(results) - buffers_among(kept.values()))
        for walk in walks
        for results, kept in walk.endings
    )
    variables, held = loaded.resident(constant=False), largest(map(_held, walks))
    others = total([loaded.resident(constant=True), variables, outputs])
    transients = Size(exact=False)
    if others.exact:
        transients = Size(max(held.least - others.least, 0), held.exact)
    if any(walk.reads_unset_variable for walk in walks):
        variables, held = variables._replace(exact=False), held._replace(exact=False)
    own = total([held, inputs])
    highest = max(walks, key=lambda walk: _held(walk).least)
    walk = None if own.exact and own.least < loaded.peak.least else highest
    return _Call(variables, transients, inputs, outputs, largest([loaded.peak, own]), walk)


def _held(walk: Walk) -> Size:
    return total([walk.peak, *walk.arguments.scratch.values()])


def _live_buffers(loaded: _Loaded, call: _Call, source_of: SourceOf) -> tuple[LiveBuffer, ...]:
    """What makes up the peak, largest first."""
    walk = call.walk or max(loaded.walks, key=lambda each: each.peak.least, default=None)
    if walk is None:
        return ()
    kept = buffers_among(value for start in loaded.starts for value in start.values())
    results = buffers_among(value for ending in walk.endings for value in ending.results)
    sizes = {each: each.size for each in walk.at_peak} | walk.arguments.scratch

    def kind_of(buffer: Buffer) -> BufferKind:
        if buffer in kept:
            return "constants" if buffer.kind == "constant" else "variables"
        return "output" if buffer in results else "transient"

    rows = [LiveBuffer("inputs", call.inputs.least if call.walk else 0)]
    for kind, buffers in grouped((kind_of(each), each) for each in sizes).items():
        size = sum(sizes[each].least for each in buffers)
        if kind in ("constants", "variables"):
            rows.append(LiveBuffer(kind, size))
            continue
        named = [
            LiveBuffer(kind, tensor.size, tensor.kernel, source_of(tensor.location))
            for buffer in buffers
            for tensor in _tensors_in(buffer, sizes[buffer].least)
        ]
        rest = size - sum(each.bytes for each in named)
        rows += [*named, LiveBuffer("unused" if kind == "transient" else kind, rest)]
    return tuple(sorted((each for each in rows if each.bytes), key=lambda e: (-e.bytes, repr(e))))


def _tensors_in(buffer: Buffer, size: int) -> Iterable[Tensor]:
    """A buffer that no command is seen to write is one tensor, from the line that allocates it."""
    if 0 < sum(each.size for each in buffer.tensors) <= size:
        return buffer.tensors
    return [Tensor(size, None, buffer.location)]


def _repeated_parameters(loaded: _Loaded) -> Iterator[RepeatedParameter]:
    """What comes of one parameter alone is a layout of it, if it is at least half as large."""
    own_bytes = {key: size for walk in loaded.walks for key, size in walk.parameter_bytes.items()}
    layouts = grouped(
        (key, span.size)
        for buffer in buffers_among(loaded.starts[0].values())
        for span, keys in buffer.parameters.items()
        for key in keys
        if len(keys) == 1 and 2 * span.size >= own_bytes[key]
    )
    for key, sizes in sorted(layouts.items(), key=lambda each: (-sum(each[1]), each[0])):
        if len(sizes) > 1:
            yield RepeatedParameter(key, len(sizes), own_bytes[key], sum(sizes))


def _fields(sizes: Mapping[str, Size]) -> dict[str, Any]:
    """The sizes as a record has them: null where not exact, and then among its `lower_bounds`."""
    bounds = {key: size.least for key, size in sizes.items() if not size.exact}
    return {**{key: size.known for key, size in sizes.items()}, "lower_bounds": bounds}
