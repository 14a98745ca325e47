"""CUDA executables: PTX text with an entry block for each kernel."""

import re

from collect_stats.errors import FormatError
from collect_stats.model.parts import DEBUG_INFORMATION, SHARED_CODE, Resources
from collect_stats.read.binary.window import decode_name
from collect_stats.read.executables import gpu
from collect_stats.read.executables.layout import Code, Format, Layout, kernel_bytes, pick

_ENTRY = re.compile(rb"\.visible \.entry ([\w$%]+)\(")
_PROCESSOR = re.compile(rb"\n\.target (sm_\w{1,16})")
# IREE asks for shared memory at launch. PTX that was written by hand may declare its own.
_FIXED_SHARED_MEMORY = re.compile(rb"\.shared \.[^;\n]{0,200}[^\[]\];")


def entry_blocks(data: bytes, start: int, size: int) -> dict[str, Code]:
    """Each block from `.visible .entry NAME(` through its matching brace."""
    blocks, position, end = {}, start, start + size
    while entry := _ENTRY.search(data, position, end):
        name, position, depth = decode_name(entry[1]), entry.end(), 0
        while True:
            close = data.find(b"}", position, end)
            if close < 0:
                raise FormatError(f"the PTX of {name} has no closing brace")
            depth += data.count(b"{", position, close) - 1
            position = close + 1
            if depth <= 0:
                break
        blocks[name] = Code(name, entry.start(), position - entry.start())
    return blocks


def take_apart(data: bytes) -> Layout:
    identifier, root = gpu.unwrap(data)
    if identifier == b"CUDA":
        images, debug = [root.vector(3)], 0
        wanted = [(name, 0) for name in root.strings(0)]
        at_launch = list(root.numbers(2))
    else:
        exports = root.tables(0)
        images = [module.vector(0) for module in root.tables(1)]
        debug = gpu.debug_bytes(exports, 6, root.tables(2))
        wanted = [(export.string(1), export.u32(0)) for export in exports]
        at_launch = [export.u32(3) for export in exports]
    blocks = {image: entry_blocks(data, *image) for image in gpu.distinct_spans(data, images)}
    kernels = []
    for name, ordinal in wanted:
        block = blocks[pick(images, ordinal, "module")].get(name)
        if block is None:
            raise FormatError(f"it has no PTX entry for {name}")
        kernels.append(block)
    shared = sum(size for _, size in blocks) - kernel_bytes(kernels)
    processor = _PROCESSOR.search(data)
    variant = processor[1].decode() if processor else None
    # PTX has as many registers as it likes: the driver allots the real ones, and spills.
    resources = {}
    if len(at_launch) == len(kernels) and not _FIXED_SHARED_MEMORY.search(data):
        for kernel, size in zip(kernels, at_launch, strict=True):
            resources[kernel.start] = Resources(shared_bytes=size)
    sections = {SHARED_CODE: shared, DEBUG_INFORMATION: debug}
    return Layout(kernels, sections, variant=variant, resources=resources)


def anonymise(name: str, code: bytes) -> bytes:
    # Labels and stack frames are numbered by the function's position in the module.
    return re.sub(rb"(\$L__BB|__local_depot)\d+", rb"\1", code.replace(name.encode(), b""))


FORMAT = Format(gpu.marks(b"CUDA", b"CDA1"), gpu.recogniser("cuda"), take_apart, anonymise)
