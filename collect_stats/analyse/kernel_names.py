"""What a kernel's name tells: its function, its place in it, and the shape it works on."""

import functools
import re
from collections.abc import Callable

_NAME = re.compile(r"(.*?)_dispatch_(\d{1,9})(?:_(.*))?|(_encoding)_(\d{1,9})(?:_(.*))?", re.DOTALL)
# Initializers are numbered as unsteadily as dispatches, and PTX spells `$` as `_`.
_UNSTABLE_SUFFIX = re.compile(r"(?<=^_initializer)_\d+$|[$_]async$")
_TYPE = r"(?:[su]?i\d+|b?f\d+\w*|index|complex\w*)"
_SHAPE = re.compile(rf"((?:\d+|D)(?:x(?:\d+|D))*)((?:x{_TYPE})*)")
_TYPES = re.compile(rf"{_TYPE}(?:x{_TYPE})*")

_PRODUCT, _CONVOLUTION, _POOLING, _SOFTMAX = "product", "convolution", "pooling", "softmax"
_ARITHMETIC, _MOVE = "arithmetic", "move"
_OWN_WORK = ("attention", "fft", "scan", "scatter", "sort", "topk")
WORK = (_PRODUCT, _CONVOLUTION, _POOLING, _SOFTMAX, _MOVE, _ARITHMETIC, *_OWN_WORK)
# The work that a description's start may stand for. The first that fits counts. Later releases
# name a kernel by the form of its loops, so their `conv` may be a pooling, and their `reduction`
# anything that sums. A convolution with a window of one is a product.
_WORK_BY_START = (
    (r"(depthwise_)?conv_\dd", {_CONVOLUTION, _PRODUCT}),
    (r"conv", {_CONVOLUTION, _POOLING}),
    (r"pooling", {_POOLING}),
    (r"(quantized_)?(batch_)?(matmul|mmt4d|matvec|vecmat|dot|contract)", {_PRODUCT}),
    (r"softmax", {_SOFTMAX}),
    (r"reduction|reduce", {_PRODUCT, _CONVOLUTION, _POOLING, _SOFTMAX}),
    (r"elementwise|broadcast", {_ARITHMETIC, _MOVE}),
    (r"transpose|(un)?pack|(un)?set_encoding|encode|copy|slow_memcpy|fill", {_MOVE}),
    *((word, {word}) for word in _OWN_WORK),
)


def parse_kernel_name(name: str) -> tuple[str, int, str]:
    """The function, the ordinal in it, and the description that follows."""
    match = _NAME.fullmatch(name)
    if not match:
        return "", 0, name
    function, ordinal, rest = match.group(1, 2, 3) if match[2] else match.group(4, 5, 6)
    return _steady_function(function), int(ordinal), rest or ""


@functools.lru_cache(maxsize=4096)
def _steady_function(function: str) -> str:
    return _UNSTABLE_SUFFIX.sub("", function)


@functools.lru_cache(maxsize=1 << 16)
def _shape(description: str) -> tuple[tuple[str, ...], str]:
    """The dimensions other than 1, and the element type."""
    dimensions: list[str] = []
    element_type = ""
    for word in description.split("_"):
        if not dimensions and (shape := _SHAPE.fullmatch(word)):
            dimensions, element_type = shape[1].split("x"), shape[2].removeprefix("x")
        elif not element_type and _TYPES.fullmatch(word):
            element_type = word
    return tuple(size for size in dimensions if size != "1"), element_type


@functools.lru_cache(maxsize=1 << 16)
def possible_work(description: str) -> frozenset[str]:
    """Those of `WORK` that the kernel may do. `generic`, or an unknown word, rules none out."""
    for start, work in _WORK_BY_START:
        if re.match(rf"(?:{start})(?:_|$)", description):
            return frozenset(work)
    return frozenset(WORK)


def _typed_dimensions(description: str) -> object:
    shape = _shape(description)
    return shape if shape[0] else None


def _static_dimensions(description: str) -> object:
    return tuple(size for size in _shape(description)[0] if size != "D") or None


# What two kernels must share in each tier of matching, from strict to loose. None never matches.
TIERS: tuple[Callable[[str], object], ...] = (str, _typed_dimensions, _static_dimensions)
