"""The mtime column of a ninja log, whose unit depends on the system and on ninja's age."""

MS = 10**6  # In nanoseconds.
# File times come from a clock that may tick this seldom.
TICK_NS = 10 * MS
_WINDOWS_EPOCH_MS = 978_296_800_000


def mtime_ns(mtime: bytes) -> int | None:
    """Unix time, if the log has it to better than a second. The digits tell the unit."""
    if not mtime.isdigit() or not 14 <= len(mtime) <= 20:
        return None
    return int(mtime) if len(mtime) >= 18 else int(mtime) * 100 + _WINDOWS_EPOCH_MS * MS


def mtime_ms(mtime: int) -> tuple[int, int] | None:
    """Unix time, and by how much it may have been rounded down."""
    if mtime >= 10**17:
        return mtime // MS, 0 if mtime % 10**9 else 1000
    if mtime >= 10**13:
        return mtime // 10**4 + _WINDOWS_EPOCH_MS, 0 if mtime % 10**7 else 1000
    return (mtime * 1000, 1000) if mtime >= 10**8 else None
