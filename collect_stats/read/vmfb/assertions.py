"""The tensors that a function expects, found at its calls of `buffer_view.assert`.

Such a call takes an argument, an element type and the dimensions in registers, which are reused
freely. So instructions are decoded in order, to know what each register holds. A path is given up
at an instruction that is not known here: the assertions come before nearly all else.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import U16, U32, align_up, integer, take
from collect_stats.read.vmfb.bytecode import LAST_USE, Bytecode

ASSERTS = ("hal.buffer_view.assert", "hal_inline.buffer_view.assert")
_OLDEST_VERSION = 15
_REFERENCE, _IMPORTED = 0x8000, 0x8000_0000  # In the number of a register, and of a function.
_MOST_STEPS = 1_000_000  # Bytes decoded and registers copied.

_ZEROS, _CONSTANTS, _COPIES = (0x0C, 0x0E), (0x0D, 0x0F), (0x42, 0x47, 0x48, 0x82, 0x86)
_CALLS = (0x58, 0x59, 0x87, 0x88)
_FLOAT_PREFIXES = (0xE0, 0xE1)
# An instruction's operands. 4, 8: a number of so many bytes. r, w: a register that is read, or
# written. R, W: a list of those. S: a list of sizes. J: a block to go to. M: moves on the way.
_OPCODES = {
    "": [0x79],
    "w": [*_ZEROS, 0x10, 0xE004, 0xE104],
    "4w": [0x00, 0x04, 0x0D, 0x11, 0x5C, 0xE000, 0xE005, 0xE100],
    "8w": [0x0F, 0xE105],
    "4r": [0x01, 0x05],
    "44w": [0x08],
    "44r": [0x09],
    "r4w": [0x82],
    "rw": [0x32, 0x36, *range(0x40, 0x49), 0x4D, 0x52, 0x55, 0x6E, *range(0x75, 0x79), 0x86],
    "rrw": [
        *(*range(0x22, 0x29), *range(0x2A, 0x31), *range(0x33, 0x36), *range(0x37, 0x40)),
        *(*range(0x49, 0x4D), *range(0x4E, 0x52), 0x53, 0x54, *range(0x62, 0x68), 0x6C),
        *range(0x7A, 0x82),
    ],
    "rrr": range(0x68, 0x6C),
    "rrrw": [0x1C, 0x1D, 0x29, 0x31],
    "r4rrw": [0x1E],
    "R": [0x85],
    "JM": [0x56],
    "rJMJM": [0x57],
    "4RW": [0x58],
    "4SRW": [0x59],
    "4RJW": [0x87],
    "4SRJW": [0x88],
}
_OPERANDS = {opcode: operands for operands, opcodes in _OPCODES.items() for opcode in opcodes}

# An element type has its kind in the top byte, and its bits in the lowest.
_KINDS = {0x10: "i", 0x11: "si", 0x12: "ui", 0x21: "f", 0x22: "bf"}
_ELEMENTS = {
    **{
        kind << 24 | bits: f"{prefix}{bits}"
        for kind, prefix in _KINDS.items()
        for bits in (1, 2, 4, 8, 16, 32, 64)
    },
    0x1300_0008: "i1",
    0x2300_0040: "complex<f32>",
    0x2300_0080: "complex<f64>",
    0x2400_0008: "f8E5M2",
    0x2500_0008: "f8E4M3FN",
    0x2600_0008: "f8E5M2FNUZ",
    0x2700_0008: "f8E4M3FNUZ",
    0x2800_0008: "f8E8M0FNU",
}


class Asserted(NamedTuple):
    shape: tuple[int | None, ...]
    element: str | None  # None for an opaque type, and one that is not known here.


class _Instruction(NamedTuple):
    opcode: int
    number: int
    read: list[int]
    written: list[int]
    targets: list[int]
    end: int


# What is known of registers: a number's value, or which of the arguments a reference is.
_Registers = dict[int, int]


def asserted_arguments(bytecode: Bytecode, ordinal: int) -> dict[int, Asserted]:
    """What a function, or one that it calls, asserts of its arguments, by their positions."""
    if bytecode.version[0] < _OLDEST_VERSION:
        return {}
    letters = bytecode.convention(ordinal).arguments
    references = [position for position, letter in enumerate(letters) if letter == "r"]
    try:
        return _walk(bytecode, ordinal, references)
    except FormatError:
        return {}


def _walk(bytecode: Bytecode, ordinal: int, references: Sequence[int]) -> dict[int, Asserted]:
    """Visits each block once, with the registers as one path to it leaves them."""
    asserts = {_IMPORTED | i for i, name in enumerate(bytecode.imports()) if name in ASSERTS}
    functions, data = bytecode.functions(), bytecode.data
    found: dict[int, Asserted] = {}
    waiting = [(ordinal, 0, _on_entry(references))]
    seen, steps = set(), 0
    while asserts and waiting and len(found) < len(references):
        ordinal, offset, registers = waiting.pop()
        if (ordinal, offset) in seen or ordinal >= len(functions):
            continue
        seen.add((ordinal, offset))
        start = functions[ordinal].start
        end, position = start + functions[ordinal].size, start + offset
        while position < end and (step := _decode(data, position, start)) and step.end <= end:
            steps += step.end - position
            if steps > _MOST_STEPS:
                return found
            values = [registers.get(register) for register in step.read]
            if step.opcode in _CALLS and step.number in asserts:
                if len(values) >= 4 and step.read[0] & _REFERENCE and values[0] is not None:
                    element = _ELEMENTS.get(values[2] or 0)
                    found.setdefault(values[0], Asserted(tuple(values[4:]), element))
            elif step.opcode in _CALLS and not step.number & _IMPORTED:
                passed = [registers.get(each) for each in step.read if each & _REFERENCE]
                if any(each is not None and each not in found for each in passed):
                    waiting.append((step.number, 0, _on_entry(passed)))
            _write(registers, step, values)
            if step.targets:
                steps += len(registers)
                waiting += [(ordinal, target, dict(registers)) for target in step.targets]
                break
            position = step.end
    return found


def _on_entry(references: Sequence[int | None]) -> _Registers:
    return {_REFERENCE | i: each for i, each in enumerate(references) if each is not None}


def _write(registers: _Registers, step: _Instruction, values: Sequence[int | None]) -> None:
    for register in step.written:
        registers.pop(register, None)
    if step.opcode in _ZEROS + _CONSTANTS and not step.written[0] & _REFERENCE:
        registers[step.written[0]] = step.number
    elif step.opcode in _COPIES and values[0] is not None:
        is_same_kind = step.read[0] & _REFERENCE == step.written[0] & _REFERENCE
        if is_same_kind:
            registers[step.written[0]] = values[0]


def _decode(data: bytes, position: int, function_start: int) -> _Instruction | None:
    """The instruction at `position`. None for a return, a failure, and one that is not known."""
    size = 2 if data[position] in _FLOAT_PREFIXES else 1
    opcode = int.from_bytes(data[position : position + size], "big")
    if opcode not in _OPERANDS:
        return None
    position += size
    number, targets = 0, []
    read: list[int] = []
    written: list[int] = []
    for operand in _OPERANDS[opcode]:
        if operand in "48":
            number = int.from_bytes(take(data, position, int(operand), "a number"), "little")
            position += int(operand)
        elif operand == "J":
            targets.append(integer(U32, data, position, "a branch"))
            position += 4
        else:
            count = 1
            if operand.isupper():
                position = function_start + align_up(position - function_start, 2) + 2
                count = integer(U16, data, position - 2, "a list") * (2 if operand == "M" else 1)
            words = struct.unpack(f"<{count}H", take(data, position, 2 * count, "a list"))
            position += 2 * count
            registers = [word & ~LAST_USE if word & _REFERENCE else word for word in words]
            if operand in "rR":
                read += registers
            elif operand in "wW":
                written += registers
            elif operand == "M":
                written += registers[1::2]
    return _Instruction(opcode, number, read, written, targets, position)
