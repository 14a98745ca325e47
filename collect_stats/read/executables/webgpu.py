"""WebGPU executables, known from IREE's schemas alone: no release can write one. Sized whole."""

from collect_stats.read.executables import gpu
from collect_stats.read.executables.layout import Format

FORMAT = Format(gpu.marks(b"WGSL", b"WGS1"), gpu.recogniser("webgpu"))
