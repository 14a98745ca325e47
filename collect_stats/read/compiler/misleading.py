"""The numbers in the compiler's statistics that are not what they seem."""

from collections.abc import Mapping

from collect_stats.read.shapes import Shapes

_TRANSIENT = "transient_memory_size"


def corrected(
    stats: Mapping[str, int | None], shapes: Shapes | None, const_bytes: int
) -> tuple[dict[str, int | None], dict[str, int]]:
    """The statistics with null for what the compiler did not work out, and the lower bounds."""
    known = dict(stats)
    # It never adds up the variables, and up to 20230524 it did not add up the constants.
    if known.get("variable_size") == 0 and known.get("variable_count") != 0:
        known["variable_size"] = None
    if known.get("constant_size") == 0 and known.get("constant_count") != 0 and const_bytes:
        known["constant_size"] = None
    # It leaves out every allocation whose size is dynamic.
    transient = known.get(_TRANSIENT)
    if transient is None or shapes == "static":
        return known, {}
    if shapes == "dynamic":
        known[_TRANSIENT] = None
    return known, {_TRANSIENT: transient}
