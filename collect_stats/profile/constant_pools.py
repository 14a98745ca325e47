"""Which constant lies where in the pools, and where each came from.

The stream phase lists a pool's tensors by type, with one location for them all. The flow phase
still has a location for each. A tensor gets one only where the two phases leave no doubt.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.model.grouping import grouped
from collect_stats.model.ir_facts import ConstantPool, PooledConstant
from collect_stats.profile.origins import Origins
from collect_stats.read.compiler.ir_text import SYMBOL, Dump, Place, location_of, unquoted

_COMPOSITE = re.compile(r"(#[\w$.]+) = #util\.composite<(\d+)xi8, \[")
_MEMBER = re.compile(r" : (tensor|vector)<((?:\d+x)*)([a-z]+?(\d+)\w*)>,?$")
# A splat is filled in at run time, and is in no pool.
_STORED = re.compile(
    r' (?:util\.global|flow\.tensor\.constant) .*?(?:dense_resource<|dense<[\["]).*'
    r" : tensor<([^<>]*)>(?: loc\(.*)?$"
)
_RODATA = re.compile(rf" +vm\.rodata (?:\w+ )?{SYMBOL} .*?(#[\w$.]+)(?: loc\(.*)?$")


class StoredConstant(NamedTuple):
    description: str
    places: tuple[Place, ...]


def stored_constants(flow: Dump) -> list[StoredConstant]:
    return [
        StoredConstant(found[1], flow.places(location_of(line)))
        for line in flow.lines
        if (found := _STORED.search(line))
    ]


def read_pools(
    constants: Sequence[StoredConstant], stream: Dump, vm_lines: Iterable[str], origins: Origins
) -> Iterator[ConstantPool]:
    composites = dict(_composites(stream.lines))
    uses: dict[str, tuple[Place, ...]] = {}
    for line in stream.lines:
        if "util.buffer.constant" in line and (alias := re.search(r"= (#[\w$.]+)", line)):
            uses.setdefault(alias[1], stream.places(location_of(line)))
    layouts, names = Counter(composites.values()), _names(vm_lines)
    for key, pool in composites.items():
        if key in uses and layouts[pool] == 1:
            located = _located(pool, uses[key], constants, origins)
            yield ConstantPool(names.get(pool), pool.bytes, located)


def _composites(lines: Iterable[str]) -> Iterator[tuple[str, ConstantPool]]:
    """Those whose members add up to their size."""
    remaining = iter(lines)
    for line in remaining:
        if not (composite := _COMPOSITE.match(line)):
            continue
        members, offset, understood = [], 0, True
        for text in remaining:
            if text.startswith("]"):
                break
            if not (member := _MEMBER.search(text)):
                understood = False
                continue
            kind, shape, element, bits = member.groups()
            count = math.prod(map(int, shape.split("x")[:-1]))
            size = -(-count * int(bits) // 8)
            if kind == "tensor":  # A vector is padding.
                members.append(PooledConstant(offset, size, shape + element, None))
            offset += size
        if understood and offset == int(composite[2]):
            yield composite[1], ConstantPool(None, offset, tuple(members))


def _names(vm_lines: Iterable[str]) -> dict[ConstantPool, str]:
    """An alias may be another one in each dump, so pools are known by their layout."""
    lines = [line for line in vm_lines if "composite" in line or not line.startswith("     ")]
    composites = dict(_composites(lines))
    return {
        composites[found[2]]: unquoted(found[1])
        for found in map(_RODATA.match, lines)
        if found and found[2] in composites
    }


def _located(
    pool: ConstantPool,
    places: Sequence[Place],
    constants: Sequence[StoredConstant],
    origins: Origins,
) -> tuple[PooledConstant, ...]:
    """`places` follow the order of the members, but name each place only once."""
    order = {place: index for index, place in enumerate(places)}
    sharing = Counter(each.places[:1] for each in constants)
    candidates = grouped(
        (c.description, c) for c in constants if not c.places or c.places[0] in order
    )
    counts = Counter(member.description for member in pool.constants)
    assigned: dict[str, Iterator[StoredConstant]] = {}
    for description, count in counts.items():
        alike = candidates.get(description, [])
        if len(alike) >= count and len({each.places for each in alike}) == 1:
            assigned[description] = iter(alike)
        elif len(alike) == count and all(each.places for each in alike):
            in_order = sorted(alike, key=lambda each: order[each.places[0]])
            # A place that made several constants tells only where the first of them lies.
            if in_order == alike or all(sharing[each.places[:1]] == 1 for each in alike):
                assigned[description] = iter(in_order)
    return tuple(
        replace(member, origin=origins.of(next(assigned[member.description]).places))
        if member.description in assigned
        else member
        for member in pool.constants
    )
