"""Bounds on input, far above real use. docs/inputs.md lists them."""

from collect_stats.errors import FormatError

MIB = 1 << 20

LOG_LINE_BYTES = 4 * MIB
LOG_BYTES = 2048 * MIB
REPORT_BYTES = 512 * MIB
CONFIG_BYTES = 64 * MIB
TOML_BYTES = 16 * MIB
TREE_DEPTH = 32
SEGMENTS = 500_000
KERNELS = 500_000
NAME_BYTES = 16_384
# The most that is read in one piece: the VM FlatBuffer, an executable, a zip directory.
PIECE_BYTES = 1024 * MIB


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FormatError(f"{count:,} {what} is past the limit of {limit:,}")
