"""Pairs the kernels of two builds of a module, whose names need not have survived."""

import bisect
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from collect_stats.analyse.kernel_names import TIERS, WORK, parse_kernel_name, possible_work
from collect_stats.model.diff import KernelPair, Match
from collect_stats.model.grouping import grouped
from collect_stats.model.parts import (
    Kernel,
    is_identified,
    is_unnamed,
    targets_with_variants,
    with_repeats_numbered,
)

Paired = tuple[Kernel | None, Kernel | None, Match]
# Each kernel with its ordinal and its description.
_Named = list[tuple[int, str, Kernel]]
_Tie = tuple[list[int], list[int]]
_identity = operator.attrgetter("name", "target", "variant")

# Weighing each against each is quadratic. Past this many, variants go by name alone.
_MOST_WEIGHED = 32

_ByVariant = dict[str | None, list[Kernel]]
# A variant's kernels on each side, none where it lacks the variant, and whether the match is sure.
_Counterparts = tuple[list[Kernel], list[Kernel], bool]


def match_kernels(base: Sequence[Kernel], new: Sequence[Kernel]) -> list[Paired]:
    """Pairs the kernels of two builds. Every kernel of either side appears exactly once."""
    base, new = with_repeats_numbered(base), with_repeats_numbered(new)
    if (identities := tuple(map(_identity, base))) == tuple(map(_identity, new)):
        if all(before.bytes == after.bytes for before, after in zip(base, new, strict=True)):
            return [(before, after, "exact") for before, after in zip(base, new, strict=True)]
        if order := _order_by_names(identities):
            return [(base[index], new[index], "exact") for index in order]
    return _matched(base, new)


@functools.lru_cache(maxsize=16)  # A module keeps its kernels' names over most of its history.
def _order_by_names(identities: tuple[tuple[str, str, str | None], ...]) -> list[int] | None:
    """The order in which these kernels pair with their namesakes, or None if sizes have a say."""
    varied = targets_with_variants((target, variant) for _, target, variant in identities)
    for name, target, variant in identities:
        if is_unnamed(name) or (target in varied and not is_identified(variant)):
            return None
    numbered = [
        Kernel(name, target, index, True, variant=variant)
        for index, (name, target, variant) in enumerate(identities)
    ]
    return [kernel.bytes for kernel, _, _ in _matched(numbered, numbered) if kernel]


def _matched(base: Sequence[Kernel], new: Sequence[Kernel]) -> list[Paired]:
    old, now = (grouped((kernel.target, kernel) for kernel in side) for side in (base, new))
    paired: list[Paired] = []
    for target in {**now, **old}:
        for before, after, sure in _match_variants(old.get(target, []), now.get(target, [])):
            found = _within_variant(before, after)
            paired += found if sure else map(_doubted, found)
    return _with_shared_code_paired(paired)


def as_records(pairs: Iterable[Paired]) -> list[KernelPair]:
    return [
        KernelPair(
            base.name if base else None,
            new.name if new else None,
            kernel.target,
            base.bytes if base else None,
            new.bytes if new else None,
            match,
            kernel.exact and (base is None or base.exact),
            kernel.variant,
            base.variant if base else None,
        )
        for base, new, match in pairs
        if (kernel := new or base)
    ]


def _within_variant(base: list[Kernel], new: list[Kernel]) -> list[Paired]:
    if any(is_unnamed(kernel.name) for kernel in (*base, *new)):
        return _by_export_order(base, new)
    base_groups, new_groups = _by_function(base), _by_function(new)
    paired: list[Paired] = []
    for key in {**new_groups, **base_groups}:
        paired += _Matcher(base_groups.get(key, []), new_groups.get(key, [])).pairs()
    return paired


def _doubted(paired: Paired) -> Paired:
    """Marks a pair from guessed variants as ambiguous, unless an unchanged size bears it out."""
    base, new, _ = paired
    return (base, new, "ambiguous") if base and new and base.bytes != new.bytes else paired


def _with_shared_code_paired(paired: list[Paired]) -> list[Paired]:
    """Pairs a removed and an added kernel whose code two variants share, so that it has neither."""
    gone = ((position, base) for position, (base, new, _) in enumerate(paired) if base and not new)
    removed = grouped(((base.target, base.name, base.bytes), position) for position, base in gone)
    taken = set()
    for position, (base, new, _) in enumerate(paired):
        if new and not base and (alike := removed.get((new.target, new.name, new.bytes))):
            stray = paired[alike[-1]][0]
            assert stray
            if not (is_identified(stray.variant) and is_identified(new.variant)):
                paired[position] = (stray, new, "exact")
                taken.add(alike.pop())
    return [each for position, each in enumerate(paired) if position not in taken]


def _by_function(kernels: Sequence[Kernel]) -> dict[str, _Named]:
    """Each function's kernels, in dispatch order."""
    groups: dict[str, _Named] = {}
    for kernel in kernels:
        function, ordinal, description = parse_kernel_name(kernel.name)
        groups.setdefault(function, []).append((ordinal, description, kernel))
    for group in groups.values():
        group.sort(key=operator.itemgetter(0))
    return groups


def _ties(
    base: Iterable[int], new: Iterable[int], key_of: Callable[[int, int], object]
) -> list[_Tie]:
    """The positions on each side that share a key, where both sides have any."""
    ties: dict[object, _Tie] = {}
    for position in base:
        if (key := key_of(0, position)) is not None:
            ties.setdefault(key, ([], []))[0].append(position)
    for position in new:
        if tie := ties.get(key_of(1, position)):
            tie[1].append(position)
    return [tie for tie in ties.values() if tie[1]]


class _Matcher:
    """Pairs the kernels of one function and variant. Side 0 is the base, and side 1 is new."""

    def __init__(self, base: _Named, new: _Named) -> None:
        self._sides = (base, new)
        self._found: dict[int, tuple[int, bool]] = {}  # New position: base position, and if sure.
        self._taken: set[int] = set()

    def pairs(self) -> list[Paired]:
        base, new = self._sides
        # A tie that one tier cannot settle may be even in a looser one, so guessing comes last.
        free = (list(range(len(base))), list(range(len(new))))
        for settle, tier in itertools.product((self._settle_evenly, self._guess), TIERS):
            free = self._free(free)
            for base_tie, new_tie in self._in_tier(tier, *free):
                if len(base_tie) == len(new_tie) == 1:
                    self._found[new_tie[0]] = (base_tie[0], True)
                    self._taken.add(base_tie[0])
                else:
                    settle((base_tie, new_tie))
        paired: list[Paired] = []
        for position, (_, _, kernel) in enumerate(new):
            if found := self._found.get(position):
                before = base[found[0]][2]
                sure: Match = "exact" if before.name == kernel.name else "renamed"
                paired.append((before, kernel, sure if found[1] else "ambiguous"))
            else:
                paired.append((None, kernel, "added"))
        removed = (kernel for i, (_, _, kernel) in enumerate(base) if i not in self._taken)
        return [*paired, *((kernel, None, "removed") for kernel in removed)]

    def _in_tier(
        self, tier: Callable[[str], object], base: Iterable[int], new: Iterable[int]
    ) -> list[_Tie]:
        ties = _ties(base, new, lambda side, position: tier(self._sides[side][position][1]))
        if tier is TIERS[0]:  # The descriptions are the same.
            return ties
        return [part for tie in ties for part in self._without_contradiction(tie)]

    def _without_contradiction(self, tie: _Tie) -> list[_Tie]:
        """Splits a tie of shapes, so that no two kernels in a part must do different work."""
        base, new = (
            {position: possible_work(side[position][1]) for position in positions}
            for side, positions in zip(self._sides, tie, strict=True)
        )
        if all(a & b for a, b in itertools.product(set(base.values()), set(new.values()))):
            return [tie]
        parts = []
        for work in WORK:
            part = ([p for p in base if work in base[p]], [p for p in new if work in new[p]])
            if all(part):
                parts.append(part)
                base = {p: own for p, own in base.items() if work not in own}
                new = {p: own for p, own in new.items() if work not in own}
        return parts

    def _free(self, tie: _Tie) -> _Tie:
        return (
            [position for position in tie[0] if position not in self._taken],
            [position for position in tie[1] if position not in self._found],
        )

    def _pair(self, tie: _Tie, *, sure: bool) -> None:
        for before, after in zip(*tie, strict=False):
            self._found[after] = (before, sure)
            self._taken.add(before)

    def _between_anchors(self, tie: _Tie) -> list[_Tie]:
        return _ties(*tie, lambda side, position: bisect.bisect(self._anchors[side], position))

    def _settle_evenly(self, tie: _Tie) -> None:
        """Pairs equal numbers in order: of the whole tie, or else between the same neighbours."""
        for group in [tie] if len(tie[0]) == len(tie[1]) else self._between_anchors(tie):
            if len(group[0]) == len(group[1]):
                self._pair(group, sure=True)

    def _guess(self, tie: _Tie) -> None:
        """Pairs what is left of a tie: by an unchanged size if it can, and else as ambiguous."""
        for group in self._between_anchors(tie):
            for same in _ties(*group, lambda side, position: self._sides[side][position][2].bytes):
                self._pair(same, sure=len(same[0]) == len(same[1]))
            self._pair(self._free(group), sure=False)
        self._pair(self._free(tie), sure=False)

    @functools.cached_property
    def _anchors(self) -> _Tie:
        """The longest run of one-to-one pairs that keep their order: fixed points on both sides."""
        everything = [range(len(side)) for side in self._sides]
        unique: dict[int, int] = {}
        for tier in TIERS:
            for base, new in self._in_tier(tier, *everything):
                if len(base) == len(new) == 1:
                    unique.setdefault(base[0], new[0])
        ends: list[int] = []
        last_of_length: list[int] = []
        predecessor: dict[int, int | None] = {}
        for position in sorted(unique):
            length = bisect.bisect_left(ends, unique[position])
            predecessor[position] = last_of_length[length - 1] if length else None
            ends[length : length + 1] = [unique[position]]
            last_of_length[length : length + 1] = [position]
        run: list[int] = []
        link = last_of_length[-1] if last_of_length else None
        while link is not None:
            run.append(link)
            link = predecessor[link]
        return run[::-1], [unique[position] for position in reversed(run)]


def _by_export_order(before: list[Kernel], after: list[Kernel]) -> list[Paired]:
    """Pairs kernels by their order, which is all there is where a side has lost its names."""
    listed = [[(kernel.name, kernel.bytes) for kernel in side] for side in (before, after)]
    match: Match = "exact" if listed[0] == listed[1] else "ambiguous"
    return [
        *((a, b, match) for a, b in zip(before, after, strict=False)),
        *((None, kernel, "added") for kernel in after[len(before) :]),
        *((kernel, None, "removed") for kernel in before[len(after) :]),
    ]


def _match_variants(base: Sequence[Kernel], new: Sequence[Kernel]) -> Iterator[_Counterparts]:
    """Says which variant of one target is which on the other side, and gives each kernel once."""
    before, after = (grouped((kernel.variant, kernel) for kernel in side) for side in (base, new))
    if len(before) <= 1 and len(after) <= 1:  # Even for another processor, as when a flag changed.
        yield list(base), list(new), True
        return
    too_many = max(len(before), len(after)) > _MOST_WEIGHED
    for name in list(after):
        if name in before and (is_identified(name) or too_many):
            yield before.pop(name), after.pop(name), is_identified(name)
    if not too_many:
        for old, name, same in _likeliest_first(before, after):
            if old in before and name in after:
                yield before.pop(old), after.pop(name), same
    yield from (([], kernels, True) for kernels in after.values())
    yield from ((kernels, [], True) for kernels in before.values())


def _likeliest_first(
    before: _ByVariant, after: _ByVariant
) -> list[tuple[str | None, str | None, bool]]:
    """The variants that could be one, and whether their kernels' sizes are all the same."""
    old_sizes, new_sizes = (
        {name: _sizes(kernels) for name, kernels in side.items()} for side in (before, after)
    )
    ranked = []
    for (old, ours), (new, theirs) in itertools.product(old_sizes.items(), new_sizes.items()):
        if _may_be_one(old, new):
            distance = abs(sum(k.bytes for k in before[old]) - sum(k.bytes for k in after[new]))
            rank = (ours != theirs, -(ours & theirs).total(), old != new, distance)
            ranked.append((rank, (old, new, ours == theirs)))
    return [candidate for _, candidate in sorted(ranked, key=lambda each: each[0])]


def _sizes(kernels: Sequence[Kernel]) -> Counter[tuple[str, int]]:
    return Counter((parse_kernel_name(kernel.name)[2], kernel.bytes) for kernel in kernels)


def _may_be_one(old: str | None, new: str | None) -> bool:
    """Whether two variants may be one: their first words, the processors, must not differ."""
    processors = [(name or "").partition("#")[0].partition(" ")[0] for name in (old, new)]
    return not all(processors) or processors[0] == processors[1]
