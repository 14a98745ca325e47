"""The report on some files, on a build, or on whichever of them a path turns out to be."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats.collect import inputs
from collect_stats.collect.copies import Copy
from collect_stats.collect.entries import read_entries
from collect_stats.collect.troubles import Troubles, warn_of_each
from collect_stats.collect.wanted import USUAL, Wanted
from collect_stats.errors import Progress, Warn, no_progress
from collect_stats.files import StrPath, as_text
from collect_stats.model.advice import Advice
from collect_stats.model.commit import Commit
from collect_stats.model.metrics import COMPRESSED_BYTES
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry, Report
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.artifacts import is_artifact
from collect_stats.read.commit import checkouts_of, from_git


def report_on_files(
    paths: Sequence[StrPath],
    warn: Warn,
    progress: Progress = no_progress,
    *,
    wanted: Wanted = USUAL,
    advice: bool = False,
) -> Report:
    """The sizes of the artifacts that `paths` name or hold."""
    troubles = Troubles(warn)
    found = inputs.in_paths(paths, troubles)
    entries, findings = [], []
    for artifact, entry in read_entries(found, troubles, progress, wanted, paths):
        entries.append(entry)
        if advice:
            findings += _advice_on(artifact, entry)
    return Report(
        compilation_statistics=tuple(entries),
        problems=tuple(troubles.problems),
        advice=tuple(findings) if advice else None,
    )


def report_on_build(
    build_dir: StrPath,
    warn: Warn,
    progress: Progress = no_progress,
    *,
    wanted: Wanted = USUAL,
    config: StrPath | None = None,
    log: StrPath | None = None,
    artifacts_dir: StrPath | None = None,
    commit: Commit | None = None,
    note: Warn | None = None,
    needs_log: bool = True,
) -> Report:
    """The report on a build. What is not given is looked for in `build_dir`.

    `note` is told what is worth knowing but no fault. With `needs_log`, a manifest needs its log.
    """
    troubles = Troubles(warn)
    build = inputs.in_build(
        build_dir,
        troubles,
        config=config,
        log=log,
        artifacts_dir=artifacts_dir,
        needs_log=needs_log,
    )
    folders = [build_dir, artifacts_dir or build_dir]
    read = read_entries(build.inputs, troubles, progress, wanted, folders)
    entries = [entry for _, entry in read]
    entries = _with_copies_marked(entries, build.copies, troubles, note)
    untimed = [entry.name for entry in entries if entry.compilation_time_ms is None]
    if build.lacks_log and untimed and note:
        note(f"{as_text(build_dir)}: has no ninja log, so compilation_time_ms is null")
    if build.has_log:
        troubles.warn_of(untimed, "has no time in the ninja log, so compilation_time_ms is null")
    troubles.warn_of(build.gone, "is in the ninja log, but no longer on disk")
    return Report(
        commit=commit.id if commit else None,
        commit_time=commit.time if commit else None,
        ancestry=commit.ancestry if commit else None,
        compilation_statistics=tuple(entries),
        problems=tuple(troubles.problems),
    )


def _with_copies_marked(
    entries: list[Entry], copies: Sequence[Copy], troubles: Troubles, note: Warn | None
) -> list[Entry]:
    causes, guesses = {}, []
    for copy, original, is_certain in copies:
        if not is_certain:
            guesses.append(f"{copy.name}: has the bytes of {original.name}; totals count both")
            continue
        causes[copy.name] = f"is a copy of {original.name}; totals count both"
        if copy.time_ms is not None and copy.command != original.command:
            causes[copy.name] += f", and its {show(copy.time_ms, 'ms')} are no compile time"
    warn_of_each([f"{name}: {cause}" for name, cause in causes.items()], troubles.warn)
    if note:
        warn_of_each(guesses, note)
    return [
        replace(entry, module=replace(entry.module, warnings=(*entry.module.warnings, cause)))
        if entry.module and (cause := causes.get(entry.name))
        else entry
        for entry in entries
    ]


def report_on_any(
    path: str, warn: Warn, progress: Progress = no_progress, wanted: Wanted = USUAL
) -> Report:
    """A saved report, a file or a folder."""
    is_folder = os.path.isdir(path)
    if is_folder and inputs.is_build(path):
        return report_on_build(
            path, warn, progress, wanted=wanted, commit=from_git(checkouts_of(path))
        )
    if is_folder:
        return report_on_build(path, warn, progress, wanted=wanted, needs_log=False)
    if is_artifact(path):
        return report_on_files([path], warn, progress, wanted=wanted)
    return _saved_report(path, warn, wanted)


def _saved_report(path: str, warn: Warn, wanted: Wanted) -> Report:
    from collect_stats.read.report import read_report

    report = read_report(path)
    entries = report.compilation_statistics
    if wanted.compressed and any(COMPRESSED_BYTES.read(entry) is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --compressed, so it has no download size")
    if wanted.weight_files and any(entry.weights is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --weights, and its pools are not at hand")
    if wanted.parameter_files:
        from collect_stats.collect.parameter_files import rechecked

        return rechecked(report, wanted.parameter_files, Troubles(warn))
    return report


def _advice_on(artifact: Artifact, entry: Entry) -> list[Advice]:
    from collect_stats.analyse.advice import advise

    facts = replace(artifact.facts(detail=True), weights=entry.weights)
    # Key tables and the tensors of a parameter file are const too, but cannot be moved out.
    pools = facts.tree.of_kind("pool") if facts.tree else ()
    sizes = replace(artifact.sizes, const_component_bytes=sum(pool.bytes for pool in pools))
    return advise(artifact.name, sizes, facts, *artifact.waste())
