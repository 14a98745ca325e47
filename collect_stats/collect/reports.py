"""The report on some files, on a build, or on whichever of them a path turns out to be."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from collect_stats.collect.build import Build, is_build, is_current
from collect_stats.collect.entries import USUAL, Extras, read_entries
from collect_stats.collect.inputs import Input, in_paths
from collect_stats.collect.parameter_files import rechecked
from collect_stats.diagnostics import Diagnostics, warn_of_each
from collect_stats.files import StrPath, as_text
from collect_stats.model.metrics import COMPRESSED_BYTES
from collect_stats.model.report import Report
from collect_stats.model.totals import with_whole_files
from collect_stats.read.artifacts import is_artifact
from collect_stats.read.commit import PendingCommit, stamped


def report_on_files(
    paths: Sequence[StrPath],
    diagnostics: Diagnostics,
    *,
    extras: Extras = USUAL,
) -> Report:
    """The sizes of the artifacts that `paths` name or hold."""
    diagnostics = diagnostics.for_one_report()
    return _report(in_paths(paths, diagnostics), diagnostics, extras, paths)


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
    diagnostics = diagnostics.for_one_report()
    build = Build.open(build_dir, diagnostics, config=config, log=log, artifacts_dir=artifacts_dir)
    pending = PendingCommit(commit, build_dir, build.unverified)
    report = _report(build.inputs, diagnostics, extras, [build_dir, artifacts_dir or build_dir])
    warn_of_each([str(each) for each in build.duplicates], diagnostics.note)
    _warn_of_log(build, report, diagnostics)
    is_untimed = any(each.compilation_time_ms is None for each in report.compilation_statistics)
    if is_untimed and not build.has_log and not report.problems:
        diagnostics.note(f"{as_text(build_dir)}: has no ninja log, so compilation_time_ms is null")
    return stamped(report, pending.result(diagnostics.note))


def report_on_any(
    path: str, diagnostics: Diagnostics, *, extras: Extras = USUAL, is_base: bool = False
) -> Report:
    """The report that a saved one, a file or a folder gives a gate.

    `is_base` marks the older of two sides.
    """
    diagnostics = diagnostics.for_one_report()
    if os.path.isdir(path):
        is_built_in = is_build(path)
        build = Build.open(path, diagnostics, needs_log=is_built_in, is_base=is_base)
        report = _report(build.inputs, diagnostics, extras, [path])
        _warn_of_log(build, report, diagnostics)
        if not is_built_in:
            return report
        pending = PendingCommit(None, path, build.unverified, may_guess=False)
        return stamped(report, pending.result(lambda _: None))
    if not is_artifact(path):
        from collect_stats.read.report import read_report

        return report_on_saved(read_report(path), path, diagnostics, extras)
    [file] = in_paths([path], diagnostics)
    if is_base or is_current(file, diagnostics):
        return _report([file], diagnostics, extras, [path])
    return Report(compilation_statistics=(), problems=tuple(diagnostics.problems))


def _report(
    inputs: Sequence[Input],
    diagnostics: Diagnostics,
    extras: Extras,
    folders: Sequence[StrPath],
) -> Report:
    found, advice = list(read_entries(inputs, diagnostics, extras, folders)), None
    if extras.advice:
        from collect_stats.analyse.sizes.advice import advise

        advice = advise([(entry, evidence) for entry, evidence in found if evidence])
    return Report(
        compilation_statistics=tuple(entry for entry, _ in found),
        problems=tuple(diagnostics.problems),
        advice=advice,
    )


def _warn_of_log(build: Build, report: Report, diagnostics: Diagnostics) -> None:
    """Warns of modules that the log lacks, and of those that only the log has."""
    if build.has_log:
        untimed = [e.name for e in report.compilation_statistics if e.compilation_time_ms is None]
        diagnostics.warn_of(untimed, "has no time in the ninja log, so compilation_time_ms is null")
    diagnostics.warn_of(build.gone, "is in the ninja log, but no longer on disk")


def report_on_saved(report: Report, path: str, diagnostics: Diagnostics, extras: Extras) -> Report:
    """An earlier report, with what `extras` can still add to it."""
    entries, warn = report.compilation_statistics, diagnostics.warn
    if extras.compressed and any(COMPRESSED_BYTES.read(entry) is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --compressed, so it has no download size")
    if extras.weight_files and any(entry.weights is None for entry in entries):
        warn(f"{as_text(path)}: was saved without --weights, and its pools are not at hand")
    if extras.parameter_files:
        report = rechecked(report, extras.parameter_files, diagnostics)
    # It may be from before a parameter file was counted whole.
    entries = tuple(map(with_whole_files, report.compilation_statistics))
    return replace(report, compilation_statistics=entries)
