"""Sends a result to standard output and to files, and ends with the right exit code."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from collect_stats.cli.console import console, wants_colour
from collect_stats.cli.options import FORMATS
from collect_stats.errors import EXIT_INPUT, EXIT_VERDICT, FileError
from collect_stats.files import naming, write_whole
from collect_stats.model.report import Problem
from collect_stats.render.formats.data import render
from collect_stats.render.view import View

_BY_EXTENSION = {
    ".csv": "csv",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".txt": "table",
}
_PLAIN_WIDTH = 100


class Output:
    def __init__(
        self,
        default: str,
        chosen: str | None = None,
        files: Sequence[str] = (),
        github_summary: bool = False,
        strict: bool = False,
    ) -> None:
        json = chosen if chosen and chosen not in FORMATS else "json"
        self._files = [
            (path, _BY_EXTENSION.get(os.path.splitext(path)[1].lower(), json))
            for path in files
            if path != "-"
        ]
        written = {name for _, name in self._files}
        prints = not self._files or "-" in files or (chosen is not None and chosen not in written)
        self._printed = (chosen or default) if prints else None
        self._github_summary, self._strict = github_summary, strict
        self.formats = {*written, *filter(None, [self._printed])}

    def finish(
        self, view: View, problems: Sequence[Problem] = (), *, verdict_failed: bool = False
    ) -> NoReturn:
        """An input that could not be read outranks a verdict, which it leaves incomplete."""
        show_problems(problems)
        complete = self.write(view)
        if problems or not complete or (self._strict and console.warnings):
            raise click.exceptions.Exit(EXIT_INPUT)
        raise click.exceptions.Exit(EXIT_VERDICT if verdict_failed else 0)

    def write(self, view: View) -> bool:
        """Whether every file could be written. One that cannot does not stop the others."""
        console.end_progress()
        complete = True
        for path, name in self._files:
            try:
                write_whole(path, render(view, name))
            except FileError as error:
                console.error(str(error))
                complete = False
        if self._github_summary:
            complete &= _append_to_summary(view)
        if self._printed:
            print_bytes(
                render(view, self._printed, width=_width(), colour=wants_colour(sys.stdout))
            )
        return complete


def show_problems(problems: Sequence[Problem]) -> None:
    for problem in problems:
        console.error(f"{problem.path}: {problem.message}")
        if problem.command:
            console.say(f"  to reproduce: {problem.command}")
        if problem.log:
            console.say(f"  full log: {problem.log}")


def print_bytes(content: bytes) -> None:
    if sys.stdout.isatty():  # A terminal has an encoding of its own. Files and pipes get UTF-8.
        content = content.decode().encode(sys.stdout.encoding, "backslashreplace")
    # Python's own buffer would keep what a full disk refused, and fail again on the way out.
    with (
        naming("standard output", "written"),
        open(sys.stdout.fileno(), "wb", closefd=False) as out,
    ):
        out.write(content)


def _append_to_summary(view: View) -> bool:
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        console.warn("--github-summary did nothing: GITHUB_STEP_SUMMARY is not set")
        return True
    try:
        with naming(path, "written"), open(path, "ab") as file:
            file.write(b"\n" * bool(file.tell()) + render(view, "markdown"))
    except FileError as error:
        console.error(str(error))
        return False
    return True


def _width() -> int:
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return int(columns)
    return (sys.stdout.isatty() and os.get_terminal_size().columns) or _PLAIN_WIDTH
