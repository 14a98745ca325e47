"""Standard error: warnings, errors and progress."""

import os
import sys
import threading
import time
from typing import Any, TextIO

import click

from collect_stats.diagnostics import Diagnostics
from collect_stats.render.printable import printable

_PATIENCE_SECONDS = 0.4
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"
# click hides the cursor until its bar ends, which a killed process would never undo.
_SHOW_CURSOR = "\x1b[?25h"


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class Console:
    """Prints messages, above a progress bar that appears only for long work on a terminal."""

    def __init__(self) -> None:
        self.warnings = 0
        self._lock = threading.RLock()
        self._bar: Any = None
        self._next_draw = time.monotonic() + _PATIENCE_SECONDS

    def say(self, message: str, label: str = "", colour: str | None = None) -> None:
        with self._lock:
            self.end_progress()
            self._write(f"{click.style(label, colour) if label else ''}{printable(message)}\n")

    def warn(self, message: str) -> None:
        self.warnings += 1
        self.say(message, "warning: ", "yellow")

    def note(self, message: str) -> None:
        """Prints what is worth knowing but nothing to mend: `--strict` lets it pass."""
        self.say(message, "note: ", "cyan")

    def error(self, message: str) -> None:
        self.say(message, "error: ", "red")

    def progress(self, done: int, total: int) -> None:
        with self._lock:
            if done >= total:
                self.end_progress()
            elif time.monotonic() >= self._next_draw and self._can_draw():
                self._next_draw = time.monotonic() + _REDRAW_SECONDS
                self._draw(done, total)

    def _draw(self, done: int, total: int) -> None:
        if self._bar is None or self._bar.length != total:
            self.end_progress()
            self._bar = click.progressbar(
                length=total,
                file=sys.stderr,
                width=_BAR_WIDTH,
                bar_template="[%(bar)s] %(info)s",
                show_pos=total < 100_000,
                show_eta=False,
            )
        self._bar.update(done - self._bar.pos)
        self._bar.render_progress()
        click.echo(_SHOW_CURSOR, err=True, nl=False)

    def end_progress(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar = None
                click.echo(_ERASE_LINE, err=True, nl=False)

    @staticmethod
    def _can_draw() -> bool:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    @staticmethod
    def _write(text: str) -> None:
        click.echo(text, err=True, nl=False, color=wants_colour(sys.stderr))


console = Console()
diagnostics = Diagnostics(console.warn, console.note, console.say, console.progress)
