"""Standard error: warnings, errors and progress."""

import os
import sys
import threading
import time
from typing import TextIO

from collect_stats.render.printable import printable

_PATIENCE_SECONDS = 0.4
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class Console:
    """Messages scroll above the progress bar, which appears only for long work on a terminal."""

    def __init__(self) -> None:
        self.warnings = 0
        self._lock = threading.RLock()
        self._bar = ""
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS

    def say(self, message: str, label: str = "", colour: int = 0) -> None:
        if label and wants_colour(sys.stderr):
            label = f"\x1b[{colour}m{label}\x1b[0m"
        with self._lock:
            self._write(f"{_ERASE_LINE * bool(self._bar)}{label}{printable(message)}\n{self._bar}")

    def warn(self, message: str) -> None:
        self.warnings += 1
        self.say(message, "warning: ", 33)

    def error(self, message: str) -> None:
        self.say(message, "error: ", 31)

    def progress(self, done: int, total: int) -> None:
        with self._lock:
            if done >= total:
                self.end_progress()
            elif time.monotonic() >= self._next_draw and self._can_draw():
                self._next_draw = time.monotonic() + _REDRAW_SECONDS
                bar = "#" * (_BAR_WIDTH * done // total)
                count = f"{done:,}/{total:,}" if total < 100_000 else f"{done / total:.0%}"
                self._bar = f"[{bar:-<{_BAR_WIDTH}}] {count}"
                self._write(_ERASE_LINE + self._bar)

    def end_progress(self) -> None:
        with self._lock:
            if self._bar:
                self._bar = ""
                self._write(_ERASE_LINE)

    @staticmethod
    def _can_draw() -> bool:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    @staticmethod
    def _write(text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()


console = Console()
