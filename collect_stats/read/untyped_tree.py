"""The first release's trees, in which only a node's place told what it was."""

from collections.abc import Sequence

from collect_stats.model import parts
from collect_stats.model.parts import Kernel, Kind, Part

# The kinds of the levels below each component.
_LEVELS: dict[str, tuple[Kind, ...]] = {
    parts.VM: ("section", "function"),
    parts.CONST: ("pool",),
    parts.DISPATCH: ("target", "executable", "section", "kernel"),
}


def with_kinds(tree: Part, kernels: Sequence[Kernel]) -> Part:
    bounded = {(kernel.target, kernel.name) for kernel in kernels if not kernel.exact}

    def typed(part: Part, levels: Sequence[Kind], target: str | None) -> Part:
        kind = levels[0] if levels and part.name != parts.REST else "rest"
        if kind == "target":
            target = part.name
        children = tuple([typed(child, levels[1:], target) for child in part.children])
        exact = True
        if kind == "kernel":
            exact = (target, part.name) not in bounded
        elif kind == "section":
            exact = all(child.exact for child in children)
        return Part(part.name, part.bytes, children, kind, target, exact)

    components = (
        typed(each, ("component", *_LEVELS.get(each.name, ())), None) for each in tree.children
    )
    return Part(tree.name, tree.bytes, tuple(components), "module")
