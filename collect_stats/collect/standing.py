"""What a build's manifest says of one module."""

from typing import NamedTuple


class Standing(NamedTuple):
    is_removed: bool = False
    outdated_by: str | None = None
    model_path: str | None = None
    imported_from: str | None = None
    made_from: tuple[str, ...] = ()  # The real paths of the modules among its inputs.
    command: bytes = b""  # Empty if another edge writes the statistics.
    has_outdated_stats: bool = False
