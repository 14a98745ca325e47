"""What holds for a commit that has several reports. They always come with the latest last."""

from collections.abc import Iterator, Mapping, Sequence

from collect_stats.history.packing import JsonObject
from collect_stats.model.metrics import METRICS
from collect_stats.model.outcomes import RunOutcome, run_outcomes
from collect_stats.model.report import Entry, Problem, Report

_NOISY = [metric for metric in METRICS.values() if metric.noisy]
# These describe one report's set of modules, and would be wrong for any other.
_SUMMARY_KEYS = ("breakdown", "advice", "budgets")


def failed_in(report: Report) -> set[str]:
    return {problem.name for problem in report.problems if problem.name}


def names_in(report: Report) -> set[str]:
    return {entry.name for entry in report.compilation_statistics} | failed_in(report)


def standing_entries(reports: Sequence[Report]) -> dict[str, list[Entry]]:
    """By module: its latest entry, after the earlier ones that have the same sizes.

    Those with other sizes measured another module. One whose latest news is a failure has none.
    """
    entries: dict[str, list[Entry]] = {}
    failed: set[str] = set()
    for report in reports:
        for entry in report.compilation_statistics:
            entries.setdefault(entry.compilation_info.name, []).append(entry)
        if failed:
            failed -= names_in(report)
        failed |= failed_in(report)
    for own in entries.values():
        if len(own) > 1:
            own[:] = [e for e in own if e.module_component_sizes == own[-1].module_component_sizes]
    for name in failed:
        entries.pop(name, None)
    return entries


def broken_among(standing: Mapping[str, Sequence[Entry]]) -> list[RunOutcome]:
    """The modules that did not work when they were last run. A report without a run mends none."""
    latest = {
        name: entry.execution
        for name, entries in standing.items()
        for entry in entries
        if entry.execution and entry.execution.status != "not run"
    }
    return [each for each in run_outcomes(latest.items()) if each.is_broken]


def standing_problems(reports: Sequence[Report]) -> list[Problem]:
    """The problems that no later report has made good."""
    if not any(report.problems for report in reports):
        return []
    owners, sources = _owners(reports)
    return [
        problem
        for index in sources
        for problem in reports[index].problems
        if owners.get(problem.name or "", index) == index
    ]


def _owners(reports: Sequence[Report]) -> tuple[dict[str, int], list[int]]:
    """The latest report that names each module, and the reports that still supply something."""
    owners = {name: index for index, report in enumerate(reports) for name in names_in(report)}
    return owners, sorted({*owners.values(), len(reports) - 1})


def overruled(earlier: Sequence[Report], report: Report) -> list[str]:
    """The modules to which `report` gives other sizes, or a failure."""
    before, after = standing_entries(earlier), standing_entries([*earlier, report])
    return [
        name
        for name, own in before.items()
        if name not in after
        or after[name][-1].module_component_sizes != own[-1].module_component_sizes
    ]


def is_covered(report: Report, later: Sequence[Report]) -> bool:
    """Whether a later report speaks of the same modules, and so is not just another shard."""
    names = names_in(report)
    return any(not theirs or theirs & names for theirs in map(names_in, later))


def distinct_measurements(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Drops repeats of one measurement, as from a build collected twice or from the cache."""
    if len(entries) == 1:
        return entries
    return list({tuple(m.read(entry) for m in _NOISY): entry for entry in entries}.values())


def merged(reports: Sequence[Report], documents: Sequence[JsonObject]) -> JsonObject:
    """One report, with each module or its failure from the latest report that names it."""
    owners, sources = _owners(reports)
    last = len(reports) - 1
    if sources == [last]:
        return documents[last]

    def owned_entries() -> Iterator[JsonObject]:
        for index in sources:
            stored = documents[index]["compilation_statistics"]
            for entry, document in zip(reports[index].compilation_statistics, stored, strict=True):
                if owners[entry.name] == index:
                    yield document

    problems = {
        (problem.get("name"), problem["path"], problem["message"]): problem
        for index in sources
        for problem in documents[index].get("problems", ())
        if owners.get(problem.get("name"), index) == index
    }
    whole = {key: value for key, value in documents[last].items() if key not in _SUMMARY_KEYS}
    whole["compilation_statistics"] = list(owned_entries())
    if problems:
        whole["problems"] = list(problems.values())
    for key in ("commit_time", "ancestry"):
        if known := [document[key] for document in documents if document.get(key)]:
            whole[key] = known[-1]
    return whole
