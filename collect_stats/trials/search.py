"""Searches for the best set of choices, knowing nothing of what they are.

Most flags change nothing for a given model, so a whole block of them is tried in one compile.
That is also how a pair is found in which one flag does nothing alone and the other does harm.
Flags that do great harm alone change the code the most, so they are also tried in pairs.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

# One of a tunable's choices. A point has at most one for each tunable.
Move = tuple[int, int]
Point = frozenset[Move]

_EXCESS_MARGIN = 0.002
_DRAWS_BEFORE_GIVING_UP = 300
_MOST_HARMFUL, _LARGE_GAIN = 3, 0.85


class Score(NamedTuple):
    """Lower is better. `excess` is how far the budgets are missed, and counts first."""

    excess: float
    value: float

    def beats(self, other: "Score", margin: float) -> bool:
        if self.excess == other.excess:
            return self.value < other.value * (1 - margin)
        return not self.excess or self.excess < other.excess - _EXCESS_MARGIN

    def over(self, other: "Score") -> float:
        """Its value as a multiple of the other's; 0 or infinite if the budgets decide."""
        if self.excess != other.excess:
            return 0 if self.excess < other.excess else math.inf
        return self.value / other.value if other.value else 1


BROKEN = Score(math.inf, math.inf)
# Scores some points. It is also told the best one so far, to measure them against.
Evaluate = Callable[[Sequence[Point], Point], Sequence[Score]]


def moved(point: Point, moves: Iterable[Move]) -> Point:
    """The point with each move in place of its tunable's choice. One that it has is undone."""
    chosen = dict(point)
    for tunable, choice in moves:
        if (tunable, choice) in point:
            chosen.pop(tunable, None)
        else:
            chosen[tunable] = choice
    return frozenset(chosen.items())


class Search:
    """`counts` has each tunable's number of choices. An error from `evaluate` ends the search."""

    def __init__(
        self, counts: Sequence[int], evaluate: Evaluate, *, width: int, margin: float, seed: int
    ) -> None:
        self._evaluate, self._width, self._margin = evaluate, width, margin
        self._random = random.Random(seed)
        # Every tunable's likeliest choice comes before any second one.
        moves = ((at, choice) for at, count in enumerate(counts) for choice in range(count))
        self._moves = sorted(moves, key=lambda move: move[1] > 0)
        self._is_quiet: dict[Move, bool] = {}  # Whether it made no difference, when last tried.
        self._factors: dict[Move, float] = {}  # By how much it multiplied the value then.
        self.scores: dict[Point, Score] = {}
        self.best: Point = frozenset()

    def run(self, *, is_patient: bool) -> None:
        """Searches until nothing more is likely or, if `is_patient`, until nothing is left."""
        self._scored([self.best])
        self._try_alone([move for move in self._moves if move[1] == 0])
        self._combine_the_harmful()
        self._try_alone([move for move in self._moves if move[1] > 0])
        while True:
            before = self.best
            self._try_together()
            if self.best == before:
                self._try_alone(self._moves)
            if self.best == before:
                self._try_at_random(None if is_patient else len(self._moves))
            if self.best == before:
                return

    def _scored(self, points: Sequence[Point]) -> list[Score]:
        new = [each for each in dict.fromkeys(points) if each not in self.scores]
        for start in range(0, len(new), self._width):
            batch = new[start : start + self._width]
            self.scores.update(zip(batch, self._evaluate(batch, self.best), strict=True))
        return [self.scores[each] for each in points]

    def _beats(self, one: Point, other: Point) -> bool:
        return self.scores[one].beats(self.scores[other], self._margin)

    def _batches(
        self, point_of: Callable[[Move], Point], moves: Sequence[Move]
    ) -> Iterator[list[Move]]:
        """The moves in batches that each fill the compilers, going by the best at that time."""
        batch: list[Move] = []
        for move in moves:
            batch.append(move)
            if sum(point_of(each) not in self.scores for each in batch) == self._width:
                yield batch
                batch = []
        yield batch

    def _try_alone(self, moves: Sequence[Move]) -> None:
        """Makes each move from the best point, and keeps those that help."""
        for batch in self._batches(lambda move: moved(self.best, [move]), moves):
            start, points = self.best, {move: moved(self.best, [move]) for move in batch}
            self._scored([*points.values()])
            helpful = [move for move in batch if self._beats(points[move], start)]
            for move in batch:
                self._is_quiet[move] = move not in helpful and not self._beats(start, points[move])
                self._factors[move] = self.scores[points[move]].over(self.scores[start])
            if helpful:
                tried = [*(points[move] for move in helpful), moved(start, helpful)]
                self.best = min(zip(self._scored(tried), tried, strict=True), key=_by_score)[1]

    def _combine_the_harmful(self) -> None:
        """Tries the most harmful moves in pairs, and each beside all that made no difference.

        Small gains are left out of these, since they suit the code as it is and may spoil another.
        """
        base = frozenset(move for move in self.best if self._factors[move] < _LARGE_GAIN)
        quiet = [move for move in self._factors if self._is_quiet[move]]
        harmful = [m for m, factor in self._factors.items() if 1 / _LARGE_GAIN < factor < math.inf]
        harmful = sorted(harmful, key=lambda move: -self._factors[move])[:_MOST_HARMFUL]
        sets = [*([move, *quiet] for move in harmful), *itertools.combinations(harmful, 2)]
        if sets:
            self._adopt([moved(base, moves) for moves in sets])

    def _try_together(self) -> None:
        """Tries each move that makes a difference, alone and then beside all that make none."""
        quiet = {at: choice for at, choice in self._moves[::-1] if self._is_quiet[at, choice]}
        block = sorted(move for move in quiet.items() if move[0] not in dict(self.best))
        loud = [move for move in self._moves if not self._is_quiet[move]]
        start = self.best
        self._try_alone(loud)
        if self.best != start:
            return
        loud.sort(key=lambda move: self.scores[moved(start, [move])].value)
        for harmless in self._harmless_parts(block):
            if self._adopt([moved(start, harmless)]):
                return
            for at in range(0, len(loud), self._width):
                batch = loud[at : at + self._width]
                if self._adopt([moved(start, [*harmless, move]) for move in batch]):
                    return

    def _harmless_parts(self, block: Sequence[Move]) -> Iterator[Sequence[Move]]:
        """The block, split until no part of it does harm."""
        if not block:
            return
        self._scored([point := moved(self.best, block)])
        if not self._beats(self.best, point):
            yield block
        elif half := len(block) // 2:
            yield from self._harmless_parts(block[:half])
            yield from self._harmless_parts(block[half:])

    def _try_at_random(self, patience: int | None) -> None:
        """Makes a few moves at once, until that helps or `patience` points did not."""
        # A move that changes something by itself is the likelier to matter beside another.
        weights = [1 if self._is_quiet[move] else 3 for move in self._moves]
        known = len(self.scores)
        while self._moves and (patience is None or len(self.scores) < known + patience):
            draws = (
                moved(self.best, self._random.choices(self._moves, weights, k=count))
                for count in self._random.choices((2, 2, 3, 5), k=_DRAWS_BEFORE_GIVING_UP)
            )
            new = [each for each in dict.fromkeys(draws) if each not in self.scores]
            if not new or self._adopt(new[: self._width]):
                return

    def _adopt(self, points: Sequence[Point]) -> bool:
        """Takes the best of the points if it helps, less those of its moves that it can spare."""
        _, found = min(zip(self._scored(points), points, strict=True), key=_by_score)
        if not self._beats(found, self.best):
            return False
        start, self.best = self.best, found
        waiting = [sorted(found - start)]
        while waiting:
            block = waiting.pop()
            halves = [block[: len(block) // 2], block[len(block) // 2 :]] if len(block) > 1 else []
            self._scored([self.best.difference(half) for half in halves])
            for half in halves:
                self._scored([without := self.best.difference(half)])
                if self._beats(found, without) or not self._beats(without, start):
                    waiting.append(half)
                else:
                    self.best = without
        return True


def _by_score(scored: tuple[Score, Point]) -> Score:
    return scored[0]
