"""The notes of a diff: what could make it mislead, such as another compiler, host or base."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from collect_stats.model.commit import Ancestry, is_hash, same_commit
from collect_stats.model.diff import ModuleDiff
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import COMPILATION_TIME, CPU_TIME, WALL_TIME
from collect_stats.model.quantities import plural, show_compiler_change
from collect_stats.model.report import Entry, Measurement, RecordedPaths, Report

_Measured = Sequence[tuple[Measurement, Measurement]]

_CONSEQUENCE = "so the changes here may not be the new commit's own."


def comparison_notes(
    base: Report, new: Report, pairs: Sequence[tuple[Entry, Entry]], interleaved: bool
) -> Iterator[str]:
    """What could make this comparison mislead."""
    if not pairs:
        yield "No module is on both sides, so nothing was compared."
    if base.commit_time and new.commit_time and base.commit_time > new.commit_time:
        yield "The base commit is newer than the new one. Are the sides swapped?"
    yield from lineage_notes(base, new)
    if any((a.module is None) != (b.module is None) for a, b in pairs):
        yield (
            "One side is from IREE's retired collector, which missed some executables and "
            "constant pools. Components may differ where the file did not."
        )
    elif any(a.module and (a.kernels is None or b.kernels is None) for a, b in pairs):
        yield "Some modules lack kernel detail on one side or both, so no kernels are named there."
    if any(a.knows_what_ships != b.knows_what_ships and (a.outside or b.outside) for a, b in pairs):
        yield "One side is from before parameters and libraries were counted, so they are left out."
    if any(bool(a.weights) != bool(b.weights) for a, b in pairs):
        yield "Only one side has named weights, so none are compared. Give each side its source."
    yield from _profile_notes(pairs)
    yield from condition_notes(pairs, interleaved=interleaved)
    for side, report in (("base", base), ("new", new)):
        for problem in report.problems:
            if not problem.name:
                yield f"In {side}, {problem.path}: {problem.message}"


def _profile_notes(pairs: Sequence[tuple[Entry, Entry]]) -> Iterator[str]:
    if any((a.profile is None) != (b.profile is None) for a, b in pairs):
        yield (
            "Only one side is a profile. A profile compiles on one thread, so the times are not "
            "comparable."
        )
    for side, ours in (("base", 0), ("new", 1)):
        profiles = [pair[ours].profile for pair in pairs if pair[1 - ours].profile]
        notes = (note for profile in filter(None, profiles) for note in profile.notes)
        yield from (f"In {side}: {note}" for note in dict.fromkeys(notes))


def condition_notes(pairs: Sequence[tuple[Entry, Entry]], *, interleaved: bool) -> Iterator[str]:
    """How the sides' compiles differed. `interleaved` ones have two compilers on purpose."""
    measured = [(a.measurement, b.measurement) for a, b in pairs if a.measurement and b.measurement]
    if not interleaved:
        yield from _compiler_notes(measured, len(pairs))
    if any(a.host != b.host for a, b in measured):
        yield "Times were measured on different hosts."
    if any((a.recorded is None) != (b.recorded is None) for a, b in measured):
        yield (
            "One side was measured by `run`, the other by `record` amid a build's other jobs, "
            "so times and memory may differ for that alone."
        )
    yield from _flag_notes(measured)
    for side, ours in (("base", 0), ("new", 1)):
        theirs = [pair[1 - ours].measurement for pair in pairs if not pair[ours].measurement]
        if count := sum(1 for each in theirs if each and each.recorded):
            yield (
                f"In {side}, there is no record of {plural(count, 'module')}, so a change of "
                "compiler or flags would not show."
            )


def _compiler_notes(measured: _Measured, compared: int) -> Iterator[str]:
    changes = Counter(
        (a.compiler_version, b.compiler_version)
        for a, b in measured
        if a.compiler_version and b.compiler_version and a.compiler_version != b.compiler_version
    )
    for (before, after), count in changes.items():
        change = show_compiler_change(before, after)
        where = f" for {plural(count, 'module')}" if count < compared else ""
        yield f"The compiler changed {change}{where}, which may explain the differences."


def _flag_notes(measured: _Measured) -> Iterator[str]:
    only: dict[str, dict[str, None]] = {"base": {}, "new": {}}
    reordered: dict[str, None] = {}
    for base, new in measured:
        if base.flags == new.flags:
            continue
        before, after = _effective(base.flags), _effective(new.flags)
        if base.recorded and new.recorded:
            moves = _moves(base.recorded, new.recorded)
            before = [_respelt(after, flag, moves) for flag in before]
        only["base"] |= {flag: None for flag in before if flag not in after}
        only["new"] |= {flag: None for flag in after if flag not in before}
        if set(before) == set(after):
            old, now = ({f.partition("=")[0]: f for f in fs if "=" in f} for fs in (before, after))
            reordered |= {name: None for name, _ in old.items() - now.items()}
    for side, flags in only.items():
        if flags:
            yield f"Flags only in {side}: {shlex.join(flags)}"
    if reordered:
        yield f"Flags whose values are in another order: {shlex.join(sorted(reordered))}"


def _effective(flags: Sequence[str]) -> list[str]:
    """The flags that can change a module, which asking for statistics does not."""
    return [flag for flag in flags if "-iree-scheduling-dump-statistics-" not in flag]


def _moves(base: RecordedPaths, new: RecordedPaths) -> list[tuple[str, str]]:
    """The folders that stand for each other: /a/build/x and /b/build/x give /a and /b."""
    moves = []
    for before, after in zip(_folders(base), _folders(new), strict=True):
        while before != after and posixpath.basename(before) == posixpath.basename(after):
            parents = posixpath.dirname(before), posixpath.dirname(after)
            if {"", "/"} & set(parents):
                break
            before, after = parents
        if before and after and before != after:
            moves.append((before, after))
    return moves


def _folders(paths: RecordedPaths) -> list[str]:
    spelt = [posixpath.dirname(path or "") for path in (paths.output, paths.input)]
    absolute = [posixpath.normpath(posixpath.join(paths.directory, each)) for each in spelt]
    return [paths.directory, *absolute, *spelt]


def _respelt(others: Sequence[str], flag: str, moves: Sequence[tuple[str, str]]) -> str:
    """`flag` as `others` have it, if it differs only by the folders in `moves`."""
    if flag in others:
        return flag
    moved = flag
    for before, after in moves:
        # A bare word may be no path: `-o cuda/m.vmfb` must not hide a change of device to cuda.
        is_path = "/" in before or re.search(r"(?:-to|dir|path)=", flag)
        end = r"(?![^/\s,;}\"'])" if is_path else "(?=/)"
        pieces = re.split(rf"(?<=[=\s,@{{\"']){re.escape(before)}{end}", moved)
        if (moved := after.join(pieces)) in others:
            return moved
    return flag


def lineage_notes(base: Report, new: Report) -> Iterator[str]:
    if not (base.commit and new.commit and is_hash(base.commit)):
        return
    ancestry = (base.ancestry or {}) | (new.ancestry or {})
    parents = ancestry.get(new.commit)
    if parents is None or any(same_commit(base.commit, each) for each in (new.commit, *parents)):
        return
    for parent in parents:
        ancestors = _reachable(parent, ancestry)
        if found := next((each for each in ancestors if same_commit(base.commit, each)), None):
            distance = _distance(found, parent, ancestry)
            yield f"The base is {distance} behind the new commit's parent, {_CONSEQUENCE}"
            return
    if new.commit in _reachable(base.commit, ancestry):
        is_told_by_time = (
            base.commit_time and new.commit_time and base.commit_time > new.commit_time
        )
        if not is_told_by_time:
            yield "The base commit descends from the new one. Are the sides swapped?"
        return
    yield (
        "The base is not the new commit's parent, nor among its recorded ancestors. "
        f"An unknown number of commits lie between them, {_CONSEQUENCE}"
    )


def _distance(base: str, parent: str, ancestry: Ancestry) -> str:
    """How many commits `parent` has that `base` lacks, as `git rev-list base..parent` counts."""
    between = _reachable(parent, ancestry, _reachable(base, ancestry))
    if all(ancestry.get(each) for each in between):
        return plural(len(between), "commit")
    # A merged line runs off the record, so only the base's descendants are sure to be new to it.
    children = grouped((each, child) for child in between for each in ancestry.get(child, ()))
    return f"at least {plural(len(_reachable(base, children)) - 1, 'commit')}"


def _reachable(
    start: str, links: Mapping[str, Sequence[str]], barred: Collection[str] = ()
) -> set[str]:
    found, waiting = set(), [start]
    while waiting:
        if (commit := waiting.pop()) not in found and commit not in barred:
            found.add(commit)
            waiting += links.get(commit, ())
    return found


def load_notes(compared: Sequence[ModuleDiff]) -> Iterator[str]:
    """Whether a longer wall time was more work, where the CPU times tell."""
    cpu_times = []
    for module in compared:
        walls = (module.metrics.get(metric.key) for metric in (WALL_TIME, COMPILATION_TIME))
        if any(change and change.verdict == "regressed" for change in walls):
            cpu_times.append(module.metrics.get(CPU_TIME.key))
    verdicts = [each.verdict for each in cpu_times if each and each.change is not None]
    for count, text in (
        (
            len(verdicts) - verdicts.count("regressed"),
            "but CPU time did not: the compiler waited longer, as on a machine under load",
        ),
        (verdicts.count("regressed"), "and so did CPU time: the compiler did more work"),
    ):
        if count:
            where = f" in {plural(count, 'module')}" if len(compared) > 1 else ""
            yield f"Wall time regressed{where}, {text}."
