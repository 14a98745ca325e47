"""Decides which tensor's name each copy gets."""

from collections import Counter
from collections.abc import Mapping, Sequence

from collect_stats.errors import Progress
from collect_stats.model.weights import NamedWeights, StoredAs, Weight
from collect_stats.weights.confirming import TensorCopy
from collect_stats.weights.forms import Form
from collect_stats.weights.module_pools import WeightPool
from collect_stats.weights.search import Search
from collect_stats.weights.source_tensor import SourceTensor

_MOST_EQUALS_NAMED = 20


def name_weights(
    pools: Sequence[WeightPool], sources: Mapping[str, Sequence[SourceTensor]], progress: Progress
) -> tuple[NamedWeights, list[str]]:
    """Names the weights in the pools, and says which sources (shards or models) named any."""
    tensors = [tensor for own in sources.values() for tensor in own]
    # By their data, which a tensor shares with the guesses at its type.
    source_of = {id(tensor.data): path for path, own in sources.items() for tensor in own}
    search = Search([pool.data for pool in pools], tensors, progress)
    copies = search.copies()
    evidence = _evidence(copies, source_of, sources)

    uses: Counter[str] = Counter()
    weights = []
    for copy in copies:
        if forms := [form for form in copy.forms if source_of[id(form.tensor.data)] in evidence]:
            # Of equal tensors, each gets a copy before any gets a second.
            form = min(
                forms, key=lambda f: (uses[f.tensor.name], -evidence[source_of[id(f.tensor.data)]])
            )
            uses[form.tensor.name] += 1
            index, offset = search.pools.place_of(copy.block)
            weights.append(_weight(copy, form, forms, pools[index], offset))

    used = [path for path, _ in evidence.most_common()]
    return NamedWeights(tuple(weights), _bytes_by_type([sources[path] for path in used])), used


def _evidence(
    copies: Sequence[TensorCopy],
    source_of: Mapping[int, str],
    sources: Mapping[str, Sequence[SourceTensor]],
) -> Counter[str]:
    """The bytes found of each file that is this module's source.

    Models share tables of positions and masks, so finding only those shows nothing, unless they
    are most of the file.
    """
    found: Counter[str] = Counter()
    proven = set()
    for copy in copies:
        found.update({source_of[id(form.tensor.data)]: copy.size for form in copy.forms})
        proven |= {source_of[id(form.tensor.data)] for form in copy.forms if form.is_distinctive}
    proven |= {p for p in found if 2 * found[p] > sum(len(each.data) for each in sources[p])}
    return Counter({path: size for path, size in found.items() if path in proven})


def _weight(
    copy: TensorCopy, form: Form, equal: Sequence[Form], pool: WeightPool, offset: int
) -> Weight:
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
        pool.offset + offset,
        max(copy.size - form.size, 0),
        tensor.node,
        tuple(others)[:_MOST_EQUALS_NAMED],
    )


def _bytes_by_type(best_first: Sequence[Sequence[SourceTensor]]) -> dict[str, int]:
    """The sources' bytes by element type. A name in several versions of a model counts once."""
    totals: Counter[str] = Counter()
    seen: set[str] = set()
    for tensors in best_first:
        for tensor in tensors:
            if tensor.name not in seen:
                totals[tensor.type] += len(tensor.data)
        seen.update(tensor.name for tensor in tensors)
    return dict(totals)
