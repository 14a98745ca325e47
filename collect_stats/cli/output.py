"""Sends a result to standard output and to files, and ends with the right exit code."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

import click

from collect_stats.api.overwriting import Targets
from collect_stats.api.results import Result
from collect_stats.cli.console import console, diagnostics, wants_colour
from collect_stats.errors import EXIT_INPUT, FileError
from collect_stats.files import StrPath, append, write_whole
from collect_stats.model.quantities import show
from collect_stats.model.report import Problem
from collect_stats.render.formats import FORMATS, Style, format_of_file


class Output:
    """Where one command's result and messages go."""

    diagnostics = diagnostics

    def __init__(
        self,
        default: str,
        chosen: str | None = None,
        files: Sequence[str] = (),
        github_summary: bool = False,
        strict: bool = False,
        full_names: bool = False,
    ) -> None:
        self._files = [(path, format_of_file(path, chosen)) for path in files if path != "-"]
        self._style = Style(full_names=full_names)
        written = {each.name for _, each in self._files}
        prints = not self._files or "-" in files or (chosen is not None and chosen not in written)
        self._printed = (chosen or default) if prints else None
        self._github_summary, self._strict = github_summary, strict
        self.formats = {*written, *filter(None, [self._printed])}
        self._summary = os.environ.get("GITHUB_STEP_SUMMARY") if github_summary else None
        self._targets = Targets(filter(None, [*(path for path, _ in self._files), self._summary]))

    def guard(self, named_inputs: Iterable[StrPath]) -> None:
        """Refuses, before any work, to write where data would be lost."""
        self.spare(named_inputs)
        self._targets.refuse_precious()
        self._targets.watch_reading()

    def spare(self, inputs: Iterable[StrPath]) -> None:
        """Refuses to write over these. Inputs that this process opens itself need no mention."""
        self._targets.refuse_inputs(inputs)

    def finish(self, result: Result) -> NoReturn:
        """Prints what went wrong, writes the result, and exits with its code."""
        for error in result._errors():
            console.error(error)
        show_problems(result.problems)
        self._exit(self.write(result), result.exit_code)

    def show(self, result: Result) -> NoReturn:
        """Writes an earlier result, whose problems and verdict are not this command's."""
        self._exit(self.write(result), 0)

    def _exit(self, is_written: bool, code: int) -> NoReturn:
        failed = not is_written or (self._strict and console.warnings)
        raise click.exceptions.Exit(EXIT_INPUT if failed else code)

    def write(self, result: Result) -> bool:
        """Writes every file that can be written, and says whether that was all of them."""
        view = result._view
        console.end_progress()
        self._targets.refuse_if_read()
        writes = [(write_whole, path, each.pieces(view, self._style)) for path, each in self._files]
        if self._summary:
            markdown = FORMATS["markdown"].write(view, self._style)
            if os.path.isfile(self._summary) and os.path.getsize(self._summary):
                markdown = b"\n" + markdown
            writes.append((append, self._summary, [markdown]))
        elif self._github_summary:
            console.warn("--github-summary did nothing: GITHUB_STEP_SUMMARY is not set")
        complete, broken_pipe = True, None
        for write, path, content in writes:
            try:
                write(path, content)
            except FileError as error:
                console.error(str(error))
                complete = False
            except BrokenPipeError as error:
                broken_pipe = error
        if self._printed:
            style = self._style._replace(width=_width(), colour=wants_colour(sys.stdout))
            for piece in FORMATS[self._printed].pieces(view, style):
                print_bytes(piece)
        if broken_pipe:
            raise broken_pipe
        return complete


def show_problems(problems: Sequence[Problem]) -> None:
    for problem in problems:
        console.error(f"{problem.path}: {problem.message}")
        if problem.source:
            from collect_stats.render.views.sizes.profile_tables import show_source

            origin = filter(None, (show_source(problem.source), problem.source.operation))
            console.say(f"  the kernel comes from {', '.join(origin)}")
        if problem.cpu_ms is not None:
            cpu, memory = show(problem.cpu_ms, "ms"), show(problem.peak_rss_bytes)
            console.say(f"  by then it had used {cpu} of CPU time and {memory} of memory")
        if problem.advice:
            console.say(f"  {problem.advice}")
        if problem.command:
            console.say(f"  to reproduce: {problem.command}")
        if problem.reproducer:
            console.say(f"  the kernel alone: {problem.reproducer}")
        if problem.log:
            console.say(f"  full log: {problem.log}")


def print_bytes(content: bytes) -> None:
    if sys.stdout.isatty():  # A terminal has an encoding of its own. Files and pipes get UTF-8.
        content = content.decode().encode(sys.stdout.encoding, "backslashreplace")
    sys.stdout.buffer.write(content)


def _width() -> int:
    import shutil

    return shutil.get_terminal_size((Style().width, 0)).columns
