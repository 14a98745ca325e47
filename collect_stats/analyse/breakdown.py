"""Groups a report's bytes by component, target, section or kernel, or lays out its trees."""

from collections import Counter
from collections.abc import Iterator, Sequence

from collect_stats.errors import UsageError
from collect_stats.model import parts
from collect_stats.model.breakdown import Breakdown, Row
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry

OUTSIDE_KERNELS = "[dispatch bytes outside kernels]"
NOT_TAKEN_APART = "[not taken apart]"
_TARGET_DEPTH, _KERNEL_DEPTH = 2, 5


def components(entry: Entry) -> dict[str, int]:
    sizes = entry.module_component_sizes
    named = {
        parts.VM: sizes.vm_component_bytes,
        parts.CONST: sizes.const_component_bytes,
        parts.DISPATCH: sizes.total_dispatch_component_bytes,
    }
    return {**named, parts.OVERHEAD: sizes.file_bytes - sum(named.values())}


def sections(tree: Part, component: str) -> dict[str, int]:
    """A component's bytes by kind of section, over all its executables. Const goes by pool."""
    node = tree.child(component)
    owners = [node] if node else []
    if node and component == parts.DISPATCH:
        owners = [executable for target in node.children for executable in target.children]
    totals: dict[str, int] = {}
    for owner in owners:
        for section in owner.children or [Part(NOT_TAKEN_APART, owner.bytes)]:
            totals[section.name] = totals.get(section.name, 0) + section.bytes
    return totals


def section_rows(entry: Entry) -> list[Row]:
    """The module's sections, or its components where the report has no tree."""
    rows = []
    for component, size in components(entry).items():
        if entry.tree and component in (parts.VM, parts.DISPATCH):
            found = sections(entry.tree, component)
            rows += [Row(f"{component}: {name}", size) for name, size in found.items() if size]
        else:
            rows.append(Row(component, size))
    return rows


def kernel_rows(entry: Entry) -> list[Row]:
    return [
        Row(kernel.name, kernel.owned_bytes, entry.name, kernel.target, kernel.exact)
        for kernel in entry.kernels or ()
    ]


def largest(rows: Sequence[Row], top: int | None) -> list[Row]:
    """Largest first; past `top`, one row for the rest."""
    ordered = sorted(rows, key=lambda row: -row.bytes)
    if not top or len(ordered) <= top:
        return ordered
    rest = ordered[top:]
    size, exact = sum(row.bytes for row in rest), all(row.exact for row in rest)
    return [*ordered[:top], Row(f"[{len(rest):,} more]", size, exact=exact)]


def break_down(entries: Sequence[Entry], by: str, top: int | None) -> Breakdown:
    """`by` is one of the groupings, `module` or `tree`."""
    for entry in entries:
        if (by == "target" and not entry.module) or (
            by in ("kernel", "section", "tree") and not entry.tree
        ):
            raise UsageError(f"the report holds no detail on {entry.name}; try --by component")
    sizes = [entry.module_component_sizes for entry in entries]
    if by == "tree":
        rows = [row for entry in entries for row in _tree_rows(entry, top)]
    elif by == "module":
        named = zip(entries, sizes, strict=True)
        rows = largest([Row(e.name, size.file_bytes, e.name) for e, size in named], top)
    elif by == "kernel":
        rows = largest([row for entry in entries for row in kernel_rows(entry)], top)
        dispatch = sum(size.total_dispatch_component_bytes for size in sizes)
        if outside := dispatch - sum(row.bytes for row in rows):
            rows.append(Row(OUTSIDE_KERNELS, outside))
    else:
        totals: Counter[str] = Counter()
        for entry in entries:
            totals.update(_grouped(entry, by))
        rows = largest([Row(name, size) for name, size in totals.items()], top)
    return Breakdown(by, sum(row.bytes for row in rows if row.leaf), tuple(rows))


def _grouped(entry: Entry, by: str) -> dict[str, int]:
    if by == "component":
        return components(entry)
    if by == "section":
        return {row.name: row.bytes for row in section_rows(entry)}
    return entry.targets


def _tree_rows(entry: Entry, top: int | None) -> Iterator[Row]:
    inexact = {(kernel.target, kernel.name) for kernel in entry.kernels or () if not kernel.exact}

    def walk(part: Part, path: tuple[str, ...]) -> Iterator[Row]:
        depth = len(path) - 1
        in_target = depth >= _TARGET_DEPTH and path[1] == parts.DISPATCH
        target = path[_TARGET_DEPTH] if in_target else None
        bounded = [part] if depth == _KERNEL_DEPTH else part.children
        exact = not any((target, each.name) in inexact for each in bounded)
        yield Row(part.name, part.bytes, entry.name, target, exact, depth, not part.children)
        children = list(part.children)
        if depth:  # The four components always stand in one order.
            children.sort(key=lambda child: (child.name == parts.REST, -child.bytes))
        cut = top if top and depth and len(children) > top else len(children)
        for child in children[:cut]:
            yield from walk(child, (*path, child.name))
        if rest := children[cut:]:
            size = sum(child.bytes for child in rest)
            yield Row(f"[{len(rest):,} more]", size, entry.name, target, exact, depth + 1)

    if entry.tree:
        yield from walk(entry.tree, (entry.name,))
