"""The one way in which warnings, problems and progress travel."""

import contextlib
from collections.abc import Iterator, Sequence

from collect_stats.errors import FileError, Progress, Warn, no_progress, python_warning
from collect_stats.model.quantities import plural
from collect_stats.model.report import Problem

_MOST_NAMED = 10


class Diagnostics:
    """What a command has to tell beside its result. The defaults suit a caller in Python.

    A warning is worth mending, and fails `--strict`. A note is only worth knowing. `say` tells
    what is being done. A problem is an input that failed, while the rest went on.
    """

    def __init__(
        self,
        warn: Warn = python_warning,
        note: Warn | None = None,
        say: Warn = lambda _: None,
        progress: Progress = no_progress,
    ) -> None:
        self.warn, self.note, self.say, self.progress = warn, note or warn, say, progress
        self.problems: list[Problem] = []

    def for_one_report(self) -> "Diagnostics":
        """The same channels, with a list of problems of its own."""
        return Diagnostics(self.warn, self.note, self.say, self.progress)

    def fail(self, error: FileError, name: str | None = None) -> None:
        self.problems.append(Problem(error.path, error.cause, name))

    @contextlib.contextmanager
    def catching(self, name: str | None = None) -> Iterator[None]:
        """Makes a problem of a `FileError` in the block, and goes on after the block."""
        try:
            yield
        except FileError as error:
            self.fail(error, name)

    def warn_of(self, names: Sequence[str], what: str) -> None:
        warn_of_each([f"{name}: {what}" for name in names], self.warn)


def warn_of_each(messages: Sequence[str], warn: Warn) -> None:
    """Warns of the first few modules, and says how many more there are."""
    for message in messages[:_MOST_NAMED]:
        warn(message)
    if len(messages) > _MOST_NAMED:
        warn(f"the same goes for {plural(len(messages) - _MOST_NAMED, 'more module')}")
