"""The report on some files, on a build, or on whichever of them a path turns out to be."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from collect_stats.collect import inputs
from collect_stats.collect.copies import Copy
from collect_stats.collect.entries import read_entries
from collect_stats.collect.extras import USUAL, Extras
from collect_stats.collect.shipping import recounted
from collect_stats.diagnostics import Diagnostics, warn_of_each
from collect_stats.errors import Warn
from collect_stats.files import StrPath, as_text
from collect_stats.model.advice import Advice
from collect_stats.model.commit import Commit
from collect_stats.model.metrics import COMPRESSED_BYTES
from collect_stats.model.report import Entry, Report
from collect_stats.read.artifact_kind import Artifact
from collect_stats.read.artifacts import is_artifact
from collect_stats.read.commit import commit_of_build, commit_of_checkout, stamped


def report_on_files(
    paths: Sequence[StrPath],
    diagnostics: Diagnostics,
    *,
    extras: Extras = USUAL,
    advice: bool = False,
) -> Report:
    """The sizes of the artifacts that `paths` name or hold."""
    diagnostics = diagnostics.for_one_report()
    found = inputs.in_paths(paths, diagnostics)
    entries, findings = [], []
    for artifact, entry in read_entries(found, diagnostics, diagnostics.progress, extras, paths):
        entries.append(entry)
        if advice:
            findings += _advice_on(artifact, entry)
    return Report(
        compilation_statistics=tuple(entries),
        problems=tuple(diagnostics.problems),
        advice=tuple(findings) if advice else None,
    )


def report_on_build(
    build_dir: StrPath,
    diagnostics: Diagnostics,
    *,
    extras: Extras = USUAL,
    commit: str | None = None,
    config: StrPath | None = None,
    log: StrPath | None = None,
    artifacts_dir: StrPath | None = None,
) -> Report:
    """The report on a build. What is not given is looked for in `build_dir`."""
    return _report_on_build(
        build_dir,
        diagnostics,
        extras,
        lambda unverified: commit_of_build(commit, build_dir, unverified, note=diagnostics.note),
        config=config,
        log=log,
        artifacts_dir=artifacts_dir,
    )


def _report_on_build(
    build_dir: StrPath,
    diagnostics: Diagnostics,
    extras: Extras,
    commit: Callable[[Sequence[str]], Commit | None],
    *,
    config: StrPath | None = None,
    log: StrPath | None = None,
    artifacts_dir: StrPath | None = None,
    needs_log: bool = True,
    is_base: bool = False,
) -> Report:
    diagnostics = diagnostics.for_one_report()
    note = diagnostics.note
    build = inputs.in_build(
        build_dir,
        diagnostics,
        config=config,
        log=log,
        artifacts_dir=artifacts_dir,
        needs_log=needs_log,
        is_base=is_base,
    )
    folders = [build_dir, artifacts_dir or build_dir]
    read = read_entries(build.inputs, diagnostics, diagnostics.progress, extras, folders)
    entries = [entry for _, entry in read]
    warn_of_each([_about(copy) for copy in build.copies], note)

    untimed = [entry.name for entry in entries if entry.compilation_time_ms is None]
    if build.has_log:
        diagnostics.warn_of(untimed, "has no time in the ninja log, so compilation_time_ms is null")
    elif untimed and not diagnostics.problems:
        note(f"{as_text(build_dir)}: has no ninja log, so compilation_time_ms is null")
    diagnostics.warn_of(build.gone, "is in the ninja log, but no longer on disk")
    report = Report(compilation_statistics=tuple(entries), problems=tuple(diagnostics.problems))
    return stamped(report, commit(build.unverified))


def _about(copy: Copy) -> str:
    if copy.is_certain:
        return f"{copy.file.name}: is left out, as a copy of {copy.original.name}"
    return f"{copy.file.name}: has the bytes of {copy.original.name}; totals count both"


def report_on_any(
    path: str,
    diagnostics: Diagnostics,
    *,
    extras: Extras = USUAL,
    is_base: bool = False,
) -> Report:
    """A saved report, a file or a folder, for a gate. `is_base` marks the older of two sides."""
    if os.path.isdir(path):
        is_build = inputs.is_build(path)
        return _report_on_build(
            path,
            Diagnostics(diagnostics.warn, lambda _: None, progress=diagnostics.progress),
            extras,
            lambda unverified: commit_of_checkout(path, unverified) if is_build else None,
            needs_log=is_build,
            is_base=is_base,
        )
    if not is_artifact(path):
        return _saved_report(path, diagnostics.warn, extras)
    diagnostics = diagnostics.for_one_report()
    if is_base or inputs.is_current(path, diagnostics):
        return report_on_files([path], diagnostics, extras=extras)
    return Report(compilation_statistics=(), problems=tuple(diagnostics.problems))


def _saved_report(path: str, warn: Warn, extras: Extras) -> Report:
    from collect_stats.read.report import read_report

    report = recounted(read_report(path))
    entries = report.compilation_statistics
    if extras.compressed and any(COMPRESSED_BYTES.read(entry) is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --compressed, so it has no download size")
    if extras.weight_files and any(entry.weights is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --weights, and its pools are not at hand")
    if extras.parameter_files:
        from collect_stats.collect.parameter_files import rechecked

        return rechecked(report, extras.parameter_files, Diagnostics(warn))
    return report


def _advice_on(artifact: Artifact, entry: Entry) -> list[Advice]:
    from collect_stats.analyse.sizes.advice import advise

    facts = replace(artifact.facts(detail=True), weights=entry.weights)
    # Key tables and the tensors of a parameter file are const too, but cannot be moved out.
    pools = facts.tree.of_kind("pool") if facts.tree else ()
    sizes = replace(artifact.sizes, const_component_bytes=sum(pool.bytes for pool in pools))
    return advise(artifact.name, sizes, facts, *artifact.waste())
