"""Steps near either end of a noisy series, where one side has too few commits to show its noise.

What the series cannot tell of its noise is taken from the other series of its metric.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean, median

from collect_stats.model.history import SHORTEST_LEVEL

# The commits that are looked at, and the longest last level among them.
_WINDOW, _LONGEST_TAIL = 30, 2 * SHORTEST_LEVEL
# Noise is a standard deviation of logarithms, so 0.05 is about 5%.
_ASSUMED_NOISE, _LEAST_NOISE = 0.05, 0.02
# For how many series the assumed noise counts, and for how many commits the usual noise does.
_WEIGHT_OF_ASSUMED, WEIGHT_OF_USUAL = 2, 8
_SPIKE_SIGMAS = 4
# Normal noise goes this far up once in 4,000 times.
_LEAST_SIGMAS = 3.5


def usual_noise(series: Iterable[Sequence[float]]) -> float:
    """The noise of a typical one of these series, at its latest commits."""
    noises = [_noise_of(values[-_WINDOW:]) for values in series if len(values) > 2]
    measured = len(noises) * median(noises) if noises else 0
    return (measured + _WEIGHT_OF_ASSUMED * _ASSUMED_NOISE) / (len(noises) + _WEIGHT_OF_ASSUMED)


def with_steps_at_ends(values: Sequence[float], steps: Sequence[int], noise: float) -> list[int]:
    """`steps`, and those that lie far outside the noise among the last and the first commits."""
    steps = list(steps)
    while True:
        start = max([len(values) - _WINDOW, 0, *steps])
        count = len(values) - start
        place = _step_in(values[start:], range(max(1, count - _LONGEST_TAIL), count), noise)
        if place is None:
            break
        steps.append(start + place)
    first = values[: min([_WINDOW, *steps])]
    place = _step_in(first, range(1, min(SHORTEST_LEVEL, len(first))), noise)
    return steps if place is None else [place, *steps]


def _noise_of(values: Sequence[float]) -> float:
    """The noise, told from the median jump between commits, which steps and spikes leave alone."""
    jumps = sorted(abs(b - a) for a, b in itertools.pairwise(_logarithms(values)))
    rank = (len(jumps) + 1) // 2
    # The share of all jumps that is typically smaller than this one of so few.
    share = (rank - 1 / 3) / (len(jumps) + 1 / 3)
    return jumps[rank - 1] / NormalDist(0, math.sqrt(2)).inv_cdf((1 + share) / 2)


def _logarithms(values: Sequence[float]) -> list[float]:
    return [math.log(max(value, 1)) for value in values]


def _step_in(values: Sequence[float], places: range, noise: float) -> int | None:
    """The likeliest of these places for a step, if it is likely enough."""
    signal = _logarithms(values)
    sigmas = {place: _sigmas(signal[:place], signal[place:], noise) for place in places}
    best = max(sigmas, key=sigmas.__getitem__, default=None)
    return best if best is not None and sigmas[best] >= _LEAST_SIGMAS else None


def _sigmas(before: list[float], after: list[float], usual: float) -> float:
    """How far a step between the two stands out, as standard deviations of normal noise."""
    old, new = median(before), median(after)
    # A fall is no news until it has held, and one slow first build looks just like one.
    if new <= old and (new == old or len(after) < SHORTEST_LEVEL or len(before) == 1):
        return 0
    shorter, own, other = (after, new, old) if len(after) <= len(before) else (before, old, new)
    if any(abs(each - own) >= abs(each - other) for each in shorter):
        return 0
    errors = [abs(each - old) for each in before] + [abs(each - new) for each in after]
    spike = _SPIKE_SIGMAS * max(usual, fmean(sorted(errors)[:-1]))
    squares = sum(min(error, spike) ** 2 for error in errors) + WEIGHT_OF_USUAL * usual**2
    freedom = len(errors) - 2 + WEIGHT_OF_USUAL
    variance = max(squares / freedom, _LEAST_NOISE**2) * (1 / len(before) + 1 / len(after))
    # A median strays further than a mean, and one spike moves a mean, so the smaller move counts.
    height = min(abs(new - old), abs(fmean(after) - old))
    # Student's t, by Wallace's approximation.
    return math.sqrt((freedom - 0.5) * math.log1p(height**2 / variance / freedom))
