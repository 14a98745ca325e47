"""Reads a pickle as inert data. Nothing that it names is imported, and nothing is called."""

import pickletools
from typing import Any, BinaryIO

from collect_stats.errors import FormatError

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_PUTS, _GETS = ("PUT", "BINPUT", "LONG_BINPUT"), ("GET", "BINGET", "LONG_BINGET")
_CALLS = ("REDUCE", "NEWOBJ", "NEWOBJ_EX")
_ADDING = ("APPEND", "APPENDS", "ADDITEMS")
_CONTAINERS = ("EMPTY_DICT", "EMPTY_LIST", "EMPTY_SET", "LIST", "FROZENSET")
STORAGE = "persistent id"


class Pickled:
    """A global, a container, or what a call would have given. `name` is the global's last word."""

    def __init__(self, name: str = "", arguments: Any = ()) -> None:
        self.name = name
        self.arguments: tuple[Any, ...] = arguments if isinstance(arguments, tuple) else ()
        self.items: list[tuple[Any, Any]] = []  # A list's keys are its positions.
        self.state: Any = None


def read_pickle(file: BinaryIO) -> Any:
    """The next pickle's value, made of numbers, strings, tuples and `Pickled`."""
    stacks: list[list[Any]] = [[]]
    memo: dict[Any, Any] = {}
    try:
        for opcode, argument, _ in pickletools.genops(file):
            name = opcode.name
            if name == "MARK":
                stacks.append([])
            elif name in _PUTS or name == "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stacks[-1][-1]
            elif name in _GETS:
                stacks[-1].append(memo[argument])
            elif name == "STOP":
                return stacks[-1][-1]
            else:
                operands = _operands(opcode, stacks)
                stacks[-1] += [_result(name, argument, operands)] * len(opcode.stack_after)
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
        raise FormatError("its pickle is damaged or cut short") from error
    raise AssertionError("genops ends with STOP")


def _operands(opcode: pickletools.OpcodeInfo, stacks: list[list[Any]]) -> list[Any]:
    count, marked = len(opcode.stack_before), []
    if pickletools.markobject in opcode.stack_before:
        count, marked = opcode.stack_before.index(pickletools.markobject), stacks.pop()
    return [stacks[-1].pop() for _ in range(count)][::-1] + marked


def _result(name: str, argument: Any, operands: list[Any]) -> Any:
    if "TUPLE" in name:
        return tuple(operands)
    if name in ("GLOBAL", "STACK_GLOBAL"):
        return Pickled((argument or operands[-1]).rpartition(" ")[2])
    if name in _CALLS:
        return Pickled(operands[0].name, operands[1])
    if name == "BINPERSID":
        return Pickled(STORAGE, operands[0])
    if name in _CONTAINERS or name == "DICT":
        name, operands = "SETITEMS" if name == "DICT" else "APPENDS", [Pickled(), *operands]
    if name in _ADDING:
        operands[0].items += enumerate(operands[1:], len(operands[0].items))
    elif name in ("SETITEM", "SETITEMS"):
        operands[0].items += zip(operands[1::2], operands[2::2], strict=True)
    elif name == "BUILD":
        operands[0].state = operands[1]
    return operands[0] if operands else _CONSTANTS.get(name, argument)
