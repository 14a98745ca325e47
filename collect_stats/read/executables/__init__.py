"""Executables, recognised by content. A new format is one file and one entry in `FORMATS`."""

from collect_stats.errors import FormatError
from collect_stats.read.binary.window import Source
from collect_stats.read.executables import (
    cpu_elf,
    cuda,
    gpu,
    metal,
    rocm,
    system_libraries,
    vmvx,
    vulkan,
    wasm,
)
from collect_stats.read.executables.layout import HEAD_BYTES, Format

FORMATS = {
    "CPU ELF": cpu_elf.FORMAT,
    "Vulkan": vulkan.FORMAT,
    "CUDA": cuda.FORMAT,
    "ROCm": rocm.FORMAT,
    "Metal": metal.FORMAT,
    "VMVX": vmvx.FORMAT,
    "WebAssembly": wasm.FORMAT,
    # Known from IREE's schemas alone, since no release can write one. It is sized whole.
    "WebGPU": Format(gpu.marks(b"WGSL", b"WGS1"), gpu.recogniser("webgpu")),
    "Windows DLL": system_libraries.DLL,
    "macOS dylib": system_libraries.DYLIB,
}

_BY_MARK: dict[tuple[int, bytes], list[tuple[str, Format]]] = {}
for _name, _format in FORMATS.items():
    for _mark in _format.marks:
        _BY_MARK.setdefault(_mark, []).append((_name, _format))
_PLACES = sorted({(offset, len(magic)) for offset, magic in _BY_MARK})


def recognise(data: Source) -> tuple[str, str] | None:
    """An executable's format and target, or None for data, of which it reads little."""
    head = data[:HEAD_BYTES]
    for offset, size in _PLACES:
        for name, candidate in _BY_MARK.get((offset, head[offset : offset + size]), ()):
            try:
                if target := candidate.target(data):
                    return name, target
            except FormatError:
                continue  # A constant may start with any magic number.
    return None
