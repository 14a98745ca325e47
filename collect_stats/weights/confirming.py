"""Decides which tensor, if any, lies in a range whose byte sum is that of some."""

import itertools
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from collect_stats.read.binary.window import Source
from collect_stats.weights.byte_sums import BLOCK_BYTES, CHUNK_BYTES
from collect_stats.weights.forms import Form
from collect_stats.weights.layouts import Stored, likely_layouts, starts_like
from collect_stats.weights.pools import Gap, Pools

_MOST_LAYOUTS_PROVED = 8
_MOST_STARTS = 8


class Copy(NamedTuple):
    """Several `forms` are tensors that the content cannot tell apart."""

    block: int
    size: int
    in_order: bool
    forms: tuple[Form, ...]


def confirm(pools: Pools, gap: Gap, start: int, end: int, forms: Sequence[Form]) -> Copy | None:
    """A tensor's own zeros look like those around it, so it may reach past `start` and `end`."""
    earliest, first = pools.before_zeros(start, gap.start), pools.after_zeros(start, end)
    end, latest = pools.before_zeros(end, first), pools.after_zeros(end, gap.end)
    by_content: dict[tuple[int, int], list[Form]] = {}
    for form in forms:
        by_content.setdefault((form.size, form.checksum), []).append(form)

    for equal in by_content.values():
        form = equal[0]
        block = first - form.leading_zeros // BLOCK_BYTES
        if block >= earliest and _starts_with(pools.between(block, latest), form):
            return Copy(block, form.size, True, tuple(equal))

    starts = [first, earliest, *range(first - 1, max(earliest, first - _MOST_STARTS), -1)]
    for block in dict.fromkeys(starts):
        room = pools.between(block, latest)
        last = pools.between(end - 1, end)[:].rstrip(b"\0")
        least = (end - 1 - block) * BLOCK_BYTES + len(last)
        has_rivals = len(by_content) > 1
        sizes = {
            content: size
            for content, equal in by_content.items()
            if (size := _reordered_size(equal[0], room, least, has_rivals=has_rivals))
        }
        if sizes:
            found = tuple(form for content in sizes for form in by_content[content])
            return Copy(block, min(sizes.values()), False, found)
    return None


def _starts_with(data: Source, form: Form) -> bool:
    checksum = 0
    for start in range(0, form.size, CHUNK_BYTES):
        checksum = zlib.crc32(data[start : min(start + CHUNK_BYTES, form.size)], checksum)
    return len(data) >= form.size and checksum == form.checksum


def _reordered_size(form: Form, room: Source, least: int, *, has_rivals: bool) -> int | None:
    """`least` reaches to the last byte that is not zero."""
    if len(room) < form.size:
        return None
    step = form.element_bytes
    stored, least_elements = Stored(room, step), -(-least // step)
    layouts = likely_layouts(form, stored, least_elements)
    if has_rivals or not form.is_distinctive:
        tried = itertools.islice(layouts, _MOST_LAYOUTS_PROVED)
        return next(
            (step * each.elements for each in tried if stored.holds_whole(form, each)), None
        )
    if layout := next(layouts, None):
        return step * layout.elements
    # An order that is not known here, such as a GPU's swizzle.
    if starts_like(form, stored) and least_elements <= stored.count:
        return max(form.size, step * least_elements)
    return None
