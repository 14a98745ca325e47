"""Searches for the best set of choices, knowing nothing of what they are.

It opens with each choice alone, since a large model gets few compiles, and its proof has time only
for a winner with few flags. Optuna's TPE sampler then proposes whole sets from all that is known.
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
_STEPS_TO_A_NEW_POINT = 300
_MOST_HARMFUL, _LARGE_GAIN = 3, 0.85
_NOT_CHOSEN, _ABOVE_ANY_VALUE = -1, 1e30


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


class _Sampler:
    """Proposes points that are likely to be good, going by those that were scored."""

    def __init__(self, counts: Sequence[int], seed: int) -> None:
        import optuna

        self._space: dict[str, optuna.distributions.BaseDistribution] = {
            str(at): optuna.distributions.CategoricalDistribution(range(_NOT_CHOSEN, count))
            for at, count in enumerate(counts)
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
        optuna.logging.set_verbosity(verbosity)
        self._told = 0

    def propose(self, scores: dict[Point, Score]) -> Point:
        from optuna.trial import TrialState, create_trial

        for point, score in [*scores.items()][self._told :]:
            params = dict.fromkeys(self._space, _NOT_CHOSEN) | {str(at): c for at, c in point}
            value = _ABOVE_ANY_VALUE * (1 + score.excess) if score.excess else score.value
            self._study.add_trial(
                create_trial(params=params, distributions=self._space, value=value)
            )
        self._told = len(scores)
        trial = self._study.ask(self._space)
        self._study.tell(trial, state=TrialState.FAIL)  # It counts once it comes with its score.
        return frozenset((int(at), c) for at, c in trial.params.items() if c != _NOT_CHOSEN)


class Search:
    """`counts` has each tunable's number of choices. An error from `evaluate` ends the search."""

    def __init__(
        self, counts: Sequence[int], evaluate: Evaluate, *, width: int, margin: float, seed: int
    ) -> None:
        self._counts, self._seed = counts, seed
        self._evaluate, self._width, self._margin = evaluate, width, margin
        self._random = random.Random(seed)
        self._moves = [(at, choice) for at, count in enumerate(counts) for choice in range(count)]
        self.scores: dict[Point, Score] = {}
        self.best: Point = frozenset()

    def run(self, *, is_patient: bool) -> None:
        """Searches until nothing more is likely or, if `is_patient`, until nothing is left."""
        self._scored([self.best])
        self._combine(self._try_alone([move for move in self._moves if move[1] == 0]))
        sampler = _Sampler(self._counts, self._seed)
        while True:
            before, known = self.best, len(self.scores)
            self._try_proposals(sampler)
            if self.best == before:
                self._try_alone(self._moves)
            if self.best == before and (not is_patient or len(self.scores) == known):
                return

    def _scored(self, points: Sequence[Point]) -> list[Score]:
        new = [each for each in dict.fromkeys(points) if each not in self.scores]
        for start in range(0, len(new), self._width):
            batch = new[start : start + self._width]
            self.scores.update(zip(batch, self._evaluate(batch, self.best), strict=True))
        return [self.scores[each] for each in points]

    def _beats(self, one: Point, other: Point) -> bool:
        return self.scores[one].beats(self.scores[other], self._margin)

    def _batches(self, moves: Sequence[Move]) -> Iterator[list[Move]]:
        """The moves in batches that each fill the compilers, going by the best at that time."""
        batch: list[Move] = []
        for move in moves:
            batch.append(move)
            if sum(moved(self.best, [each]) not in self.scores for each in batch) == self._width:
                yield batch
                batch = []
        yield batch

    def _try_alone(self, moves: Sequence[Move]) -> dict[Move, float]:
        """Makes each move from the best point, keeps those that help, and gives their factors."""
        factors = {}
        for batch in self._batches(moves):
            start, points = self.best, {move: moved(self.best, [move]) for move in batch}
            for move, score in zip(batch, self._scored([*points.values()]), strict=True):
                factors[move] = score.over(self.scores[start])
            if helpful := [move for move in batch if self._beats(points[move], start)]:
                tried = [*(points[move] for move in helpful), moved(start, helpful)]
                self.best = min(zip(self._scored(tried), tried, strict=True), key=_by_score)[1]
        return factors

    def _combine(self, factors: dict[Move, float]) -> None:
        """Tries the sets that are likeliest to help only together.

        The moves that did most harm change the code the most. They are tried in pairs, and beside
        all that made no difference. Small gains are left out, since they may spoil such a change.
        """
        base = frozenset(move for move in self.best if factors[move] < _LARGE_GAIN)
        quiet = [move for move, factor in factors.items() if abs(factor - 1) <= self._margin]
        harmful = [move for move, factor in factors.items() if 1 / _LARGE_GAIN < factor < math.inf]
        harmful = sorted(harmful, key=lambda move: -factors[move])[:_MOST_HARMFUL]
        sets: list[Sequence[Move]] = [*itertools.combinations(harmful, 2)]
        for part in self._harmless_parts(base, quiet):
            sets += [part, *([move, *part] for move in harmful)]
        self._adopt([base, *(moved(base, moves) for moves in sets)])

    def _harmless_parts(self, base: Point, block: Sequence[Move]) -> Iterator[Sequence[Move]]:
        """The block, split until no part of it does much harm."""
        without, together = self._scored([base, moved(base, block)])
        if together.over(without) <= 1 / _LARGE_GAIN:
            yield block
        elif half := len(block) // 2:
            yield from self._harmless_parts(base, block[:half])
            yield from self._harmless_parts(base, block[half:])

    def _try_proposals(self, sampler: _Sampler) -> None:
        """Goes on until one helps, or as many as there are moves did not."""
        for _ in range(math.ceil(len(self._moves) / self._width)):
            points = [self._new_near(sampler.propose(self.scores)) for _ in range(self._width)]
            if self._adopt(points):
                return

    def _new_near(self, point: Point) -> Point:
        """The point or, if it was scored already, one that a random walk from it reaches."""
        for _ in range(_STEPS_TO_A_NEW_POINT):
            if point not in self.scores:
                break
            point = moved(point, [self._random.choice(self._moves)])
        return point

    def _adopt(self, points: Sequence[Point]) -> bool:
        """Takes the best of the points if it helps, less those of its moves that it can spare."""
        _, found = min(zip(self._scored(points), points, strict=True), key=_by_score)
        if not self._beats(found, self.best):
            return False
        start, lean = self.best, found
        # If the search ends in what follows, only a large gain is worth its many unproved moves.
        if self.scores[found].over(self.scores[start]) < _LARGE_GAIN:
            self.best = found
        waiting = [sorted(found - start)]
        while waiting:
            block = waiting.pop()
            halves = [block[: len(block) // 2], block[len(block) // 2 :]] if len(block) > 1 else []
            self._scored([lean.difference(half) for half in halves])
            for half in halves:
                self._scored([without := lean.difference(half)])
                if self._beats(found, without) or not self._beats(without, start):
                    waiting.append(half)
                else:
                    lean = without
        self.best = lean
        return True


def _by_score(scored: tuple[Score, Point]) -> Score:
    return scored[0]
