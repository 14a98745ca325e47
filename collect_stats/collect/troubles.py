"""What goes wrong while a report is made. An unreadable input is a problem, and the rest go on."""

from collections.abc import Sequence

from collect_stats.errors import FileError, Warn
from collect_stats.model.quantities import plural
from collect_stats.model.report import Problem

_MOST_NAMED = 10


class Troubles:
    def __init__(self, warn: Warn) -> None:
        self.warn = warn
        self.problems: list[Problem] = []

    def fail(self, error: FileError, name: str | None = None) -> None:
        self.problems.append(Problem(error.path, error.cause, name))

    def warn_of(self, names: Sequence[str], what: str) -> None:
        warn_of_each([f"{name}: {what}" for name in names], self.warn)


def warn_of_each(messages: Sequence[str], warn: Warn) -> None:
    """Of the first few modules, and how many more there are."""
    for message in messages[:_MOST_NAMED]:
        warn(message)
    if len(messages) > _MOST_NAMED:
        warn(f"the same goes for {plural(len(messages) - _MOST_NAMED, 'more module')}")
