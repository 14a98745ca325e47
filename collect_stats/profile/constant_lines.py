"""Gives the constants that the search by content left unnamed the line that made them."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from collect_stats.model import parts
from collect_stats.model.ir_facts import ConstantPool, Origin
from collect_stats.model.parts import Part
from collect_stats.model.profile import SourceLine
from collect_stats.model.report import Entry
from collect_stats.model.weights import UnnamedConstant, Weight, with_unnamed_constants

_SourceOf = Callable[[Origin], SourceLine | None]


def with_constant_lines(entry: Entry, pools: Sequence[ConstantPool], source_of: _SourceOf) -> Entry:
    if not entry.module or not entry.tree:
        return entry
    in_const = {part.name for part in entry.tree.of_kind("pool")}
    embedded = [pool for pool in pools if pool.name and f"{pool.name}.bin" not in in_const]
    found: list[UnnamedConstant] = []

    def filled(component: str, holder: Part) -> Part:
        named = [each for each in entry.weights or () if each.part == component]
        if holder.kind == "pool" and holder.offset is not None:
            own = [p for p in pools if (f"{p.name}.bin", p.bytes) == (holder.name, holder.bytes)]
            named = [each for each in named if 0 <= each.offset - holder.offset < holder.bytes]
        elif (component, holder.name) == (parts.VM, parts.EMBEDDED_DATA):
            # Named weights tell their pool only by a number, so with several nothing is sure.
            own = embedded if len(embedded) == 1 or not named else []
        else:
            return holder
        if sum(pool.bytes for pool in own) > holder.bytes:
            return holder
        left = [c for pool in own for c in _left(pool, named, component, holder, source_of)]
        found.extend(left)
        return with_unnamed_constants(holder, left)

    components = tuple(
        replace(each, children=tuple(filled(each.name, holder) for holder in each.children))
        for each in entry.tree.children
    )
    tree = replace(entry.tree, children=components)
    return replace(entry, module=replace(entry.module, tree=tree, unnamed_constants=tuple(found)))


def _left(
    pool: ConstantPool, named: Sequence[Weight], component: str, holder: Part, source_of: _SourceOf
) -> Iterator[UnnamedConstant]:
    """Those with a source, and of which no byte has a name."""
    name = named[0].pool if named else holder.name
    for constant in pool.constants:
        start = (holder.offset or 0) + constant.offset
        end = start + constant.bytes
        if any(each.offset < end and start < each.offset + each.bytes for each in named):
            continue
        if constant.bytes and constant.origin and (source := source_of(constant.origin)):
            *shape, element = constant.description.split("x")
            dimensions = tuple(map(int, shape))
            yield UnnamedConstant(
                constant.bytes, element, dimensions, component, name, start, source
            )
