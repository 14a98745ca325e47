"""Looks for tensors in pools, in a time that grows with the bytes of each but not their product.

Three ways find where a tensor may start, and a byte sum then says whether it does:

- a block that is like the tensor's first;
- the start of a gap, since tensors follow each other;
- for what is still left, every place in turn, up to a limit on the work.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from collect_stats.errors import Progress
from collect_stats.model.grouping import grouped
from collect_stats.read.binary.window import Source
from collect_stats.weights.byte_sums import MODULUS, SumFilter, blocks_in
from collect_stats.weights.confirming import SameSum, TensorCopy
from collect_stats.weights.folded_biases import folded_biases
from collect_stats.weights.folding import scaled_copies
from collect_stats.weights.forms import Conversion, Form, form_of, size_of, ways_to_store
from collect_stats.weights.pools import BlockRow, Gap, strides
from collect_stats.weights.source_tensor import SourceTensor

# Tiles can make a narrow matrix this many times as large.
_MOST_PADDING = 32
# A first block that is more common than this, such as one of a mask, leads nowhere.
_MOST_STARTS_TRIED = 16
_LONGEST_GAP_SWEPT = 1 << 19
_MOST_BLOCKS_SWEPT = 20_000_000
_LEAST_BLOCKS_CHARGED = 2000  # What the calls into numpy cost, however short the gap.


class Search:
    def __init__(self, pools: Sequence[Source], progress: Progress) -> None:
        self._progress, self._done, self._total = progress, 0, sum(map(len, pools))
        self.pools = BlockRow(pools, self._advance)
        self._by_sum: dict[int, SameSum] = {}
        self._copies: list[TensorCopy] = []

    def copies(self, tensors: Sequence[SourceTensor]) -> list[TensorCopy]:
        """Finds all copies in what earlier calls left. A conversion is tried only if it fits."""
        self._copies, self._by_sum = [], {}
        rounds = itertools.zip_longest(*map(ways_to_store, tensors))
        # By then a widened copy is found, which would pass for one that is scaled by 1.
        for ways in itertools.islice(rounds, 2):
            self._look_for(ways)
        self._look_for_folded(tensors)
        for ways in rounds:
            self._look_for(ways)
        self._progress(1, 1)
        return self._copies

    def _look_for_folded(self, tensors: Sequence[SourceTensor]) -> None:
        lists = {id(each): each for copy in self._copies for each in copy.matches}
        found = {id(match.tensor.data) for each in lists.values() for match in each}
        scaled = scaled_copies(self.pools, [t for t in tensors if id(t.data) not in found])
        self._copies += [*scaled, *folded_biases(self.pools, scaled, tensors)]

    def _advance(self, size: int) -> None:
        self._done += size
        self._progress(self._done, self._total)

    def _look_for(self, ways: Sequence[tuple[SourceTensor, Conversion] | None]) -> None:
        room = self.pools.largest_gap_bytes()
        fitting = [way for way in ways if way and size_of(*way) <= room]
        self._done, self._total = 0, sum(len(tensor.data) for tensor, _ in fitting)
        forms = [form for each in fitting if (form := form_of(*each, self._advance))]
        if not forms:
            return
        # The largest go first, so that none loses its place to a tensor that is a slice of it.
        forms.sort(key=lambda form: -form.size)
        for byte_sum, own in grouped((form.byte_sum, form) for form in forms).items():
            earlier = self._by_sum[byte_sum].forms if byte_sum in self._by_sum else ()
            self._by_sum[byte_sum] = SameSum([*earlier, *own])
        self._from_first_blocks(forms)
        self._from_gaps(forms[0].size)
        if self._sweep(list({form.byte_sum: form for form in reversed(forms)}.values())[::-1]):
            self._from_gaps(forms[0].size)

    def _try(self, gap: Gap, start: int, end: int, byte_sum: int) -> TensorCopy | None:
        if copy := self._by_sum[byte_sum].confirm(self.pools, gap, start, end):
            self.pools.claim(copy.block, copy.size)
            self._copies.append(copy)
        return copy

    def _from_first_blocks(self, forms: Sequence[Form]) -> None:
        sums = self.pools.sums
        places: dict[int, list[int]] = {
            each: [] for form in forms for each in form.first_block_sums
        }
        if not places:
            return
        wanted = SumFilter(list(places))
        for low, high in (each for gap in self.pools.gaps for each in strides(*gap)):
            own = np.diff(sums.between(low, high + 1))
            found = wanted.positions_in(own)
            for position, block_sum in zip(found.tolist(), own[found].tolist(), strict=True):
                if len(places[block_sum]) <= _MOST_STARTS_TRIED:
                    places[block_sum].append(low + position)
        for form in forms:
            rare = (
                places[s] for s in form.first_block_sums if len(places[s]) <= _MOST_STARTS_TRIED
            )
            for start in sorted(set(itertools.chain.from_iterable(rare))):
                if gap := self.pools.gap_at(start):
                    self._from(gap, start, form)

    def _from(self, gap: Gap, start: int, form: Form) -> None:
        goal = np.uint64((int(self.pools.sums.at(start)) + form.byte_sum) % MODULUS)
        for low, high in strides(start + 1, _reach(gap, start, form.size) + 1):
            if len(ends := np.flatnonzero(self.pools.sums.between(low, high) == goal)):
                self._try(gap, start, low + int(ends[0]), form.byte_sum)
                return

    def _from_gaps(self, largest: int) -> None:
        wanted = SumFilter(list(self._by_sum))
        for first in list(self.pools.gaps):
            gap: Gap | None = first
            while gap and (copy := self._at_start_of(gap, wanted, largest)):
                following = copy.block + blocks_in(copy.size)
                gap = self.pools.gap_at(following) if following < first.end else None

    def _at_start_of(self, gap: Gap, wanted: SumFilter, largest: int) -> TensorCopy | None:
        sums, tried = self.pools.sums, set()
        for low, high in strides(gap.start + 1, _reach(gap, gap.start, largest) + 1):
            so_far = sums.between(low, high) - sums.at(gap.start)
            for position in wanted.positions_in(so_far).tolist():
                if (byte_sum := int(so_far[position])) not in tried:
                    tried.add(byte_sum)
                    if copy := self._try(gap, gap.start, low + position, byte_sum):
                        return copy
        return None

    def _sweep(self, forms: Sequence[Form]) -> bool:
        """Tries every place in the largest gaps, and says whether that found any."""
        allowance, before = _MOST_BLOCKS_SWEPT, len(self._copies)
        for whole in sorted(self.pools.gaps, key=lambda gap: gap.start - gap.end):
            length = whole.end - whole.start
            fitting = [form for form in forms if blocks_in(form.size) <= length]
            if not fitting or allowance < 0:
                break
            if length > _LONGEST_GAP_SWEPT:
                continue
            sums = self.pools.sums.between(whole.start, whole.end + 1)
            ends = SumFilter(sums)
            for form in fitting[: 1 + allowance // max(length, _LEAST_BLOCKS_CHARGED)]:
                starts = ends.positions_in(sums + np.uint64(form.byte_sum))
                # Of the starts within one run of zeros, one will do.
                starts = starts[np.unique(sums[starts], return_index=True)[1]]
                for start in (whole.start + np.sort(starts)[:_MOST_STARTS_TRIED]).tolist():
                    if gap := self.pools.gap_at(self.pools.after_zeros(start, whole.end)):
                        self._from(gap, max(start, gap.start), form)
            allowance -= len(fitting) * max(length, _LEAST_BLOCKS_CHARGED)
        return len(self._copies) > before


def _reach(gap: Gap, start: int, size: int) -> int:
    return min(gap.end, start + _MOST_PADDING * blocks_in(size))
