"""Groups a report's bytes by component, target, section or kernel, or lays out its trees."""

from collections.abc import Iterator, Sequence

from collect_stats.errors import UsageError
from collect_stats.model import parts
from collect_stats.model.breakdown import Breakdown, Row
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry

OUTSIDE_KERNELS = "[dispatch bytes outside kernels]"
NOT_TAKEN_APART = "[not taken apart]"


def sections(component: Part) -> list[Part]:
    """Its sections, those of one name merged over all its executables. Pools are no sections."""
    if not component.children and component.name == parts.VM:
        return [Part(NOT_TAKEN_APART, component.bytes, (), "rest")]
    found: list[Part] = []
    for owner in list(component.of_kind("executable")) or [component]:
        if owner.kind == "executable" and not owner.children:
            found.append(Part(NOT_TAKEN_APART, owner.bytes, (), "rest"))
        found += [child for child in owner.children if child.kind in ("section", "rest")]
    by_name: dict[str, list[Part]] = {}
    for section in found:
        by_name.setdefault(section.name, []).append(section)
    return [
        Part(
            name,
            sum(section.bytes for section in same),
            tuple(child for section in same for child in section.children),
            same[0].kind,
        )
        for name, same in by_name.items()
    ]


def holds_kernels(section: Part) -> bool:
    return any(child.kind == "kernel" for child in section.children)


def section_rows(entry: Entry, component: Part, *, open_kernels: bool = False) -> list[Row]:
    """The component whole where it has no sections. With `open_kernels`, a row for each kernel."""
    found = sections(component) if entry.tree else []
    if not found:
        return [Row(component.name, component.bytes, exact=component.exact)]
    rows = []
    for section in found:
        if open_kernels and holds_kernels(section):
            rows += kernel_rows(entry)
        elif section.bytes:
            rows.append(Row(f"{component.name}: {section.name}", section.bytes))
    return rows


def kernel_rows(entry: Entry) -> list[Row]:
    return [
        Row(
            kernel.name,
            kernel.owned_bytes,
            entry.name,
            kernel.target,
            kernel.exact,
            variant=kernel.variant,
        )
        for kernel in parts.with_repeats_numbered(entry.kernels or ())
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
        rows = [row for e in entries if e.tree for row in _tree_rows(e.name, e.tree, top)]
    elif by == "module":
        named = zip(entries, sizes, strict=True)
        rows = largest([Row(e.name, size.file_bytes, e.name) for e, size in named], top)
    elif by == "kernel":
        rows = largest([row for entry in entries for row in kernel_rows(entry)], top)
        dispatch = sum(size.total_dispatch_component_bytes for size in sizes)
        if outside := dispatch - sum(row.bytes for row in rows):
            rows.append(Row(OUTSIDE_KERNELS, outside))
    else:
        merged: dict[str, Row] = {}
        for row in (row for entry in entries for row in _grouped(entry, by)):
            known = merged.get(row.name, Row(row.name, 0))
            exact = known.exact and row.exact
            merged[row.name] = Row(row.name, known.bytes + row.bytes, exact=exact)
        rows = largest(list(merged.values()), top)
    return Breakdown(by, sum(row.bytes for row in rows if row.leaf), tuple(rows))


def _grouped(entry: Entry, by: str) -> list[Row]:
    if by == "component":
        return [Row(each.name, each.bytes, exact=each.exact) for each in entry.components]
    if by == "section":
        return [row for each in entry.components for row in section_rows(entry, each)]
    return [Row(target, size) for target, size in entry.targets.items()]


def _tree_rows(module: str, part: Part, top: int | None, depth: int = 0) -> Iterator[Row]:
    name = module if part.kind == "module" else part.name
    yield Row(name, part.bytes, module, part.target, part.exact, depth, not part.children)
    shown, rest = list(part.children), []
    if part.kind != "module":  # The four components always stand, and in one order.
        shown.sort(key=lambda child: (child.kind == "rest", -child.bytes))
        if top:
            shown, rest = shown[:top], shown[top:]
    for child in shown:
        yield from _tree_rows(module, child, top, depth + 1)
    if rest:
        size = sum(child.bytes for child in rest)
        yield Row(f"[{len(rest):,} more]", size, module, part.target, part.exact, depth + 1)
