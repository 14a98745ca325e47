"""The integer arithmetic with which a module works out its sizes, branches and loops."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from collect_stats.runtime.stream_program import Operation


class AtLeast(NamedTuple):
    """A number that depends on a dynamic dimension, with its value when that is 0."""

    least: int


Number = int | AtLeast | None


def _ceiling(value: int, divisor: int) -> int:
    return -(-value // divisor)


def _truncated(value: int, divisor: int) -> int:
    return value // divisor if (value < 0) == (divisor < 0) else _ceiling(value, divisor)


# These never shrink when an operand grows.
_GROWING: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "muli": operator.mul,
    "maxui": max,
    "maxsi": max,
    "minui": min,
    "minsi": min,
}
# These never shrink when their first operand grows.
_SCALING: dict[str, Callable[[int, int], int]] = {
    "align": lambda value, alignment: _ceiling(value, alignment) * alignment,
    "divui": operator.floordiv,
    "divsi": _truncated,
    "floordivsi": operator.floordiv,
    "ceildivui": _ceiling,
    "ceildivsi": _ceiling,
    "shli": lambda value, bits: value << min(bits, 64),
    "shrui": operator.rshift,
    "shrsi": operator.rshift,
}
_OTHERS: dict[str, Callable[[int, int], int]] = {
    "subi": operator.sub,
    "remui": operator.mod,
    "remsi": lambda value, divisor: value - _truncated(value, divisor) * divisor,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_CASTS = ("index_cast", "index_castui", "extui", "extsi", "trunci")
_CONSTANT = re.compile(r" (?:(-?\d+) : (?:index|i\d+)|(true|false))\b")


def evaluate(operation: Operation, operands: Sequence[object]) -> Number:
    """None for all that is not sure, such as what might wrap around."""
    dialect, _, name = operation.name.partition(".")
    text = operation.text
    if dialect not in ("arith", "util"):
        return None
    if name == "constant":
        if not (found := _CONSTANT.match(text)):
            return None
        return int(found[1]) if found[1] else int(found[2] == "true")
    least = [each.least if isinstance(each, AtLeast) else each for each in operands]
    numbers = [each for each in least if isinstance(each, int)]
    if not numbers or len(numbers) < len(operands):
        return None
    exact = least == list(operands)
    predicate = text.split(",")[0].strip() if name == "cmpi" else ""
    is_unsigned = name.endswith("ui") or predicate.startswith("u")
    if min(numbers) < 0 and (is_unsigned or not exact):
        return None
    if predicate:
        return int(_COMPARISONS[predicate[-2:]](*numbers)) if exact else None
    compute = _GROWING.get(name)
    if isinstance(operands[-1], int):
        compute = compute or _SCALING.get(name) or (_OTHERS.get(name) if exact else None)
    try:
        if name in _CASTS and (is_unsigned or ": i1 " not in text):
            result = numbers[0]
        elif compute:
            result = compute(*numbers)
        else:
            return None
    except (ZeroDivisionError, ValueError):
        return None
    bits = min(map(int, re.findall(r"\bi(\d+)\b", text)), default=64)
    if not (0 <= result <= 1 if bits == 1 else -(1 << bits - 1) <= result < 1 << bits - 1):
        return None
    return result if exact else AtLeast(result)
