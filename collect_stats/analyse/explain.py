"""Explains a change of size by component, section and kernel, in rows that add up to it."""

from collections.abc import Iterable, Sequence

from collect_stats.analyse.breakdown import holds_kernels, sections
from collect_stats.analyse.kernel_matching import Paired
from collect_stats.model.diff import Delta
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry

UNEXPLAINED = "[unexplained]"


def explain(base: Entry, new: Entry, kernels: Sequence[Paired]) -> tuple[Delta, ...]:
    """The components that changed. Their changes add up to that of `file_bytes`."""
    rows = []
    for before, after in zip(base.components, new.components, strict=True):
        inside = _sections(before, after, kernels) if base.tree and new.tree else []
        rows.append(_delta(after.name, before.bytes, after.bytes, inside))
    return _largest_first(rows)


def _sections(base: Part, new: Part, kernels: Sequence[Paired]) -> list[Delta]:
    before, after = ({each.name: each for each in sections(side)} for side in (base, new))
    return [
        _delta(
            name,
            before[name].bytes if name in before else 0,
            after[name].bytes if name in after else 0,
            _kernels(kernels) if holds_kernels(section) else [],
        )
        for name, section in {**before, **after}.items()
    ]


def _kernels(kernels: Sequence[Paired]) -> list[Delta]:
    rows = []
    for position, (base, new, _) in enumerate(kernels):
        before, after = base.owned_bytes if base else None, new.owned_bytes if new else None
        if before != after and (kernel := new or base):
            change = (after or 0) - (before or 0)
            rows.append(Delta(kernel.name, before, after, change, (), position))
    return rows


def _delta(name: str, before: int, after: int, children: list[Delta]) -> Delta:
    rest = after - before - sum(child.change_bytes for child in children)
    if children and rest:
        children.append(Delta(UNEXPLAINED, None, None, rest))
    return Delta(name, before, after, after - before, _largest_first(children))


def _largest_first(rows: Iterable[Delta]) -> tuple[Delta, ...]:
    changed = [row for row in rows if row.change_bytes or row.children]
    return tuple(sorted(changed, key=lambda row: -abs(row.change_bytes)))
