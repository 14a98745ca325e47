"""Follows the host's program, down every branch, and keeps count of the device's buffers.

The runtime counts references: a buffer goes when the last value or global that holds it does.
So the peak follows from the last uses of values, and `dealloca` is only one such use.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from collect_stats.errors import FormatError
from collect_stats.read.compiler.ir_text import STRING, SYMBOL, location_of, unquoted
from collect_stats.runtime.buffers import Buffer, Size, Span, buffers_among, largest, size_of, total
from collect_stats.runtime.call_arguments import BUFFER_TYPE, CallArguments, ElementBits, Given
from collect_stats.runtime.commands import VALUE
from collect_stats.runtime.contents import note_parameters, note_tensors
from collect_stats.runtime.host_arithmetic import Number, evaluate
from collect_stats.runtime.stream_program import Function, Operation, Program

# What is used where it lies, and so takes no buffer.
Mapped = Literal["nothing", "module", "module and parameters"]

# After so many turns a loop's counters are forgotten, so that its states repeat.
_COUNTED_TURNS = 64
_MOST_STEPS = 2_000_000
_DEEPEST_CALL = 64

_RESOURCE = re.compile(rf"!stream\.resource<(\w+)>\{{({VALUE})\}}")
_KEY = rf"({STRING}|{VALUE})\[{VALUE}\]"
_LOADED = re.compile(rf"{_KEY} : !stream")
_READ = re.compile(rf"{_KEY} -> ({VALUE})\[({VALUE}) for ({VALUE})\]")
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
    r"stream\.(?:file\.\w+|(?:cmd\.)?parameter\.(?:read|write|gather|scatter)"
    r"|resource\.(?:dealloca|load|store|size|retain|release|is_terminal)|tensor\.trace)"
    r"|hal\.buffer\.(?:assert|length|load|store)|hal\.buffer_view\.(?:dim|rank|trace|\w+_type)"
    r"|util\.(?:null|cmp\.\w+)"
)


Value = Number | Buffer | ElementBits | str
Globals = dict[str, Value]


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
    """One call of `function`. `peak` leaves out the arguments, which the caller holds throughout.

    `at_peak` are the buffers that make it up.
    """

    def __init__(
        self,
        program: Program,
        function: Function,
        start: Globals,
        mapped: Mapped,
        given: Sequence[Given] | None = None,
    ) -> None:
        self._program, self._mapped, self._is_loading = program, mapped, not function.name
        self._seen: set[Hashable] = set()
        self._visits: Counter[Hashable] = Counter()
        self.endings: list[Ending] = []
        self.reads_unset_variable = False
        self.parameter_bytes: dict[str, int] = {}  # By key.
        self.at_peak = buffers_among(start.values())
        self.peak = total(each.size for each in self.at_peak)
        self.arguments = CallArguments(function, given)
        self._waiting = [_State([_entered(function, self.arguments.values)], dict(start))]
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
            return self._allocate(state, operation)
        if name == "stream.resource.try_map":
            return [0, None] if self._mapped == "nothing" else [1, Buffer("constant")]
        if name == "stream.cmd.execute":
            self._submit(operation, values)
            return []
        if name.endswith(("parameter.read", "parameter.gather")):
            for key, *names in _READ.findall(text):
                self._note_parameter(_key(key, values), *map(values.get, names))
        if name == "util.buffer.constant":
            return [unquoted(key[1])] if (key := re.search(rf" = ({STRING})", text)) else []
        if name == "stream.tensor.import":
            lifetime, size = _resources(text)[-1]
            self.arguments.note_import(operands[0], lifetime, size_of(values.get(size)))
            return operands[:1]
        if name == "stream.resource.subview":
            self.arguments.note_use(operands[0], operands[1], operands[-1])
        if name == "hal.buffer_view.assert":
            self.arguments.note_assertion(operands[0], operands[1:-1])
            return []
        if name == "hal.buffer_view.dim":
            index = int(text.partition("[")[2].partition("]")[0])
            return [self.arguments.dimension(operands[0], index)]
        if name == "hal.element_type":
            bits = re.match(r"<[a-z]+(8|16|32|64)>", text)
            return [ElementBits(int(bits[1]))] if bits else []
        if name == "util.global.load":
            value = state.globals.get(_symbol(operation))
            if value is None and BUFFER_TYPE.search(text):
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
        if _ALLOCATING_NOTHING.fullmatch(name) or not (has_region or BUFFER_TYPE.search(text)):
            return [evaluate(operation, operands)]
        raise FormatError(f"what {name} allocates is not known")

    def _allocate(self, state: _State, operation: Operation) -> list[Buffer]:
        values, text = state.frames[-1].values, operation.text
        keys = _LOADED.findall(text)
        made = []
        for index, (kind, size) in enumerate(_resources(text)):
            buffer = Buffer(kind, size_of(values.get(size)), location_of(text.rpartition("\n")[2]))
            if index < len(keys):
                self._note_parameter(_key(keys[index], values), buffer, 0, values.get(size))
            # Staging buffers are in the host's memory.
            if kind == "staging" or (keys and self._mapped == "module and parameters"):
                buffer.size = Size()
            made.append(buffer)
        held = buffers_among(state.globals.values()).union(
            made, *(buffers_among(frame.values.values()) for frame in state.frames)
        )
        now = total(each.size for each in held)
        if now.least > self.peak.least:
            self.at_peak = held
        self.peak = largest([self.peak, now])
        return made

    def _submit(self, operation: Operation, values: dict[str, Value]) -> None:
        for command in operation.commands:
            for _, *names in command.accesses:
                self.arguments.note_use(*map(values.get, names))
        if self._mapped == "nothing":  # No one asks what is live in the other cases.
            note_tensors(operation.commands, values)
            if self._is_loading:
                note_parameters(operation.commands, values)

    def _note_parameter(self, key: Value, buffer: Value, offset: Value, length: Value) -> None:
        if not isinstance(offset, int) or not isinstance(length, int):
            return
        if isinstance(key, str) and isinstance(buffer, Buffer):
            buffer.parameters[Span(offset, offset + length)] = frozenset({key})
            self.parameter_bytes[key] = max(length, self.parameter_bytes.get(key, 0))


def _key(spelt: str, values: dict[str, Value]) -> Value:
    """A parameter's key, which newer releases keep in a value."""
    return values.get(spelt) if spelt.startswith("%") else unquoted(spelt)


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
