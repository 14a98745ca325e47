"""The dispatches of a dump of the flow or the stream phase."""

import re
from typing import NamedTuple

from collect_stats.read.compiler.ir_text import SYMBOL, Dump, Place, location_of, unquoted

_DISPATCH = re.compile(r"( +)(?:%[^=]* = )?(?:flow|stream\.cmd)\.dispatch (?=[@{])")
_ENTRY_POINT = re.compile(rf"{SYMBOL}(?:::{SYMBOL})?::{SYMBOL}")


class Dispatched(NamedTuple):
    """`places` are those of the first dispatch."""

    executable: str
    count_of_dispatches: int
    places: tuple[Place, ...]


def dispatches_by_kernel(dump: Dump) -> dict[str, Dispatched]:
    found: dict[str, Dispatched] = {}
    lines = iter(dump.lines)
    for line in lines:
        if not (dispatch := _DISPATCH.match(line)):
            continue
        last = line
        if line.endswith("{"):
            last = next((each for each in lines if each.startswith(f"{dispatch[1]}}}")), "")
        # A dispatch may name an entry point for each variant of a hand-written executable.
        named = {unquoted(each[3]): unquoted(each[1]) for each in _ENTRY_POINT.finditer(line)}
        for name, executable in named.items():
            before = found.get(name, Dispatched(executable, 0, ()))
            places = before.places or dump.places(location_of(last))
            found[name] = Dispatched(executable, before.count_of_dispatches + 1, places)
    return found
