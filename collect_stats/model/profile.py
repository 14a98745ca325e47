"""Where the time of one watched compile went."""

from collections.abc import Sequence

import msgspec

from collect_stats.model.parts import Count


class SourceLine(msgspec.Struct, frozen=True, gc=False):
    """Where an operation stands in the model. `node` is its node or its location's name."""

    path: str | None
    line: Count | None
    operation: str | None
    node: str | None = None
    layer: str | None = None  # As the model's author knows it: `layer3.0.conv1`.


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
    layers: tuple[str | None, ...] = ()  # One for each dispatch. Empty if none is known.


class Layer(msgspec.Struct, frozen=True, gc=False):
    """What a layer's kernels cost. Its `children` add up to it.

    A kernel that several layers use is split evenly among its dispatches, which is `estimated`.
    """

    name: str
    cpu_ms: Count
    bytes: Count | None
    run_us: Count | None
    estimated: bool = False
    children: "tuple[Layer, ...]" = ()  # Slowest to compile first.


def sum_of_layers(name: str, parts: Sequence[Layer], children: tuple[Layer, ...] = ()) -> Layer:
    sizes, run_times = [each.bytes for each in parts], [each.run_us for each in parts]
    return Layer(
        name,
        sum(each.cpu_ms for each in parts),
        None if None in sizes else sum(filter(None, sizes)),
        None if None in run_times else sum(filter(None, run_times)),
        any(each.estimated for each in parts),
        children,
    )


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
    layers: tuple[Layer, ...] | None = None  # They add up to `kernels`. Null if none is known.
