"""Follows each failure from the commit at which it began to the one that mended it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from collect_stats.history import merging
from collect_stats.model.history import Failure
from collect_stats.model.report import Entry, Report


class Subject(NamedTuple):
    """What failed: a module, else a file. It is neither for a report that holds nothing."""

    name: str | None
    path: str | None


class CommitOutcome(NamedTuple):
    """What was built at a commit, and what failed there, with its message."""

    commit: str
    built: Collection[str]
    failed: dict[Subject, str]

    def is_sound(self, subject: Subject) -> bool:
        """Whether it is known to be well. A module that is merely absent is not."""
        if subject.name:
            return subject.name in self.built
        return bool(self.built) and subject not in self.failed


def outcome_of(
    commit: str, reports: Sequence[Report], standing: Mapping[str, Sequence[Entry]]
) -> CommitOutcome:
    """A module that fails to run or gives wrong outputs has failed, and does not count as built."""
    failed = {Subject(each.name, None): each.message for each in merging.broken_among(standing)}
    built = standing.keys() - {each.name for each in failed} if failed else standing.keys()
    for problem in merging.standing_problems(reports):
        subject = Subject(problem.name, None) if problem.name else Subject(None, problem.path)
        failed.setdefault(subject, problem.message)
    if not (built or failed):
        failed[Subject(None, None)] = "holds no modules"
    return CommitOutcome(commit, built, failed)


class Failures:
    """Gathers the failures in a range of commits, given their outcomes in order."""

    def __init__(self) -> None:
        self._all: list[Failure] = []
        self._open: dict[Subject, Failure] = {}
        self._at_start: dict[Subject, Failure] | None = None

    def follow(self, outcome: CommitOutcome) -> None:
        for subject in [each for each in self._open if outcome.is_sound(each)]:
            self._open.pop(subject).fixed_commit = outcome.commit
        for subject, message in outcome.failed.items():
            if subject not in self._open:
                self._open[subject] = Failure(*subject, message, [])
                self._all.append(self._open[subject])
            self._open[subject].commits.append(outcome.commit)
        if self._at_start is None:
            self._at_start = dict(self._open)

    def traced_back(self, earlier: Iterable[CommitOutcome]) -> list[Failure]:
        """All failures, with their starts before the range. It reads `earlier` only as needed."""
        pending, outcomes = dict(self._at_start or {}), iter(earlier)
        while pending and (outcome := next(outcomes, None)):
            pending = {key: own for key, own in pending.items() if not outcome.is_sound(key)}
            for subject in pending.keys() & outcome.failed.keys():
                pending[subject].commits.insert(0, outcome.commit)
                pending[subject].message = outcome.failed[subject]
        return self._all
