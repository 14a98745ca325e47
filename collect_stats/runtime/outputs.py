"""Holds a call's outputs against a reference's."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from collect_stats.runtime.values import Array, element_of, is_integer

# The largest `max_error` that is still right, by the coarsest type that a model computes in.
# docs/execute.md has the errors that were measured.
TOLERANCES = {"f64": 1e-4, "f32": 1e-4, "f16": 2e-2, "bf16": 1e-1, "i8": 1e-1, "f8": 2.5e-1}
_COARSE_TYPE = re.compile(r"(?<![A-Za-wyz])(b?f16|f8|[su]?i[48])(?!\d)")
_CHUNK = 1 << 20


class Difference(NamedTuple):
    """`fault` is what makes outputs wrong at any tolerance, such as another shape."""

    max_error: float | None
    fault: str | None = None
    output: int = 0  # The one with the largest error.
    is_comparable: bool = True


def tolerance_for(names: Iterable[str], outputs: Sequence[Array]) -> float:
    """The tolerance for the types that `names` mention, which are of types or of kernels."""
    elements = [element_of(each.dtype) for each in outputs]
    coarse = {each for name in (*names, *elements) for each in _COARSE_TYPE.findall(name)}
    if not coarse and elements and all(map(is_integer, elements)):
        return 0.0
    return max(TOLERANCES["i8" if "i" in each else each] for each in (*coarse, "f32"))


def difference(outputs: Sequence[Array], reference: Sequence[Array]) -> Difference:
    """The largest difference in any output, over the largest magnitude of its reference."""
    if len(outputs) != len(reference):
        fault = f"it gives {len(outputs)} outputs, and the reference {len(reference)}"
        return Difference(None, fault, is_comparable=False)
    worst = Difference(None)
    for index, (ours, theirs) in enumerate(zip(outputs, reference, strict=True)):
        if ours.shape != theirs.shape:
            fault = f"output {index + 1} has the shape {ours.shape}, the reference's {theirs.shape}"
            return Difference(None, fault, index, is_comparable=False)
        found = _difference_of(_flat(ours, theirs), _flat(theirs, theirs), index)
        if found.fault:
            return found
        if found.max_error is not None and found.max_error >= (worst.max_error or 0):
            worst = found
    return worst


def _flat(values: Array, reference: Array) -> Array:
    """The values in one row. IREE's integers have no sign, so they take the reference's."""
    kinds = {values.dtype.kind, reference.dtype.kind}
    if kinds == {"i", "u"} and values.itemsize == reference.itemsize:
        values = values.view(reference.dtype)
    return values.reshape(-1)


def _difference_of(ours: Array, theirs: Array, index: int) -> Difference:
    wide = np.complex128 if "c" in (ours.dtype.kind, theirs.dtype.kind) else np.float64
    gap = scale = 0.0
    compared = 0
    for start in range(0, len(ours), _CHUNK):
        own, other = (each[start : start + _CHUNK].astype(wide) for each in (ours, theirs))
        finite = np.isfinite(other)
        if (np.isnan(own) & ~np.isnan(other)).any():
            return Difference(None, f"output {index + 1} has a NaN where the reference has none")
        if (own != other)[np.isinf(other) | (np.isinf(own) & finite)].any():
            return Difference(None, f"output {index + 1} and the reference differ in an infinity")
        compared += int(finite.sum())
        gap = max(gap, float(np.abs(own[finite] - other[finite]).max(initial=0)))
        scale = max(scale, float(np.abs(other[finite]).max(initial=0)))
    if not compared:
        return Difference(None)
    # Against a reference of zeros, the difference itself has to serve.
    return Difference(float(f"{gap / (scale or 1):.3g}"), output=index)


def are_finite(outputs: Sequence[Array]) -> bool:
    return all(np.isfinite(each).all() for each in outputs)
