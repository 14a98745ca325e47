"""Warnings of what a history holds only in part, or cannot be sure of."""

from collections.abc import Iterator, Sequence

from collect_stats.model.history import History
from collect_stats.model.quantities import plural
from collect_stats.model.report import Report

_NAMES_SHOWN = 3


def of_report(report: Report) -> Iterator[str]:
    if report.problems:
        causes = [_first_line(each.name or each.path, each.message) for each in report.problems]
        yield f"is incomplete, with {plural(len(causes), 'problem')}: {_some(causes)}"
    elif not report.compilation_statistics:
        yield "holds no modules"
    if broken := [_first_line(e.name, e.message) for e in report.outcomes if e.is_broken]:
        yield f"has {plural(len(broken), 'broken module')}, left out of trends: {_some(broken)}"


def of_overruling(modules: Sequence[str]) -> Iterator[str]:
    if modules:
        count = plural(len(modules), "module")
        yield f"replaces what another report on its commit said of {count}: {_some(modules)}"


def of_split(branch: str, trunk: str | None) -> Iterator[str]:
    if trunk:
        yield (
            f"starts the branch {branch}; if the reports under {trunk} are of that branch too, "
            f"add this one and later ones with --branch {trunk}"
        )


def of_ties(ties: Sequence[tuple[str, str]]) -> Iterator[str]:
    if ties:
        pairs = _some([f"{earlier} and {later}" for earlier, later in ties])
        yield (
            "commits tie on their time and no known ancestry orders them, so they stay in the "
            f"order of adding, and a change may be put on the wrong one: {pairs}"
        )


def of_history(history: History) -> Iterator[str]:
    yield from of_ties(history.ties)
    moving_bounds = [
        f"{each.metric} of {each.name}"
        for each in history.series
        if each.bounds and len(set(each.values)) > 1
    ]
    if moving_bounds:
        yield f"some values are lower bounds, so a change may not be real: {_some(moving_bounds)}"
    if history.doubt_of_calls:
        yield f"the calls {history.doubt_of_calls}"
    at_end = [each for each in history.failures if each.last_commit == history.commits[-1].id]
    if others := [_first_line(each.subject, each.message) for each in at_end if not each.name]:
        yield f"the last commit's report is incomplete: {_some(others)}"
    if failed := sorted(each.name for each in at_end if each.name):
        yield (
            f"{plural(len(failed), 'module')} failed at the last commit, so any values are from "
            f"before it: {_some(failed)}"
        )


def _first_line(subject: str, message: str) -> str:
    return f"{subject}: {message}".partition("\n")[0]


def _some(names: Sequence[str]) -> str:
    shown = "; ".join(names[:_NAMES_SHOWN])
    return f"{shown}; and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else shown
