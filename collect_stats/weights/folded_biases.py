"""Finds the biases of scaled weights, by working out what they must be."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from collect_stats.model.grouping import grouped
from collect_stats.weights.confirming import TensorCopy
from collect_stats.weights.folding import F32_BYTES, PER_BLOCK, TOLERANCE, Folded
from collect_stats.weights.pools import BlockRow
from collect_stats.weights.source_tensor import FLOAT_TYPES, Elements, SourceTensor, floats_of

# A normalisation's scale, bias, mean and variance, as PyTorch and Keras name them.
_NORMS = (
    ("weight", "bias", "running_mean", "running_var"),
    ("gamma", "beta", "moving_mean", "moving_variance"),
)
_WEIGHT = re.compile(r"(?:weight|kernel)$")
_LARGEST_EPSILON = 0.011
_LEAST_CHANNELS = 4
_MOST_TRIED = 8


class _Norm(NamedTuple):
    bias: SourceTensor
    values: Elements  # A row for each name of `_NORMS`.


class _Expected(NamedTuple):
    tensor: SourceTensor
    values: Elements
    slack: Elements


def folded_biases(
    pools: BlockRow, scaled: Sequence[TensorCopy], tensors: Sequence[SourceTensor]
) -> list[TensorCopy]:
    """Finds the biases that belong to the `scaled` copies, and claims their places."""
    if not scaled:
        return []
    vectors = {t.name: t for t in tensors if t.type in FLOAT_TYPES and len(t.axes) == 1}
    norms = grouped((each.values.shape[1], each) for each in _norms(vectors))
    matches = (match for copy in scaled for match in copy.matches[0] if isinstance(match, Folded))
    waiting = [each for match in matches for each in _expected(match, vectors, norms)]
    copies = []
    for low, count, data in pools.unclaimed():
        heads = np.frombuffer(data, "<f4", len(data) // F32_BYTES)[::PER_BLOCK][:count]
        order = np.argsort(heads)
        ends = [[each.values[0] + side * each.slack[0] for each in waiting] for side in (-1, 1)]
        firsts, lasts = np.searchsorted(heads[order].astype("f8"), np.nan_to_num(ends, nan=np.inf))
        for number in np.flatnonzero(firsts < lasts)[::-1].tolist():
            blocks = low + order[firsts[number] : lasts[number]][:_MOST_TRIED]
            found = (_copy_at(pools, block, waiting[number]) for block in blocks.tolist())
            if copy := next(filter(None, found), None):
                pools.claim(copy.block, copy.size)
                copies.append(copy)
                del waiting[number]
    return copies


def _whole(tensor: SourceTensor) -> Elements:
    return floats_of(tensor, 0, tensor.axes[0]).astype("f8")


def _norms(vectors: Mapping[str, SourceTensor]) -> Iterator[_Norm]:
    for name, words in ((name, words) for name in vectors for words in _NORMS):
        if name.endswith(words[-1]):
            own = [vectors.get(name.removesuffix(words[-1]) + word) for word in words]
            if len(four := [t for t in own if t and t.axes == vectors[name].axes]) == len(words):
                yield _Norm(four[1], np.stack([_whole(each) for each in four]))


def _expected(
    weight: Folded, vectors: Mapping[str, SourceTensor], norms: Mapping[int, Sequence[_Norm]]
) -> Iterator[_Expected]:
    """What its bias may have become: scaled alone, or shifted by a normalisation of that scale."""
    scales = weight.scales
    assert scales is not None
    if len(scales) < _LEAST_CHANNELS:
        return
    own, bias = vectors.get(_WEIGHT.sub("bias", weight.tensor.name)), np.zeros(len(scales))
    if own and own.axes == scales.shape and (bias := _whole(own)).any():
        yield _Expected(own, bias * scales, 2 * TOLERANCE * np.abs(bias * scales))
    for norm in norms.get(len(scales), ()):
        gamma, beta, mean, variance = norm.values
        with np.errstate(all="ignore"):
            telling = np.nanargmax(np.abs(scales))
            epsilon = (gamma[telling] / scales[telling]) ** 2 - variance[telling]
        if abs(epsilon) <= _LARGEST_EPSILON + 4 * TOLERANCE * variance[telling]:
            terms = np.abs(beta) + (np.abs(bias) + np.abs(mean)) * np.abs(scales)
            yield _Expected(norm.bias, beta + (bias - mean) * scales, 2 * TOLERANCE * terms)


def _copy_at(pools: BlockRow, block: int, expected: _Expected) -> TensorCopy | None:
    size, gap = F32_BYTES * len(expected.values), pools.gap_at(block)
    if not gap or len(data := pools.between(block, gap.end)[:size]) < size:
        return None
    # A channel whose weights are all 0 tells nothing of its scale.
    known = np.isfinite(expected.values)
    with np.errstate(all="ignore"):
        is_near = np.abs(np.frombuffer(data, "<f4") - expected.values) <= expected.slack
    if is_near[known].all() and len(np.unique(expected.values[known])) >= _LEAST_CHANNELS:
        return TensorCopy(block, size, "folded", ([Folded(expected.tensor, size)],))
    return None
