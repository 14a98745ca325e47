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


def _aligned(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


_GROWING: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.muli": operator.mul,
    "arith.maxui": max,
    "arith.maxsi": max,
    "util.align": _aligned,
}
_OTHERS: dict[str, Callable[[int, int], int]] = {
    "arith.subi": operator.sub,
    "arith.minui": min,
    "arith.minsi": min,
    "arith.divui": operator.floordiv,
    "arith.divsi": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.remsi": operator.mod,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_CASTS = ("arith.index_cast", "arith.index_castui", "arith.extui", "arith.extsi", "arith.trunci")
_CONSTANT = re.compile(r" (?:(-?\d+) : (?:index|i\d+)|(true|false))\b")


def evaluate(operation: Operation, operands: Sequence[object]) -> Number:
    """None for all that is not sure, such as what depends on a sign or might wrap around."""
    name, text = operation.name, operation.text
    if name == "arith.constant":
        if not (found := _CONSTANT.match(text)):
            return None
        return int(found[1]) if found[1] else int(found[2] == "true")
    if name == "hal.buffer_view.dim":
        return AtLeast(0)
    least = [each.least if isinstance(each, AtLeast) else each for each in operands]
    numbers = [each for each in least if isinstance(each, int) and each >= 0]
    if not numbers or len(numbers) < len(operands):
        return None
    exact = least == list(operands)
    if name == "arith.cmpi" and exact:
        return int(_COMPARISONS[text.split(",")[0][-2:]](*numbers))
    compute = _GROWING.get(name) or (_OTHERS.get(name) if exact else None)
    try:
        if name in _CASTS and ": i1 " not in text:
            result = numbers[0]
        elif compute:
            result = compute(*numbers)
        else:
            return None
    except ZeroDivisionError:
        return None
    widths = [int(bits) for bits in re.findall(r"\bi(\d+)\b", text)]
    if not 0 <= result < 1 << max(min(widths, default=64) - 1, 1):
        return None
    return result if exact else AtLeast(result)
