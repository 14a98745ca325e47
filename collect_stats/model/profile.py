"""Where the time of one watched compile went."""

import msgspec

from collect_stats.model.parts import Count


class SourceLine(msgspec.Struct, frozen=True, gc=False):
    """Where an operation stands in the model. `node` is its node, for an ONNX model."""

    path: str | None
    line: Count | None
    operation: str | None
    node: str | None = None


class Stretch(msgspec.Struct, frozen=True, gc=False):
    """A phase, a pass, or a share of the work that is no kernel's."""

    name: str
    cpu_ms: Count
    estimated: bool = False
    # Its time in each repeat, in the order of the profile's samples. Empty without repeats.
    cpu_ms_samples: tuple[Count, ...] = ()


class KernelTime(msgspec.Struct, frozen=True, gc=False):
    """A kernel's time over all the phases. `name` is the one that it has in the module."""

    name: str
    cpu_ms: Count
    source: SourceLine | None = None
    target: str | None = None
    bytes: Count | None = None
    dispatches: Count | None = None  # How many use it.
    estimated: bool = False
    reproducer: str | None = None  # The command that compiles it alone, if one was asked for.
    executable: str | None = None  # The `hal.executable` that holds it.
    cpu_ms_samples: tuple[Count, ...] = ()  # As a stretch's.


class Span(msgspec.Struct, frozen=True, gc=False):
    """A phase or a kernel's turn, on the compiler's CPU clock. Spans nest or follow each other."""

    name: str
    kind: str
    start_ms: Count
    cpu_ms: Count


class Profile(msgspec.Struct, frozen=True, gc=False):
    """A compile's `cpu_ms`, to which `phases` add up, as do `kernels` with `outside_kernels`.

    A split that could not be made is null, and `notes` say why.
    """

    cpu_ms: Count
    phases: tuple[Stretch, ...] | None = None
    kernels: tuple[KernelTime, ...] | None = None  # Slowest first.
    outside_kernels: tuple[Stretch, ...] = ()
    passes: tuple[Stretch, ...] | None = None  # Self times, from a separate run.
    spans: tuple[Span, ...] = ()
    cpu_ms_samples: tuple[Count, ...] = ()  # One for each repeat.
    peak_rss_bytes: Count | None = None
    notes: tuple[str, ...] = ()
