"""Turns what a compile left behind into a report of one entry, or of one problem."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchmark_defs.paths import MODULE_FILENAME, SCHEDULING_STATS_FILENAME
from collect_stats.collect.entries import compiled_entry
from collect_stats.compile.cache.store import files_in
from collect_stats.compile.jobs import Job
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming, replacing
from collect_stats.model.metrics import median
from collect_stats.model.report import Entry, Measurement, Problem, Report

LOG_FILENAME = "compile.log"


def read_entry(job: Job, folder: Path, measurement: Measurement) -> Entry:
    return replace(
        compiled_entry(folder / MODULE_FILENAME, folder / SCHEDULING_STATS_FILENAME, job.info),
        compilation_time_ms=median(measurement.wall_ms),
        measurement=replace(measurement, flags=tuple(as_text(flag.given) for flag in job.flags)),
    )


def success(entry: Entry, folder: Path, cached_in: Path | None, out_folder: Path | None) -> Report:
    """Copies `folder` to `out_folder`. If that fails it is a problem, but the entry stands."""
    assert entry.module
    kept_in, problems = cached_in, []
    if out_folder:
        try:
            _deliver(folder, out_folder)
            kept_in = out_folder
        except FileError as error:
            problems.append(Problem(error.path, error.cause))
    module = replace(entry.module, path=as_text(kept_in / MODULE_FILENAME) if kept_in else None)
    return Report(compilation_statistics=(replace(entry, module=module),), problems=tuple(problems))


def failure(job: Job, message: str, command: str | None = None, log: str | None = None) -> Report:
    problem = Problem(as_text(job.model), message, job.info.name, command and as_text(command), log)
    return Report(compilation_statistics=(), problems=(problem,))


def describe(job: Job, error: Exception) -> str:
    if isinstance(error, FileError) and error.path == as_text(job.model):
        return error.cause
    return str(error)


def _deliver(folder: Path, destination: Path) -> None:
    """Each file arrives whole or not at all."""
    with naming(destination, "written"):
        for file in files_in(folder):
            with replacing(destination / file.relative_to(folder)) as draft:
                shutil.copyfile(file, draft)
        (destination / LOG_FILENAME).unlink(missing_ok=True)


def keep_log(log: Path, out_folder: Path | None, log_dir: Path | None) -> str | None:
    """Saves a failed compile's log, and removes any older module that it could be taken for."""
    with contextlib.suppress(OSError):
        if out_folder:
            out_folder.mkdir(parents=True, exist_ok=True)
            for stale in (MODULE_FILENAME, SCHEDULING_STATS_FILENAME):
                (out_folder / stale).unlink(missing_ok=True)
            return as_text(shutil.copyfile(log, out_folder / LOG_FILENAME))
    for folder in dict.fromkeys((log_dir, None)):
        with contextlib.suppress(OSError):
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            handle, path = tempfile.mkstemp(".log", "collect-stats-", folder)
            os.close(handle)
            return as_text(shutil.copyfile(log, path))
    return None


def joined(reports: Sequence[Report]) -> Report:
    return Report(
        compilation_statistics=tuple(e for each in reports for e in each.compilation_statistics),
        problems=tuple(problem for each in reports for problem in each.problems),
    )
