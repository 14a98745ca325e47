"""Builds profiles with chosen times, whose parts add up."""

from msgspec.structs import replace

from collect_stats.model.profile import KernelTime, Profile, SourceLine, Span, Stretch
from collect_stats.model.report import Measurement
from tests.support.builders import entry

MATMUL, SOFTMAX = "main_dispatch_0_matmul_64x128x64_f32", "main_dispatch_1_softmax_64x128xf32"


def timed(name, cpu_ms, line=9, **more):
    source = SourceLine("models/net.mlir", line, "linalg.matmul")
    return KernelTime(name, cpu_ms, source, "x86_64", 2000, 1, **more)


def profiled(name, kernels, /, front_ms=500, **more):
    """An entry whose compile spends `front_ms` in one phase, and its kernels' time in another."""
    kernels = tuple(sorted(kernels, key=lambda kernel: -kernel.cpu_ms))
    in_kernels, spans = 0, [Span("input", "phase", 0, front_ms)]
    for kernel in kernels:
        spans.append(Span(kernel.name, "kernel", front_ms + in_kernels, kernel.cpu_ms))
        in_kernels += kernel.cpu_ms
    profile = Profile(
        front_ms + in_kernels,
        (Stretch("input", front_ms), Stretch("executable-targets", in_kernels)),
        kernels,
        (Stretch("the whole program", front_ms),),
        spans=(*spans, Span("executable-targets", "phase", front_ms, in_kernels)),
    )
    built = entry(name, sorted((kernel.name, kernel.bytes) for kernel in kernels))
    return replace(built, profile=replace(profile, **more), measurement=Measurement())
