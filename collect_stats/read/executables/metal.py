"""Metal executables: one shader source for each kernel."""

from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION
from collect_stats.read.executables import gpu, metal_memory
from collect_stats.read.executables.layout import Code, Format, Layout, pick


def take_apart(data: bytes) -> Layout:
    return gpu.shader_layout(data, *_kernels_and_sections(data), metal_memory.shared_bytes)


def _kernels_and_sections(data: bytes) -> tuple[list[Code], dict[str, int]]:
    identifier, root, _ = gpu.unwrap(data)
    if identifier == b"MTLE":
        # Compiled libraries are in slot 2 where the compiler ran on a Mac, else sources in 3.
        spans = root.string_spans(3) or root.string_spans(2)
        names = root.strings(0)
        return [Code(name, *pick(spans, i, "source")) for i, name in enumerate(names)], {}
    pipelines, libraries = root.tables(0), root.tables(1)
    kernels = []
    for pipeline in pipelines:
        name, library = pipeline.string(1), pick(libraries, pipeline.u32(0), "library")
        source = library.table(0)
        start, size = library.vector(1) if library.has(1) or not source else source.vector(1)
        if not size:
            raise FormatError(f"it has no code for {name}")
        kernels.append(Code(name, start, size))
    return kernels, {DEBUG_INFORMATION: gpu.debug_bytes(pipelines, 7, root.tables(2))}


def anonymise(name: str, code: bytes) -> bytes:
    return code.replace(name.encode(), b"")


FORMAT = Format(gpu.marks(b"MTLE", b"MTL1"), gpu.recogniser("metal"), take_apart, anonymise)
