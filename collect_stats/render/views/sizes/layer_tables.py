"""The table of what a profile's kernels cost by layer."""

from collections.abc import Iterator, Sequence

from collect_stats.model.profile import Layer, Profile, sum_of_layers
from collect_stats.model.quantities import marked, show, show_share
from collect_stats.render.document import Column, Table, TableRow

_NOTE = "~ marks an estimate: a kernel that layers share is split evenly among its uses."
_ROWS_PER_KERNEL_ROW = 2


def layer_table(label: str, profile: Profile, top: int | None, *, is_alone: bool) -> Table:
    """The layers as a tree. With `top`, only the slowest to compile are opened."""
    layers = profile.layers or ()
    total = sum_of_layers("all kernels", layers)
    opened = _opened(layers, top) if top else None

    def row(layer: Layer, depth: int) -> TableRow:
        mark = "~" if layer.estimated and layer is not total else ""
        cells = [marked(mark, show(layer.cpu_ms, "ms")), show_share(layer.cpu_ms, profile.cpu_ms)]
        cells.append(marked(mark if layer.bytes is not None else "", show(layer.bytes)))
        if total.run_us:
            cells.append(marked(mark, show(layer.run_us, "us")))
        return TableRow(layer.name, cells, depth)

    def rows(siblings: Sequence[Layer], depth: int) -> Iterator[TableRow]:
        for layer in siblings[:top]:
            yield row(layer, depth)
            if opened is None or layer.name in opened:
                yield from rows(layer.children, depth + 1)
        if top and (rest := siblings[top:]):
            yield row(sum_of_layers(f"[{len(rest):,} more]", rest), depth)

    columns = [Column("compile"), Column("share", spare=1), Column("size")]
    if total.run_us:
        columns.append(Column("run"))
    return Table(
        "Kernels by layer" if is_alone else f"Kernels of {label}, by layer",
        "layer",
        columns,
        [*rows(layers, 0), row(total, 0)._replace(tone="strong")] if layers else [],
        folded=not is_alone,
        footnote=_NOTE if total.estimated else "",
    )


def _opened(layers: Sequence[Layer], top: int) -> set[str]:
    """The names of the groups to open, slowest first, for as long as their rows fit."""
    opened, waiting = set[str](), list(layers[:top])
    room = _ROWS_PER_KERNEL_ROW * top - len(waiting)
    while groups := [each for each in waiting if 0 < len(each.children[: top + 1]) <= room]:
        slowest = max(groups, key=lambda each: each.cpu_ms)
        waiting.remove(slowest)
        waiting += slowest.children[:top]
        opened.add(slowest.name)
        room -= len(slowest.children[: top + 1])
    return opened
