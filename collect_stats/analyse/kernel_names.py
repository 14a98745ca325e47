"""What a kernel's name tells: its function, its place in it, and the shape it works on."""

import functools
import re
from typing import NamedTuple

_NAME = re.compile(r"(.*?)_dispatch_(\d{1,9})(?:_(.*))?|(_encoding)_(\d{1,9})(?:_(.*))?", re.DOTALL)
# Initializers are numbered as unsteadily as dispatches, and PTX spells `$` as `_`.
_UNSTABLE_SUFFIX = re.compile(r"(?<=^_initializer)_\d+$|[$_]async$")
_TYPE = r"(?:[su]?i\d+|b?f\d+\w*|index|complex\w*)"
_SHAPE = re.compile(rf"((?:\d+|D)(?:x(?:\d+|D))*)((?:x{_TYPE})*)")
_TYPES = re.compile(rf"{_TYPE}(?:x{_TYPE})*")


class KernelName(NamedTuple):
    function: str
    ordinal: int
    # One key for each tier of matching, from strict to loose. None where a tier does not apply.
    keys: tuple[object, ...]


TIERS = 3


def parse_kernel_name(name: str) -> KernelName:
    match = _NAME.fullmatch(name)
    if not match:
        return KernelName("", 0, (name, None, None))
    function, ordinal, rest = match.group(1, 2, 3) if match[2] else match.group(4, 5, 6)
    return KernelName(_steady_function(function), int(ordinal), _keys(rest or ""))


@functools.lru_cache(maxsize=4096)
def _steady_function(function: str) -> str:
    return _UNSTABLE_SUFFIX.sub("", function)


@functools.lru_cache(maxsize=1 << 16)
def _keys(description: str) -> tuple[object, ...]:
    dimensions: list[str] = []
    element_type = ""
    for word in description.split("_"):
        if not dimensions and (shape := _SHAPE.fullmatch(word)):
            dimensions, element_type = shape[1].split("x"), shape[2].removeprefix("x")
        elif not element_type and _TYPES.fullmatch(word):
            element_type = word
    telling = tuple(size for size in dimensions if size != "1")
    static = tuple(size for size in telling if size != "D")
    return description, (telling, element_type) if telling else None, static or None
