"""Whether the lines of a ninja log can be put on one clock. Nothing in it marks a new build."""

from collect_stats.read.ninja.lines import LogLine

MS = 10**6  # In nanoseconds.
# File times come from a clock that may tick this seldom.
TICK_NS = 10 * MS
# Within one build, mtime less the logged time agrees to about a second.
_TOLERANCE_MS = 1000
_WINDOWS_EPOCH_MS = 978_296_800_000


def mtime_ns(mtime: bytes) -> int | None:
    """Unix time, if the log has it to better than a second. The digits tell the unit."""
    if not mtime.isdigit() or not 14 <= len(mtime) <= 20:
        return None
    return int(mtime) if len(mtime) >= 18 else int(mtime) * 100 + _WINDOWS_EPOCH_MS * MS


def _mtime_ms(mtime: bytes) -> tuple[int, int] | None:
    """Unix time and its resolution."""
    if (exact := mtime_ns(mtime)) is not None:
        return exact // MS, 0
    return (int(mtime) * 1000, 1000) if mtime.isdigit() and 9 <= len(mtime) < 14 else None


class ClockWatch:
    """Sees the lines in order, and keeps the first sign of several builds or of a rewrite."""

    def __init__(self) -> None:
        self.doubt: str | None = None
        self._last_end = 0
        self._regenerated = False
        self._latest_beginning: int | None = None

    def see(self, line: LogLine, *, repeats_output: bool) -> None:
        start, end, mtime, path, _ = line
        if repeats_output:
            self.doubt = "an output is logged twice, so the log holds several builds"
        elif end < self._last_end:
            self.doubt = "end times fall, so the log holds several builds or was rewritten"
        elif self._regenerated and not path.endswith(b"build.ninja"):
            self.doubt = "build.ninja was regenerated, which restarts ninja's clock"
        elif dated := _mtime_ms(mtime):
            # The mtime lies between the command's start and end, which bounds when ninja began.
            if self._latest_beginning is None:
                self._latest_beginning = dated[0] + dated[1] - start
            elif dated[0] - end > self._latest_beginning + _TOLERANCE_MS:
                self.doubt = "the outputs' mtimes point to builds that began at different times"
        self._last_end = end
        self._regenerated = self._regenerated or path == b"build.ninja"
