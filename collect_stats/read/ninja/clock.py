"""Whether the lines of a ninja log can be put on one clock. Nothing in it marks a new build."""

from collect_stats.read.ninja.lines import LogLine

# Within one build, mtime less the logged time agrees to about a second.
_TOLERANCE_MS = 1000
_WINDOWS_EPOCH_MS = 978_296_800_000


def _mtime_ms(mtime: bytes) -> tuple[int, int] | None:
    """Unix time and its resolution. The unit shows in the number of digits."""
    if not mtime.isdigit() or not 9 <= len(mtime) <= 20:
        return None
    if len(mtime) >= 18:
        return int(mtime) // 10**6, 0
    if len(mtime) >= 14:
        return int(mtime) // 10**4 + _WINDOWS_EPOCH_MS, 0
    return int(mtime) * 1000, 1000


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
