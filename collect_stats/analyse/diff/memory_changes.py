"""Which of the buffers that are live at the peak of memory grew or shrank."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

from collect_stats.analyse.kernel_names import parse_kernel_name
from collect_stats.model.grouping import grouped
from collect_stats.model.memory import BufferChange, LiveBuffer
from collect_stats.model.report import Entry

_Pair = tuple[LiveBuffer | None, LiveBuffer | None]


def _place(buffer: LiveBuffer) -> Hashable:
    """Its node or line. The path is left out, as the sides are often two files."""
    source = buffer.source
    return source and (source.node or (source.line, source.operation))


def _operation(buffer: LiveBuffer) -> Hashable:
    return buffer.source and buffer.source.operation


def _work(buffer: LiveBuffer) -> Hashable:
    return buffer.kernel and parse_kernel_name(buffer.kernel)[2]


def _ordinal(buffer: LiveBuffer) -> Hashable:
    return buffer.kernel and parse_kernel_name(buffer.kernel)[:2]


# What two buffers must share to be one, from strict to loose. An edit moves the lines after it.
_TIERS: tuple[Callable[[LiveBuffer], Hashable], ...] = (
    lambda each: (_place(each), each.bytes),
    lambda each: (_operation(each), _work(each), each.bytes),
    lambda each: (each.source and each.source.node) or (_operation(each), _ordinal(each)),
    _place,
)


def buffer_changes(base: Entry, new: Entry) -> tuple[BufferChange, ...] | None:
    """They add up to the change of the device's peak. What grew most comes first."""
    before, after = (entry.memory.live_buffers if entry.memory else None for entry in (base, new))
    if before is None or after is None:
        return None
    changes = []
    for old, now in _paired(before, after):
        change, named = (now.bytes if now else 0) - (old.bytes if old else 0), now or old
        if change and named:
            sizes = old.bytes if old else None, now.bytes if now else None
            changes.append(BufferChange(named.kind, *sizes, change, named.kernel, named.source))
    return tuple(sorted(changes, key=lambda each: -each.change_bytes))


def _paired(base: Sequence[LiveBuffer], new: Sequence[LiveBuffer]) -> Iterator[_Pair]:
    for key_of in _TIERS:
        waiting, unpaired = grouped(((e.kind, key_of(e)), e) for e in base), []
        for each in new:
            if alike := waiting.get((each.kind, key_of(each))):
                yield alike.pop(0), each
            else:
                unpaired.append(each)
        base, new = list(itertools.chain(*waiting.values())), unpaired
    yield from ((each, None) for each in base)
    yield from ((None, each) for each in new)


def memory_notes(pairs: Sequence[tuple[Entry, Entry]]) -> Iterator[str]:
    """Says where the sides' memory is of different calls, and which parameters became repeated."""
    for base, new in pairs:
        before, after = base.memory, new.memory
        if not (before and after and before.has_peak and after.has_peak):
            continue
        if before.inputs != after.inputs and (before.inputs_fit and after.inputs_fit):
            old, now = (", ".join(each.inputs) for each in (before, after))
            yield f"The RAM of {new.name} is for other inputs: {old} in base, and {now} in new."
        known = {each.key for each in before.repeated_parameters}
        if keys := [each.key for each in after.repeated_parameters if each.key not in known]:
            more = f" and {len(keys) - 1:,} more" if len(keys) > 1 else ""
            yield f"{new.name} now holds the parameter {keys[0]}{more} in several layouts."
