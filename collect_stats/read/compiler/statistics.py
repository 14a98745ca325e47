"""The compiler's `scheduling_stats.json`, and the numbers in it that are not what they seem."""

from collections.abc import Mapping
from typing import Any

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming
from collect_stats.read.shapes import Shapes
from collect_stats.read.text import decode_json, read_found_text

_TRANSIENT = "transient_memory_size"
_WHAT = "a statistics file from --iree-scheduling-dump-statistics-format=json"


def read_stream_stats(path: StrPath) -> dict[str, int]:
    with naming(path):
        document = decode_json(read_found_text(path, limits.CONFIG_BYTES), dict[str, Any], _WHAT)
        return stream_stats_in(document)


def stream_stats_in(document: dict[str, Any]) -> dict[str, int]:
    """Every number, by its key with `_` for `-`."""
    groups = document.get("stream-aggregate")
    if not isinstance(groups, dict):
        raise FormatError(f"is not {_WHAT}: it has no stream-aggregate")
    stats: dict[str, int] = {}
    for group, numbers in groups.items():
        for key, value in numbers.items() if isinstance(numbers, dict) else [(group, numbers)]:
            name = key.replace("-", "_")
            if type(value) is int and 0 <= value < 2**63:
                stats[f"{group}_{name}" if name in stats else name] = value
            elif name == "dispatch_count":
                raise FormatError(f"its dispatch-count is {value!r}, not a count")
    return stats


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
