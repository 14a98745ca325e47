"""The compiler's `scheduling_stats.json`."""

from typing import Any

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath, naming, require_regular
from collect_stats.read.text import decode_json, read_text

_WHAT = "a statistics file from --iree-scheduling-dump-statistics-format=json"


def read_stream_stats(path: StrPath) -> dict[str, int]:
    with naming(path):
        require_regular(path)
        document = decode_json(read_text(path, limits.CONFIG_BYTES), dict[str, Any], _WHAT)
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
