"""Where the level of a noisy series moves."""

import itertools
from collections.abc import Sequence

import numpy as np
import ruptures
from numpy.typing import NDArray
from scipy.ndimage import median_filter

# A level must hold for this many commits; anything shorter cannot be told from a spike.
SHORTEST_LEVEL = 3
SMALLEST_STEP = 0.05
_SPIKE_SIGMAS = 3.5
_PENALTY_PER_LOG_LENGTH = 4.5
_LEAST_PENALTY = 22.0
_MAD_TO_SIGMA = 1.4826


def find_steps(values: Sequence[int]) -> list[int]:
    """The index of the first value of each new level."""
    if len(values) < 2 * SHORTEST_LEVEL:
        return []
    # Noise in a time is proportional to it, so it is even on a logarithmic scale.
    signal = np.log(np.maximum(np.array(values, dtype=float), 1))
    signal -= np.median(signal)
    level = median_filter(signal, size=2 * SHORTEST_LEVEL - 1, mode="mirror")
    rough = max(_MAD_TO_SIGMA * float(np.median(np.abs(np.diff(signal)))) / np.sqrt(2), 0.005)
    signal = np.where(np.abs(signal - level) > _SPIKE_SIGMAS * rough, level, signal)
    # The median's estimate of the noise is safe from steps but itself noisy; this one is steadier.
    jumps = np.minimum(np.abs(np.diff(signal)), 4 * rough)
    sigma = max(float(np.sqrt(np.mean(jumps**2) / 2)), 0.005)

    penalty = max(_PENALTY_PER_LOG_LENGTH * np.log(len(signal)), _LEAST_PENALTY)
    detector = ruptures.KernelCPD(kernel="linear", min_size=SHORTEST_LEVEL)
    edges = [0, *detector.fit(signal / sigma).predict(pen=penalty)]
    for index in range(1, len(edges) - 1):
        start, end = edges[index - 1], edges[index + 1]
        edges[index] = start + _expected_place(signal[start:end] / sigma, edges[index] - start)
    levels = [np.median(signal[start:end]) for start, end in itertools.pairwise(edges)]
    steps = zip(edges[1:-1], np.abs(np.diff(levels)), strict=True)
    return [int(edge) for edge, height in steps if height >= np.log1p(SMALLEST_STEP)]


def _expected_place(signal: NDArray[np.float64], found: int) -> int:
    """The mean of the likely places of one step, which strays less than the likeliest one."""
    before, after = signal[:found].mean(), signal[found:].mean()
    fit = np.cumsum((signal - after) ** 2 - (signal - before) ** 2)[:-1] / 2
    weights = np.exp(fit - fit.max())
    return round(float(np.average(np.arange(1, len(signal)), weights=weights)))
