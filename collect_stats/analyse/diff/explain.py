"""Explains a change of size by component, section, kernel and key, in rows that add up to it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from collect_stats.analyse.diff.kernel_matching import Paired
from collect_stats.analyse.sizes.breakdown import holds_kernels, sections
from collect_stats.model.diff import Delta
from collect_stats.model.parts import Kernel, Part
from collect_stats.model.report import Entry

UNEXPLAINED = "[unexplained]"


def explain(base: Entry, new: Entry, kernels: Sequence[Paired]) -> tuple[Delta, ...]:
    """The components that changed. Their changes add up to that of `file_bytes`."""
    has_detail = bool(base.tree and new.tree)
    pairs = zip(base.components, new.components, strict=True)
    return _explained(pairs, kernels, has_detail=has_detail)


def explain_outside(base: Entry, new: Entry, kernels: Sequence[Paired]) -> tuple[Delta, ...]:
    """The parameters and the library. With the components, they add up to `shipped_bytes`."""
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
    """A kernel that moved into a library leaves one section and joins another."""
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
