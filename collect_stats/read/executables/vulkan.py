"""Vulkan executables: one SPIR-V module for each kernel."""

import re
import struct

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.executables import gpu
from collect_stats.read.executables.layout import Code, Format, Layout, pick
from collect_stats.read.unrecognised import TOO_OLD

_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_OPCODES_WITH_NAMES = {5: "OpName", 6: "OpMemberName", 7: "OpString", 15: "OpEntryPoint"}

HEADER_BYTES = 20
_BOOL, _INT, _FLOAT, _VECTOR, _MATRIX, _ARRAY, _STRUCT, _POINTER = 20, 21, 22, 23, 24, 28, 30, 32
_CONSTANT, _FUNCTION, _VARIABLE = 43, 54, 59
_WORKGROUP = 4
# An OpVariable of that storage class, with or without an initial value. Most shaders have none.
_SHARED_VARIABLE = re.compile(rb";\0[\x04\x05]\0.{8}\x04\0\0\0", re.DOTALL)
# Vulkan counts a boolean in shared memory as an integer of 32 bits.
_BOOL_BYTES = 4


def shared_bytes(data: bytes, start: int, size: int) -> int | None:
    """The shared memory that SPIR-V declares. None if none, or if it is settled only on loading."""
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


def _shader(name: str, owner: FlatTable, slot: int) -> Code:
    start, words = owner.vector(slot, 4)
    if not words or not owner.data.startswith(_SPIRV_MAGIC, start):
        raise FormatError(f"the code of {name} is not SPIR-V")
    return Code(name, start, 4 * words)


def take_apart(data: bytes) -> Layout:
    identifier, root = gpu.unwrap(data)
    if identifier == b"VKE1":
        pipelines, modules = root.tables(0), root.tables(3)
        kernels = [
            _shader(pipeline.string(1), pick(modules, pipeline.u32(0), "shader"), 0)
            for pipeline in pipelines
        ]
        sections = {DEBUG_INFORMATION: gpu.debug_bytes(pipelines, 4, root.tables(4))}
        return gpu.shader_layout(data, kernels, sections, shared_bytes)
    names = root.strings(0)
    # Under one identifier the code was in slot 1, from December 2022 in slot 2, and then in shader
    # modules, whose ordinals took slot 2.
    if data.startswith(_SPIRV_MAGIC, root.vector(1, 4)[0]):
        raise FormatError(f"it is from 2022 or before, and {TOO_OLD}")
    if data.startswith(_SPIRV_MAGIC, root.vector(2, 4)[0]):
        return gpu.shader_layout(data, [_shader(name, root, 2) for name in names], {}, shared_bytes)
    ordinals, modules = root.numbers(2), root.tables(3)
    kernels = [
        _shader(name, pick(modules, pick(ordinals, index, "entry point"), "shader"), 0)
        for index, name in enumerate(names)
    ]
    return gpu.shader_layout(data, kernels, {}, shared_bytes)


def anonymise(name: str, code: bytes) -> bytes:
    kept, position = [], HEADER_BYTES
    while position < len(code):
        opcode = int.from_bytes(code[position : position + 2], "little")
        size = 4 * max(int.from_bytes(code[position + 2 : position + 4], "little"), 1)
        if opcode not in _OPCODES_WITH_NAMES:
            kept.append(code[position : position + size])
        position += size
    return b"".join(kept)


FORMAT = Format(gpu.marks(b"SPVE", b"VKE1"), gpu.recogniser("vulkan"), take_apart, anonymise)
