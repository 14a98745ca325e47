"""What lies behind a module's change: its parts and kernels, its weights, its GPU resources."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from collect_stats.analyse.diff.kernel_matching import Paired
from collect_stats.analyse.sizes.breakdown import holds_kernels, sections
from collect_stats.model.diff import Delta, ResourceChange
from collect_stats.model.parts import Kernel, Part
from collect_stats.model.report import Entry
from collect_stats.model.weights import Weight, WeightChange

UNEXPLAINED = "[unexplained]"


def explain(base: Entry, new: Entry, kernels: Sequence[Paired]) -> tuple[Delta, ...]:
    """The components that changed. Their changes add up to that of `file_bytes`."""
    has_detail = bool(base.tree and new.tree)
    pairs = zip(base.components, new.components, strict=True)
    return _explained(pairs, kernels, has_detail=has_detail)


def explain_outside(base: Entry, new: Entry, kernels: Sequence[Paired]) -> tuple[Delta, ...]:
    """The changes of parameters and library. With the components, they make `shipped_bytes`."""
    if not (base.knows_what_ships and new.knows_what_ships):
        return ()
    before, after = ({part.name: part for part in side.outside} for side in (base, new))
    nothing = {name: Part(name, 0, (), "outside") for name in {**before, **after}}
    pairs = ((before.get(name, none), after.get(name, none)) for name, none in nothing.items())
    return _explained(pairs, kernels, has_detail=True)


def _explained(
    pairs: Iterable[tuple[Part, Part]], kernels: Sequence[Paired], *, has_detail: bool
) -> tuple[Delta, ...]:
    rows = []
    for base, new in pairs:
        if not (base.lower_bound or new.lower_bound):
            inside = [*_sections(base, new, kernels), *_keys(base, new)] if has_detail else []
            rows.append(_delta(new.name, base.bytes, new.bytes, inside))
    return _largest_first(rows)


def _sections(base: Part, new: Part, kernels: Sequence[Paired]) -> list[Delta]:
    before, after = ({each.name: each for each in sections(side)} for side in (base, new))
    rows = []
    for name, section in {**before, **after}.items():
        old, now = (side.get(name, Part(name, 0)) for side in (before, after))
        inside = _kernels(kernels, old, now) if holds_kernels(section) else []
        rows.append(_delta(name, old.bytes, now.bytes, inside))
    return rows


def _kernels(kernels: Sequence[Paired], base_section: Part, new_section: Part) -> list[Delta]:
    """The changes of a section's kernels. One that moved into a library changes its section."""
    base_targets, new_targets = (
        {kernel.target for kernel in section.children} for section in (base_section, new_section)
    )

    def size_in(targets: set[str | None], kernel: Kernel | None) -> int | None:
        return kernel.owned_bytes if kernel and kernel.target in targets else None

    rows = []
    for position, (base, new, _) in enumerate(kernels):
        before, after = size_in(base_targets, base), size_in(new_targets, new)
        if before != after and (kernel := new or base):
            change = (after or 0) - (before or 0)
            rows.append(Delta(kernel.name, before, after, change, (), position))
    return rows


def _keys(base: Part, new: Part) -> list[Delta]:
    before, after = Counter[str](), Counter[str]()
    for sizes, side in ((before, base), (after, new)):
        for each in (child for child in side.children if child.kind == "parameter"):
            sizes[each.name] += each.bytes
    return [
        Delta(key, before.get(key), after.get(key), after[key] - before[key])
        for key in {**before, **after}
    ]


def _delta(name: str, before: int, after: int, children: list[Delta]) -> Delta:
    rest = after - before - sum(child.change_bytes for child in children)
    if children and rest:
        children.append(Delta(UNEXPLAINED, None, None, rest))
    return Delta(name, before, after, after - before, _largest_first(children))


def _largest_first(rows: Iterable[Delta]) -> tuple[Delta, ...]:
    changed = [row for row in rows if row.change_bytes or row.children]
    return tuple(sorted(changed, key=lambda row: -abs(row.change_bytes)))


def weight_changes(
    base: Sequence[Weight] | None, new: Sequence[Weight] | None
) -> tuple[WeightChange, ...] | None:
    """The weights that changed in size, largest first. None unless both sides name theirs."""
    if not base or not new:
        return None
    copies: dict[str, tuple[list[Weight], list[Weight]]] = {}
    for side, weights in enumerate((base, new)):
        for each in weights:
            # An exporter numbers nameless tensors afresh each time, so those go by their node.
            key = f"{each.node} {re.sub('[0-9]+', '', each.name)}" if each.node else each.name
            copies.setdefault(key, ([], []))[side].append(each)
    changes = []
    for old, now in copies.values():
        sizes = [sum(each.bytes for each in side) if side else None for side in (old, now)]
        if sizes[0] != sizes[1]:
            was, is_now = (_described(side) if side else None for side in (old, now))
            weight = (now or old)[0]
            changes.append(WeightChange(weight.name, sizes[0], sizes[1], was, is_now, weight.node))
    return tuple(sorted(changes, key=lambda change: -abs(change.change_bytes)))


def _described(copies: Sequence[Weight]) -> str:
    text = copies[0].description
    if len(copies) > 1:
        return f"{text}, {len(copies)} copies"
    return f"{text}, padded" if copies[0].padding_bytes else text


def resource_changes(pairs: Sequence[Paired]) -> tuple[ResourceChange, ...]:
    """The kernels whose GPU resources changed, or that are new and spill. New spills come first."""
    changes = []
    for position, (base, new, _) in enumerate(pairs):
        if new is None or (after := new.resources) is None:
            continue
        if base is None:
            if after.spills:
                changes.append(ResourceChange(position, None, after, began_to_spill=True))
        elif (before := base.resources) and before != after:
            began = before.spills == 0 and bool(after.spills)
            changes.append(ResourceChange(position, before, after, began))
    changes.sort(key=lambda each: (not each.began_to_spill, -(each.new.spills or 0)))
    return tuple(changes)
