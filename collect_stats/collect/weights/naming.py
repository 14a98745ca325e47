"""Puts names to an entry's constants."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collect_stats.collect.weights.confirming import Copy
from collect_stats.collect.weights.forms import Form
from collect_stats.collect.weights.search import Search
from collect_stats.errors import Progress
from collect_stats.model import parts
from collect_stats.model.parts import Part
from collect_stats.model.report import Entry
from collect_stats.model.weight_tree import with_weights
from collect_stats.model.weights import StoredAs, Weight
from collect_stats.read.binary.window import Source
from collect_stats.read.weights.tensor import Tensor

_MOST_EQUALS_NAMED = 20


class Pool(NamedTuple):
    part: str  # The component that holds it, or `parameters`.
    name: str
    data: Source
    offset: int | None = None  # That of its node in the tree, since names need not differ.


class Named(NamedTuple):
    entry: Entry
    sources_used: list[str]


def name_weights(
    entry: Entry, pools: Sequence[Pool], sources: Mapping[str, Sequence[Tensor]], progress: Progress
) -> Named:
    """`sources` are the tensors of each file. They may be shards, or several models."""
    assert entry.module
    tensors = [tensor for own in sources.values() for tensor in own]
    source_of = {id(tensor): path for path, own in sources.items() for tensor in own}
    search = Search([pool.data for pool in pools], tensors, progress)
    copies = search.copies()
    evidence = _evidence(copies, source_of, sources)

    uses: Counter[str] = Counter()
    by_pool: dict[int, list[Weight]] = {}
    for copy in copies:
        if forms := [form for form in copy.forms if source_of[id(form.tensor)] in evidence]:
            # Of equal tensors, each gets a copy before any gets a second.
            form = min(
                forms, key=lambda f: (uses[f.tensor.name], -evidence[source_of[id(f.tensor)]])
            )
            uses[form.tensor.name] += 1
            index, offset = search.pools.place_of(copy.block)
            by_pool.setdefault(index, []).append(_weight(copy, form, forms, pools[index], offset))

    used = [path for path, _ in evidence.most_common()]
    module = replace(
        entry.module,
        weights=tuple(weight for own in by_pool.values() for weight in own),
        source_bytes_by_type=_bytes_by_type([sources[path] for path in used]),
        tree=entry.tree and _hung(entry.tree, [(pools[i], own) for i, own in by_pool.items()]),
    )
    return Named(replace(entry, module=module), used)


def _evidence(
    copies: Sequence[Copy], source_of: Mapping[int, str], sources: Mapping[str, Sequence[Tensor]]
) -> Counter[str]:
    """The bytes found of each file that is this module's source.

    Models share tables of positions and masks, so finding only those shows nothing, unless they
    are most of the file.
    """
    found: Counter[str] = Counter()
    proven = set()
    for copy in copies:
        found.update({source_of[id(form.tensor)]: copy.size for form in copy.forms})
        proven |= {source_of[id(form.tensor)] for form in copy.forms if form.is_distinctive}
    proven |= {p for p in found if 2 * found[p] > sum(len(each.data) for each in sources[p])}
    return Counter({path: size for path, size in found.items() if path in proven})


def _weight(copy: Copy, form: Form, equal: Sequence[Form], pool: Pool, offset: int) -> Weight:
    tensor = form.tensor
    stored_as: StoredAs = "verbatim" if copy.in_order else "reordered"
    others = dict.fromkeys(each.tensor.name for each in equal if each.tensor.name != tensor.name)
    return Weight(
        tensor.name,
        copy.size,
        len(tensor.data),
        stored_as if form.conversion.type == tensor.type else "converted",
        form.conversion.type,
        tensor.type,
        tensor.shape,
        pool.part,
        pool.name,
        offset,
        max(copy.size - form.size, 0),
        tensor.node,
        tuple(others)[:_MOST_EQUALS_NAMED],
    )


def _bytes_by_type(best_first: Sequence[Sequence[Tensor]]) -> dict[str, int]:
    """A name that several files have counts once: they are versions of one model."""
    totals: Counter[str] = Counter()
    seen: set[str] = set()
    for tensors in best_first:
        for tensor in tensors:
            if tensor.name not in seen:
                totals[tensor.type] += len(tensor.data)
        seen.update(tensor.name for tensor in tensors)
    return dict(totals)


def _hung(tree: Part, found: Sequence[tuple[Pool, list[Weight]]]) -> Part:
    """The pools that the compiler embedded share one section of the VM part."""
    in_pools = {(pool.name, pool.offset): own for pool, own in found if pool.part == parts.CONST}
    embedded = [weight for pool, own in found if pool.part == parts.VM for weight in own]

    def filled(holder: Part) -> Part:
        if holder.kind == "section" and holder.name == parts.EMBEDDED_DATA:
            return with_weights(holder, embedded)
        return with_weights(holder, in_pools.get((holder.name, holder.offset), ()))

    components = (
        replace(each, children=tuple(map(filled, each.children))) for each in tree.children
    )
    return replace(tree, children=tuple(components))
