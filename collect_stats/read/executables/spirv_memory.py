"""The shared memory that a SPIR-V module declares."""

import re
import struct

from collect_stats import limits
from collect_stats.errors import FormatError

HEADER_BYTES = 20
_BOOL, _INT, _FLOAT, _VECTOR, _MATRIX, _ARRAY, _STRUCT, _POINTER = 20, 21, 22, 23, 24, 28, 30, 32
_CONSTANT, _FUNCTION, _VARIABLE = 43, 54, 59
_WORKGROUP = 4
# An OpVariable of that storage class, with or without an initial value. Most shaders have none.
_SHARED_VARIABLE = re.compile(rb";\0[\x04\x05]\0.{8}\x04\0\0\0", re.DOTALL)
# Vulkan counts a boolean in shared memory as an integer of 32 bits.
_BOOL_BYTES = 4


def shared_bytes(data: bytes, start: int, size: int) -> int | None:
    """None if it declares none, or some whose size is only settled when the shader is loaded."""
    if not _SHARED_VARIABLE.search(data, start, start + size):
        return None
    sizes: dict[int, int] = {}  # Of each type. A pointer's is that of what it points to.
    constants: dict[int, int] = {}
    variables: list[int | None] = []
    position, end = start + HEADER_BYTES, start + size
    while position + 4 <= end:
        opcode, words = struct.unpack_from("<HH", data, position)
        if opcode == _FUNCTION:  # Declarations come before all code.
            break
        if not words or position + 4 * words > end:
            raise FormatError(f"the SPIR-V instruction at byte {position:,} has a wrong length")
        operands = struct.unpack_from(f"<{words - 1}I", data, position + 4)
        position += 4 * words
        if opcode == _CONSTANT and len(operands) >= 3:
            constants[operands[1]] = operands[2]
        elif opcode == _VARIABLE and operands[2:3] == (_WORKGROUP,):
            variables.append(sizes.get(operands[0]))
        elif operands and (own := _type_bytes(opcode, operands[1:], sizes, constants)) is not None:
            sizes[operands[0]] = min(own, limits.SHARED_MEMORY_BYTES + 1)
    if not variables or None in variables:
        return None
    total = sum(filter(None, variables))
    limits.check(total, limits.SHARED_MEMORY_BYTES, "bytes of shared memory")
    return total


def _type_bytes(
    opcode: int, operands: tuple[int, ...], sizes: dict[int, int], constants: dict[int, int]
) -> int | None:
    try:
        if opcode == _BOOL:
            return _BOOL_BYTES
        if opcode in (_INT, _FLOAT):
            return operands[0] // 8
        if opcode in (_VECTOR, _MATRIX):
            return sizes[operands[0]] * operands[1]
        if opcode == _ARRAY:
            return sizes[operands[0]] * constants[operands[1]]
        if opcode == _STRUCT:
            return sum(sizes[member] for member in operands)
        if opcode == _POINTER:
            return sizes[operands[1]]
    except LookupError:
        return None  # Such as a buffer's array, whose length is not known before a dispatch.
    return None
