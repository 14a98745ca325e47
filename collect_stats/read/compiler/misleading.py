"""The numbers in the compiler's statistics that are not what they seem."""

from collections.abc import Mapping

from collect_stats.model.shapes import Shapes

_TRANSIENT = "transient_memory_size"


def corrected(
    stats: Mapping[str, int | None], shapes: Shapes | None
) -> tuple[dict[str, int | None], dict[str, int]]:
    """The statistics with null for what the compiler did not work out, and the lower bounds."""
    known = dict(stats)
    # It never adds up the variables, and up to 20230524 it did not add up the constants.
    for kind in ("variable", "constant"):
        if known.get(f"{kind}_size") == 0 and known.get(f"{kind}_count") != 0:
            known[f"{kind}_size"] = None
    # It leaves out every allocation whose size is dynamic.
    transient = known.get(_TRANSIENT)
    if transient is None or shapes == "static":
        return known, {}
    if shapes == "dynamic":
        known[_TRANSIENT] = None
    return known, {_TRANSIENT: transient}
