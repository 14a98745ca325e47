"""Where the level of a noisy series moves."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from collect_stats.analyse.history.ends import WEIGHT_OF_USUAL
from collect_stats.model.history import SHORTEST_LEVEL

SMALLEST_STEP = 0.05
_SPIKE_SIGMAS = 3.5
_PENALTY_PER_LOG_LENGTH = 4.5
_LEAST_PENALTY = 22.0
_MAD_TO_SIGMA = 1.4826


def find_steps(values: Sequence[float], usual_noise: float = 0) -> list[int]:
    """The index of the first value of each new level, in a metric with this `usual_noise`."""
    if len(values) < 2 * SHORTEST_LEVEL:
        return []
    # Noise in a time is proportional to it, so it is even on a logarithmic scale.
    signal = np.log(np.maximum(np.array(values, dtype=float), 1))
    signal -= np.median(signal)
    level = _running_median(signal)
    rough = max(_MAD_TO_SIGMA * float(np.median(np.abs(np.diff(signal)))) / np.sqrt(2), 0.005)
    signal = np.where(np.abs(signal - level) > _SPIKE_SIGMAS * rough, level, signal)
    # The median's estimate of the noise is safe from steps but itself noisy; this one is steadier.
    jumps = np.minimum(np.abs(np.diff(signal)), 4 * rough)
    sigma = max(float(np.sqrt(np.mean(jumps**2) / 2)), 0.005)
    # A short series may look calm by chance.
    sigma += max(usual_noise - sigma, 0) * WEIGHT_OF_USUAL / (WEIGHT_OF_USUAL + len(jumps))

    penalty = max(_PENALTY_PER_LOG_LENGTH * np.log(len(signal)), _LEAST_PENALTY)
    sums = np.concatenate([[0], np.cumsum(signal / sigma)])
    edges = _best_edges(sums, _likely_edges(sums, penalty / 4), penalty)
    for index in range(1, len(edges) - 1):
        start, end = edges[index - 1], edges[index + 1]
        edges[index] = start + _expected_place(signal[start:end] / sigma, edges[index] - start)
    levels = [np.median(signal[start:end]) for start, end in itertools.pairwise(edges)]
    steps = zip(edges[1:-1], np.abs(np.diff(levels)), strict=True)
    return [int(edge) for edge, height in steps if height >= np.log1p(SMALLEST_STEP)]


def _running_median(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The signal without whatever is too short to be a level."""
    reach = SHORTEST_LEVEL - 1
    windows = sliding_window_view(np.pad(signal, reach, mode="reflect"), 2 * reach + 1)
    return np.sort(windows)[:, reach]


def _likely_edges(sums: NDArray[np.float64], least_gain: float) -> list[int]:
    """Both ends, and the best place to split each of many overlapping windows of every size.

    `sums` are the signal's running sums. A split's gain is the squared error that it saves.
    """
    length = len(sums) - 1
    edges, width = {0, length}, length
    while width >= 2 * SHORTEST_LEVEL:
        starts = np.append(np.arange(0, length - width, width // 4), length - width)[:, None]
        left = np.arange(SHORTEST_LEVEL, width - SHORTEST_LEVEL + 1)
        whole = sums[starts + width] - sums[starts]
        excess = sums[starts + left] - sums[starts] - whole * (left / width)
        gains = excess**2 * (width / (left * (width - left)))
        places = starts[:, 0] + left[gains.argmax(axis=1)]
        edges.update(places[gains.max(axis=1) > least_gain].tolist())
        width = max(width // 2, 2 * SHORTEST_LEVEL) if width > 2 * SHORTEST_LEVEL else 0
    return sorted(edges)


def _best_edges(sums: NDArray[np.float64], likely: list[int], penalty: float) -> list[int]:
    """Those of `likely` that leave the least squared error, if each level costs `penalty`."""
    places, sums = np.array(likely), sums[likely]
    # Of the best levels up to each place: their cost, and where the last of them starts.
    costs, starts = np.zeros(len(places)), [0]
    for end in range(1, len(places)):
        lengths = places[end] - places[:end]
        options = costs[:end] + penalty - (sums[end] - sums[:end]) ** 2 / lengths
        options[lengths < SHORTEST_LEVEL] = np.inf
        starts.append(int(options.argmin()))
        costs[end] = options[starts[end]]
    chosen = [len(places) - 1]
    while chosen[-1]:
        chosen.append(starts[chosen[-1]])
    return [likely[index] for index in reversed(chosen)]


def _expected_place(signal: NDArray[np.float64], found: int) -> int:
    """The mean of the likely places of one step, which strays less than the likeliest one."""
    before, after = signal[:found].mean(), signal[found:].mean()
    fit = np.cumsum((signal - after) ** 2 - (signal - before) ** 2)[:-1] / 2
    weights = np.exp(fit - fit.max())
    return round(float(np.average(np.arange(1, len(signal)), weights=weights)))
