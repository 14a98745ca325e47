"""Follows the host's program, down every branch, and keeps count of the device's buffers.

The runtime counts references: a buffer goes when the last value or global that holds it does.
So the peak follows from the last uses of values, and `dealloca` is only one such use.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.read.compiler.ir_text import SYMBOL, unquoted
from collect_stats.runtime.host_arithmetic import AtLeast, Number, evaluate
from collect_stats.runtime.stream_program import VALUE, Function, Operation, Program

# After so many turns a loop's counters are forgotten, so that its states repeat.
_COUNTED_TURNS = 64
_MOST_STEPS = 2_000_000
_DEEPEST_CALL = 64

_RESOURCE = re.compile(rf"!stream\.resource<(\w+)>\{{({VALUE})\}}")
_BUFFER_TYPE = re.compile(r"!stream\.resource|!hal\.buffer")
_SUCCESSOR = re.compile(r"(\^bb\d+)(?:\(([^:]*):)?")
_ALIASES = frozenset(
    {
        "hal.buffer.subspan",
        "hal.buffer_view.buffer",
        "hal.buffer_view.create",
        "stream.resource.subview",
        "stream.tensor.export",
        "stream.timepoint.barrier",
    }
)
_ALLOCATING = re.compile(r"stream\.(?:resource\.alloca?|(?:cmd\.)?parameter\.load)")
_ALLOCATING_NOTHING = re.compile(
    r"stream\.(?:cmd\.execute|file\.\w+|(?:cmd\.)?parameter\.(?:read|write|gather|scatter)"
    r"|resource\.(?:dealloca|load|store|size|retain|release|is_terminal)|tensor\.trace)"
    r"|hal\.buffer\.(?:assert|length|load|store)|hal\.buffer_view\.(?:dim|rank|trace|\w+_type)"
    r"|util\.(?:null|cmp\.\w+)"
)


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


def _size(number: object) -> Size:
    if isinstance(number, int) and number >= 0:
        return Size(number)
    return Size(number.least if isinstance(number, AtLeast) else 0, exact=False)


@dataclasses.dataclass(eq=False)
class Buffer:
    """`kind` is the resource's lifetime, or `input`. An input's size is in `Walk.inputs`."""

    kind: str
    size: Size = dataclasses.field(default_factory=Size)


class ElementBits(NamedTuple):
    bits: int


Value = Number | Buffer | ElementBits
Globals = dict[str, Value]


def buffers_among(values: Iterable[Value]) -> set[Buffer]:
    return {each for each in values if isinstance(each, Buffer)}


@dataclasses.dataclass
class _Frame:
    function: Function
    values: dict[str, Value]
    label: str = ""
    position: int = 0

    @property
    def operation(self) -> Operation:
        operations = self.function.blocks[self.label].operations
        if self.position >= len(operations):
            raise FormatError("it has a block without an end")
        return operations[self.position]

    def finish(self, results: Sequence[Value]) -> None:
        """Of the current operation; results that are not given are unknown."""
        operation = self.operation
        self.values.update(dict.fromkeys(operation.results))
        self.values.update(zip(operation.results, results, strict=False))
        for name in operation.dying:
            self.values.pop(name, None)
        self.position += 1


@dataclasses.dataclass
class _State:
    frames: list[_Frame]
    globals: Globals

    def copy(self) -> "_State":
        frames = [dataclasses.replace(each, values=dict(each.values)) for each in self.frames]
        return _State(frames, dict(self.globals))

    @property
    def position(self) -> Hashable:
        return tuple((each.function.name, each.label, each.position) for each in self.frames)

    def named_values(self) -> Iterator[tuple[str, Value]]:
        for values in (self.globals, *(frame.values for frame in self.frames)):
            yield from sorted(values.items())

    def key(self) -> Hashable:
        """Equal for states that differ only in which allocation made a buffer."""
        numbers: dict[Buffer, int] = {}
        return self.position, tuple(
            (name, numbers.setdefault(value, len(numbers)), value.kind, value.size)
            if isinstance(value, Buffer)
            else (name, value)
            for name, value in self.named_values()
        )


class Ending(NamedTuple):
    results: list[Value]
    globals: Globals


class Walk:
    """One call of `function`. `peak` leaves out the inputs, which the caller holds throughout."""

    def __init__(
        self, program: Program, function: Function, start: Globals, *, mapped: bool
    ) -> None:
        self._program, self._mapped = program, mapped
        self._seen: set[Hashable] = set()
        self._visits: Counter[Hashable] = Counter()
        self.endings: list[Ending] = []
        self.reads_unset_variable = False
        self.peak = total(each.size for each in buffers_among(start.values()))
        arguments = [
            Buffer("input") if _BUFFER_TYPE.match(kind) else None
            for kind in function.argument_types
        ]
        self.inputs = {
            each: _size(function.declared_bytes.get(index))
            for index, each in enumerate(arguments)
            if each
        }
        self._waiting = [_State([_entered(function, arguments)], dict(start))]
        steps = 0
        while self._waiting:
            state = self._waiting.pop()
            while self._step(state):
                steps += 1
                if steps > _MOST_STEPS:
                    raise FormatError("it has too many branches to follow")

    def _step(self, state: _State) -> bool:
        """False once this state has ended, or has handed over to others."""
        frame = state.frames[-1]
        operation = frame.operation
        operands = [frame.values.get(name) for name in operation.operands]
        if operation.name in ("cf.br", "cf.cond_br", "cf.switch"):
            for label, arguments in _successors(operation, operands):
                self._enter(state.copy(), label, re.findall(VALUE, arguments))
            return False
        if operation.name == "arith.select" and _is_open_choice(operands):
            for condition in (0, 1):
                frame.values[operation.operands[0]] = condition
                self._add(state.copy())
            return False
        if operation.name in ("util.unreachable", "util.scf.unreachable"):
            return False
        if operation.name == "util.return":
            state.frames.pop()
            if not state.frames:
                self.endings.append(Ending(operands, state.globals))
                return False
            state.frames[-1].finish(operands)
        elif operation.name == "util.call" and _symbol(operation) in self._program.functions:
            if len(state.frames) > _DEEPEST_CALL:
                raise FormatError(f"{frame.function.name} is recursive")
            for name in operation.dying:
                frame.values.pop(name, None)
            state.frames.append(_entered(self._program.functions[_symbol(operation)], operands))
        else:
            frame.finish(self._results(state, operation, operands))
        return True

    def _enter(self, state: _State, label: str, arguments: Sequence[str]) -> None:
        frame = state.frames[-1]
        block = frame.function.blocks[label]
        passed = {
            name: frame.values.get(argument)
            for name, argument in zip(block.arguments, arguments, strict=False)
        }
        frame.label, frame.position = label, 0
        self._visits[state.position] += 1
        if self._visits[state.position] > _COUNTED_TURNS:
            passed = {name: _forgotten(value) for name, value in passed.items()}
            state.globals = without_mutable_numbers(self._program, state.globals)
        values = frame.values | passed
        frame.values = {name: value for name, value in values.items() if name in block.needed}
        self._add(state)

    def _add(self, state: _State) -> None:
        if (key := state.key()) not in self._seen:
            self._seen.add(key)
            self._waiting.append(state)

    def _results(
        self, state: _State, operation: Operation, operands: list[Value]
    ) -> Sequence[Value]:
        name, text, values = operation.name, operation.text, state.frames[-1].values
        if _ALLOCATING.fullmatch(name):
            return self._allocate(state, text)
        if name == "stream.resource.try_map":
            return [1, Buffer("constant")] if self._mapped else [0, None]
        if name == "stream.tensor.import":
            if isinstance(source := operands[0], Buffer) and source in self.inputs:
                self._note_input(source, _size(values.get(_resources(text)[-1][1])))
            return operands[:1]
        if name == "hal.buffer_view.assert":
            if isinstance(source := operands[0], Buffer) and source in self.inputs:
                self._note_input(source, _asserted_size(operands[1:-1]))
            return []
        if name == "hal.element_type":
            bits = re.match(r"<[a-z]+(8|16|32|64)>", text)
            return [ElementBits(int(bits[1]))] if bits else []
        if name == "util.global.load":
            value = state.globals.get(_symbol(operation))
            if value is None and _BUFFER_TYPE.search(text):
                self.reads_unset_variable = True
            return [value]
        if name == "util.global.store":
            state.globals[_symbol(operation)] = operands[0]
            return []
        if name == "stream.timepoint.await":
            awaited = re.findall(VALUE, text.partition("=>")[2].partition(" : ")[0])
            return [values.get(each) for each in awaited]
        if name == "arith.select":
            condition, chosen, other = operands
            if isinstance(condition, int):
                return [chosen if condition else other]
            return [chosen if chosen == other else None]
        if name in ("util.optimization_barrier", "util.assume.int"):
            return operands
        if name in _ALIASES:
            return list(buffers_among(operands))
        has_region = "{\n" in text
        if _ALLOCATING_NOTHING.fullmatch(name) or not (has_region or _BUFFER_TYPE.search(text)):
            return [evaluate(operation, operands)]
        raise FormatError(f"what {name} allocates is not known")

    def _allocate(self, state: _State, text: str) -> list[Buffer]:
        values = state.frames[-1].values
        made = [
            # Staging buffers are in the host's memory.
            Buffer(kind, Size() if kind == "staging" else _size(values.get(size)))
            for kind, size in _resources(text)
        ]
        held = buffers_among(state.globals.values()).union(
            made, *(buffers_among(frame.values.values()) for frame in state.frames)
        )
        self.peak = largest([self.peak, total(each.size for each in held)])
        return made

    def _note_input(self, source: Buffer, size: Size) -> None:
        before = self.inputs[source]
        self.inputs[source] = Size(max(before.least, size.least), before.exact or size.exact)


def without_mutable_numbers(program: Program, start: Globals) -> Globals:
    """A counter, or the size of a cache that grows, is not the same for every call."""
    return {
        name: _forgotten(value) if name in program.mutable else value
        for name, value in start.items()
    }


def _forgotten(value: Value) -> Value:
    return value if isinstance(value, Buffer) else None


def _entered(function: Function, arguments: Sequence[Value]) -> _Frame:
    block = function.blocks[""]
    given = zip(block.arguments, arguments, strict=False)
    return _Frame(function, {name: value for name, value in given if name in block.needed})


def _resources(text: str) -> list[tuple[str, str]]:
    if not (found := _RESOURCE.findall(text)):
        raise FormatError(f"it has a resource without a size: {text.strip()[:60]}")
    return found


def _symbol(operation: Operation) -> str:
    found = re.search(SYMBOL, operation.text)
    return unquoted(found[1]) if found else ""


def _is_open_choice(operands: Sequence[Value]) -> bool:
    return not isinstance(operands[0], int) and bool(buffers_among(operands))


def _successors(operation: Operation, operands: Sequence[Value]) -> list[tuple[str, str]]:
    successors = _SUCCESSOR.findall(operation.text)
    if operation.name == "cf.br" or not isinstance(condition := operands[0], int):
        return successors
    if operation.name == "cf.cond_br":
        return successors[:1] if condition else successors[1:]
    cases = [int(each) for each in re.findall(r"(-?\d+): \^", operation.text)]
    return [successors[cases.index(condition) + 1 if condition in cases else 0]]


def _asserted_size(shape_and_type: Sequence[Value]) -> Size:
    """An input that the function ignores is checked, but not imported."""
    *shape, element = shape_and_type or [None]
    if not isinstance(element, ElementBits):
        return Size(exact=False)
    size = Size(element.bits // 8)
    for dimension in map(_size, shape):
        size = Size(size.least * dimension.least, size.exact and dimension.exact)
    return size
