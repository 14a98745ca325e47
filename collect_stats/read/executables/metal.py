"""Metal executables: one shader source for each kernel."""

import math
import re

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION
from collect_stats.read.executables import gpu
from collect_stats.read.executables.layout import Code, Format, Layout, pick

_VARIABLE = re.compile(rb"\n +threadgroup ([^;\n(&*=]{1,200});")
_STRUCT = re.compile(rb"\nstruct (\w{1,64})\n\{\n([^{}]{1,1000})\};")
_DECLARATION = re.compile(rb"(?:spvUnsafeArray<)*(\w+)((?:, \d{1,10}>)*) \w+((?:\[\d{1,10}\])*)")
_SCALAR_BYTES = {
    **dict.fromkeys((b"bool", b"char", b"uchar"), 1),
    **dict.fromkeys((b"short", b"ushort", b"half", b"bfloat"), 2),
    **dict.fromkeys((b"int", b"uint", b"float"), 4),
    **dict.fromkeys((b"long", b"ulong"), 8),
}
# A vector of three takes the room of four.
_LANES = {b"": 1, b"2": 2, b"3": 4, b"4": 4}
_TYPE_BYTES = {
    scalar + suffix: size * lanes
    for scalar, size in _SCALAR_BYTES.items()
    for suffix, lanes in _LANES.items()
}


def shared_bytes(data: bytes, start: int, size: int) -> int | None:
    """The shared memory that SPIRV-Cross's source declares. None if none, or of an unknown type."""
    variables = _VARIABLE.findall(data, start, start + size)
    if not variables:
        return None
    sizes = dict(_TYPE_BYTES)
    for name, body in _STRUCT.findall(data, start, start + size):
        if (own := _total(body.split(b";")[:-1], sizes)) is not None:
            sizes[name] = min(own, limits.SHARED_MEMORY_BYTES + 1)
    total = _total(variables, sizes)
    limits.check(total or 0, limits.SHARED_MEMORY_BYTES, "bytes of shared memory")
    return total


def _total(declarations: list[bytes], sizes: dict[bytes, int]) -> int | None:
    total = 0
    for text in declarations:
        match = _DECLARATION.fullmatch(text.strip())
        if not match or match[1] not in sizes:
            return None
        total += sizes[match[1]] * math.prod(map(int, re.findall(rb"\d+", match[2] + match[3])))
    return total


def take_apart(data: bytes) -> Layout:
    identifier, root = gpu.unwrap(data)
    if identifier == b"MTLE":
        # Compiled libraries are in slot 2 where the compiler ran on a Mac, else sources in 3.
        spans = root.string_spans(3) or root.string_spans(2)
        names = root.strings(0)
        kernels = [Code(name, *pick(spans, i, "source")) for i, name in enumerate(names)]
        return gpu.shader_layout(data, kernels, {}, shared_bytes)
    pipelines, libraries = root.tables(0), root.tables(1)
    kernels = []
    for pipeline in pipelines:
        name, library = pipeline.string(1), pick(libraries, pipeline.u32(0), "library")
        source = library.table(0)
        start, size = library.vector(1) if library.has(1) or not source else source.vector(1)
        if not size:
            raise FormatError(f"it has no code for {name}")
        kernels.append(Code(name, start, size))
    sections = {DEBUG_INFORMATION: gpu.debug_bytes(pipelines, 7, root.tables(2))}
    return gpu.shader_layout(data, kernels, sections, shared_bytes)


def anonymise(name: str, code: bytes) -> bytes:
    return code.replace(name.encode(), b"")


FORMAT = Format(gpu.marks(b"MTLE", b"MTL1"), gpu.recogniser("metal"), take_apart, anonymise)
