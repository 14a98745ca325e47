"""Groups a report's bytes by component, target, section or kernel, or lays out its trees."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.errors import UsageError
from collect_stats.model import parts
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import Breakdown, Part, Row
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry
from collect_stats.model.totals import with_parameters_once
from collect_stats.model.weights import UnnamedConstant, Weight

OUTSIDE_KERNELS = "[dispatch bytes outside kernels]"
NOT_TAKEN_APART = "[not taken apart]"
_CODE = (parts.DISPATCH, parts.LIBRARY)
_BY_SOURCE = ("weight", "type")
_GROUP_LEVELS_IN_BRIEF = 2
NOT_KNOWN = "[not known]"


def sections(component: Part) -> list[Part]:
    """A component's sections, merged by name over its executables. Pools are no sections."""
    if not component.children and component.name == parts.VM:
        return [Part(NOT_TAKEN_APART, component.bytes, (), "rest")]
    found: list[Part] = []
    for owner in list(component.of_kind("executable")) or [component]:
        if owner.kind == "executable" and not owner.children:
            found.append(Part(NOT_TAKEN_APART, owner.bytes, (), "rest"))
        found += [child for child in owner.children if child.kind in ("section", "rest")]
    return [
        Part(
            name,
            sum(section.bytes for section in same),
            tuple(child for section in same for child in section.children),
            same[0].kind,
        )
        for name, same in grouped((section.name, section) for section in found).items()
    ]


def holds_kernels(section: Part) -> bool:
    return any(child.kind == "kernel" for child in section.children)


def section_rows(entry: Entry, component: Part, *, open_kernels: bool = False) -> list[Row]:
    """A row for each section, or one for the whole. `open_kernels` gives each kernel a row."""
    has_sections = entry.tree and component.name not in parts.IN_PARAMETER_FILES
    found = sections(component) if has_sections else []
    if not found:
        return [_whole(component)]
    rows = []
    for section in found:
        if open_kernels and holds_kernels(section):
            inside = {(kernel.target, kernel.name) for kernel in section.children}
            rows += [row for row in kernel_rows(entry) if (row.target, row.name) in inside]
        elif section.bytes:
            rows.append(Row(f"{component.name}: {section.name}", section.bytes))
    if component.lower_bound:
        rows.append(Row(f"{component.name}: {NOT_KNOWN}", 0, lower_bound=True))
    return rows


def _whole(part: Part) -> Row:
    return Row(part.name, part.bytes, exact=part.exact, lower_bound=part.lower_bound)


def _counted(components: Sequence[Part], with_constants: bool) -> list[Part]:
    return [each for each in components if with_constants or each.name not in parts.CONSTANTS]


def shipped_tree(entry: Entry, with_constants: bool = True) -> Part:
    """The module's tree, with what ships beside it after its components."""
    children = _counted(entry.shown_parts, with_constants)
    root = parts.sum_of(entry.name, children, "module")
    return replace(root, lower_bound=any(child.lower_bound for child in children))


def _trees(entries: Sequence[Entry], with_constants: bool) -> list[Part]:
    """A tree for each module. What several share is in one of them, and the others say so."""
    trees = []
    for entry, once in zip(entries, with_parameters_once(entries), strict=True):
        tree = shipped_tree(once, with_constants)
        if once is not entry and (shared := shipped_tree(entry, with_constants).bytes - tree.bytes):
            tree = replace(tree, description=f"and {show(shared)} counted elsewhere")
        trees.append(tree)
    return trees


def kernel_rows(entry: Entry) -> list[Row]:
    return [
        Row(each.name, each.owned_bytes, entry.name, each.target, each.exact, variant=each.variant)
        for each in parts.with_repeats_numbered(entry.kernels or ())
    ]


def largest(rows: Sequence[Row], top: int | None) -> list[Row]:
    """The `top` largest rows, and then one for the rest."""
    ordered = sorted(rows, key=lambda row: -row.bytes)
    if not top or len(ordered) <= top:
        return ordered
    return [*ordered[:top], _summed(f"[{len(ordered) - top:,} more]", ordered[top:])]


def _summed(name: str, rows: Sequence[Row]) -> Row:
    size, exact = sum(row.bytes for row in rows), all(row.exact for row in rows)
    return Row(name, size, exact=exact, lower_bound=any(row.lower_bound for row in rows))


def break_down(
    entries: Sequence[Entry],
    by: str,
    top: int | None,
    *,
    brief: bool = False,
    with_constants: bool = True,
) -> Breakdown:
    """Groups the bytes `by` a grouping, `module` or `tree`. A `brief` tree stops at layers."""
    if by in _BY_SOURCE and entries:
        _require_weights(entries, by)
    for entry in entries:
        if (by == "target" and not entry.module) or (
            by in ("kernel", "section", "tree") and not entry.tree
        ):
            raise UsageError(f"the report holds no detail on {entry.name}; try --by component")
    if by == "tree":
        trees = _trees(entries, with_constants)
        if brief:
            trees = [_with_groups_closed(tree, _GROUP_LEVELS_IN_BRIEF) for tree in trees]
        rows = [row for tree in trees for row in _tree_rows(tree.name, tree, top)]
    elif by == "module":
        trees = _trees(entries, with_constants)
        rows = largest([replace(_whole(tree), module=tree.name) for tree in trees], top)
    elif by in _BY_SOURCE:
        named = _weight_rows(entries) if by == "weight" else _type_rows(entries)
        rows = [*largest(named, top), *_unnamed_rows(entries, with_keys=by == "weight")]
    elif by == "kernel":
        rows = largest([row for entry in entries for row in kernel_rows(entry)], top)
        code = [part for entry in entries for part in entry.shipped_parts if part.name in _CODE]
        is_bound = any(part.lower_bound for part in code)
        rest = sum(part.bytes for part in code) - sum(row.bytes for row in rows)
        if rest or is_bound:
            rows.append(Row(OUTSIDE_KERNELS, rest, lower_bound=is_bound))
    else:
        once = with_parameters_once(entries)
        by_name = grouped((row.name, row) for e in once for row in _rows_by(e, by, with_constants))
        rows = largest([_summed(name, own) for name, own in by_name.items()], top)
    return Breakdown(by, sum(row.bytes for row in rows if row.leaf), tuple(rows))


def _require_weights(entries: Sequence[Entry], by: str) -> None:
    if any(e.weights is not None or (by == "weight" and e.loaded_parameters) for e in entries):
        return
    sources = (entry.module.source for entry in entries if entry.module)
    if why := next((each.skipped for each in sources if each and each.skipped), None):
        raise UsageError(f"--by {by} needs named weights, and naming was skipped: {why}")
    raise UsageError(f"--by {by} needs the model's source; give it with --weights")


def _rows_by(entry: Entry, by: str, with_constants: bool) -> list[Row]:
    components = _counted(entry.shipped_parts, with_constants)
    if by == "component":
        return [_whole(each) for each in components]
    if by == "section":
        return [row for each in components for row in section_rows(entry, each)]
    rows = [Row(target, size) for target, size in entry.targets.items()]
    for part in (part for part in entry.outside if part.name == parts.LIBRARY):
        objects = [Row(each.target or each.name, each.bytes) for each in part.children]
        rows += objects or [_whole(part)]
    return rows


def _with_groups_closed(part: Part, levels: int) -> Part:
    if not part.children or part.kind == "target":
        return part
    if part.kind == "group" and not (levels := levels - 1):
        return replace(part, children=())
    return replace(
        part, children=tuple(_with_groups_closed(each, levels) for each in part.children)
    )


def _tree_rows(module: str, part: Part, top: int | None, depth: int = 0) -> Iterator[Row]:
    name = module if part.kind == "module" else part.name
    row = Row(name, part.bytes, module, part.target, part.exact, depth, not part.children)
    yield replace(row, lower_bound=part.lower_bound, description=part.description, node=part.node)
    shown, rest = list(part.children), []
    if part.kind != "module":  # The components always stand, and in one order.
        shown.sort(key=lambda child: (child.kind == "rest", -child.bytes))
        if top:
            shown, rest = shown[:top], shown[top:]
    for child in shown:
        yield from _tree_rows(module, child, top, depth + 1)
    if rest:
        size = sum(child.bytes for child in rest)
        yield Row(f"[{len(rest):,} more]", size, module, part.target, part.exact, depth + 1)


def _weight_rows(entries: Sequence[Entry]) -> list[Row]:
    """A row for each copy and parameter, and for each constant that is known only by its line."""
    named = [
        Row(
            weight.name,
            weight.bytes,
            entry.name,
            description=weight.description,
            node=weight.node,
            source_bytes=weight.source_bytes,
            source_type=weight.other_source_type,
        )
        for entry in entries
        for weight in entry.weights or ()
    ]
    named += [Row(each.key, each.bytes, e.name) for e in entries for each in e.bare_parameters]
    return named + [
        Row(constant.name, constant.bytes, entry.name, description=constant.description)
        for entry in entries
        for constant in entry.unnamed_constants
    ]


def _placed(entry: Entry) -> list[Weight | UnnamedConstant]:
    return [*(entry.weights or ()), *entry.unnamed_constants]


def _type_rows(entries: Sequence[Entry]) -> list[Row]:
    source: Counter[str] = Counter()
    stored: Counter[str] = Counter()
    for entry in entries:
        source.update(entry.module.source_bytes_by_type if entry.module else None)
        for weight in _placed(entry):
            stored[weight.type] += weight.bytes
    return [Row(name, stored[name], source_bytes=source[name]) for name in {**source, **stored}]


def _unnamed_rows(entries: Sequence[Entry], *, with_keys: bool) -> list[Row]:
    """What the weights leave of the constants and the parameters."""
    holders = (parts.CONST, parts.PARAMETERS)
    rest = sum(part.bytes for e in entries for part in e.shipped_parts if part.name in holders)
    rest -= sum(each.bytes for e in entries for each in _placed(e) if each.part in holders)
    if with_keys:
        rest -= sum(each.bytes for e in entries for each in e.bare_parameters)
    return [Row(parts.UNNAMED, rest)] if rest else []
