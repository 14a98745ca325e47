"""VMVX executables: a whole nested module, whose exported functions are the kernels.

Nesting stops here: whatever the nested module holds is its read-only data.
"""

import re

from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.advice import Strippable
from collect_stats.read.binary import zip_directory
from collect_stats.read.binary.window import Source
from collect_stats.read.executables.layout import Code, Format, Layout, kernel_bytes
from collect_stats.read.vmfb.container import open_container

# The calling convention of a workgroup function tells it from a module that is held as data.
_KERNEL_SIGNATURE = re.compile(rb"0rrr[iI]{9,}_v\0")
_NOT_KERNELS = ("__init", "__deinit", "__set_constants")


def target(data: Source) -> str | None:
    bytecode = open_container(data).bytecode
    if bytecode is None or b"vmvx-bytecode-fb" in bytecode.data:
        return None
    return "vmvx" if _KERNEL_SIGNATURE.search(bytecode.data) else None


def take_apart(data: bytes) -> Layout:
    container = open_container(data)
    bytecode = container.bytecode
    if bytecode is None:
        raise FormatError("it holds no bytecode")
    origin = data.index(bytecode.data)
    kernels = [
        Code(function.name, origin + function.start, function.size)
        for function in bytecode.functions()
        if function.exported and function.name not in _NOT_KERNELS
    ]
    debug = bytecode.debug_database_bytes()
    embedded = sum(size for _, size in container.embedded)
    sections = {
        parts.SHARED_CODE: bytecode.bytecode_bytes() - kernel_bytes(kernels),
        parts.READ_ONLY_DATA: embedded + sum(member.size for member in container.external),
        parts.DEBUG_INFORMATION: debug,
    }
    if bytecode.has_old_layout:  # Those compilers did not apply their flags to nested modules.
        return Layout(kernels, sections)
    strippable = Strippable(
        source_map_bytes=debug, zip_wrapper_bytes=container.zip_wrapper_bytes(len(data))
    )
    return Layout(kernels, sections, strippable)


FORMAT = Format(((0, zip_directory.MAGIC), (8, b"IREE")), target, take_apart)
