"""The host's part of a module at the stream phase: globals, initializers and functions."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.read.compiler.ir_text import STRING, SYMBOL, unquoted
from collect_stats.runtime.commands import VALUE, DeviceCommand, read_commands

_FUNCTION = re.compile(rf"  util\.func (?:(public|private|nested) )?{SYMBOL}\((.*)")
_GLOBAL = re.compile(rf"  util\.global (?:\w+ )?(mutable )?{SYMBOL}(.*)")
_INITIAL_NUMBER = re.compile(r" = (-?\d+) : (?:index|i\d+)\b")
_OPERATION = re.compile(r"    (?:(%[^=]*) = )?([a-z_][\w.]*)(.*)", re.DOTALL)
_ARGUMENT = re.compile(rf"({VALUE}): ([^\s,)]+)")
_DEVICE = re.compile(r'#hal\.device\.target<"([^"]*)"')
_SCRATCH_SIZE = re.compile(rf"iree\.abi\.transients\.size = {SYMBOL}")
_LABEL = re.compile(r"\^bb\d+")


class Operation(NamedTuple):
    """`text` is all that follows the name. `dying` are the values that nothing later uses."""

    name: str
    results: tuple[str, ...]
    operands: tuple[str, ...]
    text: str
    dying: tuple[str, ...] = ()
    commands: tuple[DeviceCommand, ...] = ()  # Of a submission.


class Block(NamedTuple):
    arguments: tuple[str, ...]
    operations: list[Operation]
    needed: set[str]  # On entry, its own arguments included.


class Function(NamedTuple):
    name: str
    exported: bool
    argument_types: tuple[str, ...]
    blocks: dict[str, Block]  # The entry block's label is empty.
    declared_bytes: Mapping[int, int] = {}  # Of the arguments that are tensors of static shape.
    scratch: frozenset[int] = frozenset()  # The arguments that are marked `iree.abi.transients`.


class Program(NamedTuple):
    numbers: dict[str, int]  # The initial values of globals.
    mutable: set[str]
    initializers: list[Function]
    functions: dict[str, Function]  # Without those that are only declared.
    drivers: set[str]  # Of its devices. That of a CPU is `local`.


def read_program(lines: Sequence[str]) -> Program:
    program, remaining = Program({}, set(), [], {}, set()), iter(lines)
    size_queries: set[str] = set()
    for line in remaining:
        if line.startswith("}"):
            for name in size_queries & program.functions.keys():
                program.functions[name] = program.functions[name]._replace(exported=False)
            return program
        program.drivers.update(_DEVICE.findall(line))
        size_queries.update(map(unquoted, _SCRATCH_SIZE.findall(line)))
        if found := _GLOBAL.match(line):
            if found[1]:
                program.mutable.add(unquoted(found[2]))
            if number := _INITIAL_NUMBER.search(found[3]):
                program.numbers[unquoted(found[2])] = int(number[1])
        elif line.startswith("  util.initializer"):
            program.initializers.append(Function("", False, (), _blocks((), remaining)))
        elif (found := _FUNCTION.match(line)) and line.endswith("{"):
            name, arguments = unquoted(found[2]), _ARGUMENT.findall(re.sub(STRING, "", found[3]))
            blocks = _blocks(tuple(value for value, _ in arguments), remaining)
            types = tuple(kind for _, kind in arguments)
            exported = found[1] in (None, "public")
            scratch = re.findall(r"%input(\d+): !hal\.buffer \{iree\.abi\.transients", line)
            program.functions[name] = Function(
                name, exported, types, blocks, _declared(line), frozenset(map(int, scratch))
            )
        elif re.match(r'  [a-z"].*\{$', line):
            raise FormatError(f"it has a {line.split()[0]} among its functions")
    raise FormatError("it is cut short")


def submits_repeatedly(program: Program) -> bool:
    """Whether some function has several submissions or calls, or a branch that may be a loop."""
    for function in program.functions.values():
        names = [each.name for block in function.blocks.values() for each in block.operations]
        work = names.count("stream.cmd.execute") + names.count("util.call")
        if work > 1 or (work and len(function.blocks) > 1):
            return True
    return False


def _declared(header: str) -> dict[int, int]:
    """The only trace of an input that the function just hands back."""
    tensors = re.findall(r"%input(\d+): tensor<((?:\d+x)*)[a-z]+(8|16|32|64)>", header)
    return {
        int(index): math.prod(map(int, shape.split("x")[:-1])) * int(bits) // 8
        for index, shape, bits in tensors
    }


def _blocks(arguments: tuple[str, ...], lines: Iterator[str]) -> dict[str, Block]:
    texts: list[list[str]] = []
    parts = {"": (arguments, texts)}
    for line in itertools.takewhile(lambda each: not each.startswith("  }"), lines):
        if label := _LABEL.match(line, 2):
            texts = []
            parts[label[0]] = (tuple(value for value, _ in _ARGUMENT.findall(line)), texts)
        elif not texts or not line.startswith(("     ", "    }", "    ]", "    ^")):
            texts.append([line])
        else:
            texts[-1].append(line)
    blocks = {
        label: Block(own, [_operation(text) for text in texts], set())
        for label, (own, texts) in parts.items()
    }
    _mark_last_uses(blocks)
    return blocks


def _operation(lines: Sequence[str]) -> Operation:
    submits = " stream.cmd.execute " in lines[0]
    text = lines[0] if submits else "\n".join(lines)
    if not (found := _OPERATION.match(text)):
        raise FormatError(f"it has a line that is no operation: {text.strip()[:60]}")
    results: list[str] = []
    for result in found[1].split(", ") if found[1] else ():
        name, _, count = result.partition(":")
        results += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    operands = re.findall(VALUE, re.sub(STRING, "", found[3]))
    commands = read_commands(lines[0], lines[1:-1]) if submits else ()
    operands += {n for each in commands for at in each.accesses for n in (at.offset, at.length)}
    return Operation(found[2], tuple(results), tuple(operands), found[3], commands=commands)


def _mark_last_uses(blocks: dict[str, Block]) -> None:
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks.values()):
            needed: set[str] = set()
            for label in _LABEL.findall(block.operations[-1].text) if block.operations else ():
                if label not in blocks:
                    raise FormatError(f"it branches to {label}, which is not there")
                needed |= blocks[label].needed.difference(blocks[label].arguments)
            for index, each in reversed(list(enumerate(block.operations))):
                dying = {*each.operands, *each.results} - needed
                block.operations[index] = each._replace(dying=tuple(dying))
                needed.difference_update(each.results)
                needed.update(each.operands)
            if not needed <= block.needed:
                block.needed.update(needed)
                changed = True
