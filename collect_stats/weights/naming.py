"""Decides which tensor's name each copy gets."""

import contextlib
import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from collect_stats.errors import Progress
from collect_stats.model.weights import UNTYPED, Weight, is_made_up, is_made_up_node
from collect_stats.weights.confirming import Match, TensorCopy
from collect_stats.weights.module_pools import WeightPool
from collect_stats.weights.search import Search
from collect_stats.weights.source_tensor import SourceTensor, WeightSource

_MOST_EQUALS_NAMED = 20


def name_weights(
    pools: Sequence[WeightPool], sources: Mapping[str, WeightSource], progress: Progress
) -> tuple[list[Weight], Counter[str]]:
    """The weights in the pools, in order, and the bytes that each source had a name for.

    Checkpoints go first, since an export may have lost their names. Models name what is left.
    """
    search = Search([pool.data for pool in pools], progress)
    placed: list[tuple[int, Weight]] = []
    found: Counter[str] = Counter()
    with contextlib.closing(search.pools.sums):
        for is_model in (False, True):
            own = {
                path: each.tensors for path, each in sources.items() if each.is_model == is_model
            }
            copies = search.copies([tensor for tensors in own.values() for tensor in tensors])
            dealer = _Dealer(copies, own)
            for copy in sorted(copies, key=lambda copy: copy.block):
                if dealt := dealer.deal(copy):
                    index, offset = search.pools.place_of(copy.block)
                    placed.append((copy.block, _weight(copy, *dealt, pools[index], offset)))
            found += dealer.evidence
    return [weight for _, weight in sorted(placed, key=lambda pair: pair[0])], found


def is_generated(tensor: SourceTensor) -> bool:
    return is_made_up(tensor.name) and (tensor.node is None or is_made_up_node(tensor.node))


class _Dealer:
    """Gives out names. Of equal tensors, each gets a copy before any gets a second."""

    def __init__(
        self, copies: Sequence[TensorCopy], sources: Mapping[str, Sequence[SourceTensor]]
    ) -> None:
        # By their data, which a tensor shares with the guesses at its type.
        self._paths = {id(tensor.data): path for path, own in sources.items() for tensor in own}
        self._matches: dict[tuple[int, ...], list[Match]] = {}
        sizes: Counter[tuple[int, ...]] = Counter()
        for copy in copies:
            sizes[key := tuple(map(id, copy.matches))] += copy.size
            if key not in self._matches:
                self._matches[key] = [match for each in copy.matches for match in each]
        self.evidence = self._evidence(sizes, sources)
        self._uses: Counter[str] = Counter()
        self._queues = {
            key: sorted(
                (is_generated(match.tensor), 0, -self.evidence[self._path_of(match)], place)
                for place, match in enumerate(matches)
                if self._path_of(match) in self.evidence
            )
            for key, matches in self._matches.items()
        }
        self._names = {key: list(self._first_names(key)) for key in self._matches}

    def _path_of(self, match: Match) -> str:
        return self._paths[id(match.tensor.data)]

    def _first_names(self, key: tuple[int, ...]) -> Iterator[str]:
        names = dict.fromkeys(
            self._matches[key][each[-1]].tensor.name for each in self._queues[key]
        )
        return itertools.islice(names, _MOST_EQUALS_NAMED + 1)

    def _evidence(
        self, sizes: Mapping[tuple[int, ...], int], sources: Mapping[str, Sequence[SourceTensor]]
    ) -> Counter[str]:
        """The bytes found of each file that is this module's source.

        Models share tables of positions and masks, so finding only those shows nothing, unless they
        are most of the file.
        """
        found: Counter[str] = Counter()
        proven = set()
        for key, size in sizes.items():
            found.update({self._path_of(match): size for match in self._matches[key]})
            proven |= {self._path_of(match) for match in self._matches[key] if match.is_distinctive}
        proven |= {p for p in found if 2 * found[p] > sum(len(each.data) for each in sources[p])}
        return Counter({path: size for path, size in found.items() if path in proven})

    def deal(self, copy: TensorCopy) -> tuple[Match, tuple[str, ...]] | None:
        """The tensor that a copy is taken for, and the names of others that it could be."""
        key = tuple(map(id, copy.matches))
        while queue := self._queues[key]:
            generated, uses, preference, place = queue[0]
            match = self._matches[key][place]
            if uses == self._uses[name := match.tensor.name]:
                self._uses[name] += 1
                return match, tuple(n for n in self._names[key] if n != name)[:_MOST_EQUALS_NAMED]
            heapq.heapreplace(queue, (generated, self._uses[name], preference, place))
        return None


def _weight(
    copy: TensorCopy, match: Match, equal_to: tuple[str, ...], pool: WeightPool, offset: int
) -> Weight:
    tensor = match.tensor
    stored_type = match.type
    if not tensor.is_shape_known and stored_type == tensor.type:  # A guess at its elements' width.
        tensor, stored_type = tensor._replace(type=UNTYPED, shape=(len(tensor.data),)), UNTYPED
    is_converted = stored_type != tensor.type and copy.stored_as != "folded"
    return Weight(
        tensor.name,
        copy.size,
        len(tensor.data),
        "converted" if is_converted else copy.stored_as,
        stored_type,
        tensor.type,
        tensor.shape,
        pool.part,
        pool.name,
        pool.offset + offset,
        max(copy.size - match.size, 0),
        tensor.node,
        equal_to,
        is_generated(tensor),
    )
