"""Vulkan executables: one SPIR-V module for each kernel."""

from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION
from collect_stats.read.binary.flatbuffer import FlatTable
from collect_stats.read.executables import gpu, spirv_memory
from collect_stats.read.executables.layout import Code, Format, Layout, pick
from collect_stats.read.unrecognised import TOO_OLD

_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_OPCODES_WITH_NAMES = {5: "OpName", 6: "OpMemberName", 7: "OpString", 15: "OpEntryPoint"}


def _shader(name: str, owner: FlatTable, slot: int) -> Code:
    start, words = owner.vector(slot, 4)
    if not words or not owner.data.startswith(_SPIRV_MAGIC, start):
        raise FormatError(f"the code of {name} is not SPIR-V")
    return Code(name, start, 4 * words)


def take_apart(data: bytes) -> Layout:
    return gpu.shader_layout(data, *_kernels_and_sections(data), spirv_memory.shared_bytes)


def _kernels_and_sections(data: bytes) -> tuple[list[Code], dict[str, int]]:
    identifier, root, _ = gpu.unwrap(data)
    if identifier == b"VKE1":
        pipelines, modules = root.tables(0), root.tables(3)
        kernels = [
            _shader(pipeline.string(1), pick(modules, pipeline.u32(0), "shader"), 0)
            for pipeline in pipelines
        ]
        return kernels, {DEBUG_INFORMATION: gpu.debug_bytes(pipelines, 4, root.tables(4))}
    names = root.strings(0)
    # Under one identifier the code was in slot 1, from December 2022 in slot 2, and then in shader
    # modules, whose ordinals took slot 2.
    if data.startswith(_SPIRV_MAGIC, root.vector(1, 4)[0]):
        raise FormatError(f"it is from 2022 or before, and {TOO_OLD}")
    if data.startswith(_SPIRV_MAGIC, root.vector(2, 4)[0]):
        return [_shader(name, root, 2) for name in names], {}
    ordinals, modules = root.numbers(2), root.tables(3)
    kernels = [
        _shader(name, pick(modules, pick(ordinals, index, "entry point"), "shader"), 0)
        for index, name in enumerate(names)
    ]
    return kernels, {}


def anonymise(name: str, code: bytes) -> bytes:
    kept, position = [], spirv_memory.HEADER_BYTES
    while position < len(code):
        opcode = int.from_bytes(code[position : position + 2], "little")
        size = 4 * max(int.from_bytes(code[position + 2 : position + 4], "little"), 1)
        if opcode not in _OPCODES_WITH_NAMES:
            kept.append(code[position : position + size])
        position += size
    return b"".join(kept)


FORMAT = Format(gpu.marks(b"SPVE", b"VKE1"), gpu.recogniser("vulkan"), take_apart, anonymise)
