"""`module-sizes` and `collect`, and the options for what to find out about each module."""

from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.arguments import Paths
from collect_stats.api.execute_options import ExecuteOptions, runs_what_it_reads
from collect_stats.api.results import ReportResult, broken_down, check_breakdown
from collect_stats.collect.entries import Extras
from collect_stats.collect.inputs import build_dir_of
from collect_stats.collect.reports import report_on_build, report_on_files
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath

if TYPE_CHECKING:
    from collect_stats.api.executing import FileRunner


def size_modules(
    paths: Paths,
    *,
    by: str | None = None,
    tree: bool = False,
    top: int | None = None,
    advice: bool = False,
    detail: bool = True,
    parameters: Paths = (),
    weights: Paths = (),
    compressed: bool = False,
    diagnostics: Diagnostics | None = None,
    **calls: Unpack[ExecuteOptions],
) -> ReportResult:
    """Takes apart the modules that `paths` name or hold, as `module-sizes` does."""
    paths = arguments.paths(paths, "paths", required=True)
    check_breakdown(by, tree, top)
    extras = extras_of(parameters, weights, compressed=compressed, detail=detail)
    extras = replace(extras, advice=advice)
    tell = diagnostics or Diagnostics()
    runner, extras = runner_for(calls, extras, tell)
    report = report_on_files(paths, tell, extras=extras)
    if runner:
        [report] = runner.run_each([report])
    result = broken_down(report, by, tree, top, with_advice=advice)
    return result._made_from([*paths, *extras.weight_files])


def collect_build(
    build_dir: StrPath | None = None,
    *,
    compilation_benchmark_config: StrPath | None = None,
    build_log: StrPath | None = None,
    e2e_test_artifacts_dir: StrPath | None = None,
    commit: str | None = None,
    detail: bool = True,
    own_weights: bool = False,
    parameters: Paths = (),
    weights: Paths = (),
    compressed: bool = False,
    diagnostics: Diagnostics | None = None,
    **calls: Unpack[ExecuteOptions],
) -> ReportResult:
    """The times and sizes of a build, as `collect` reports them."""
    config = arguments.optional_path(compilation_benchmark_config, "compilation_benchmark_config")
    log = arguments.optional_path(build_log, "build_log")
    artifacts_dir = arguments.optional_path(e2e_test_artifacts_dir, "e2e_test_artifacts_dir")
    extras = extras_of(
        parameters, weights, compressed=compressed, detail=detail, own_weights=own_weights
    )
    tell = diagnostics or Diagnostics()
    runner, extras = runner_for(calls, extras, tell)
    report = report_on_build(
        arguments.optional_path(build_dir, "build_dir") or build_dir_of(log, artifacts_dir),
        tell,
        extras=extras,
        commit=arguments.optional_text(commit, "commit"),
        config=config,
        log=log,
        artifacts_dir=artifacts_dir,
    )
    if runner:
        [report] = runner.run_each([report])
    return broken_down(report)._made_from(filter(None, [config, log, *extras.weight_files]))


def runner_for(
    options: ExecuteOptions, extras: Extras, diagnostics: Diagnostics
) -> tuple["FileRunner | None", Extras]:
    """Under `execute`, what runs the modules; and the extras to read them with."""
    if not runs_what_it_reads(options):
        return None, extras
    from collect_stats.api.executing import FileRunner

    runner = FileRunner(options, extras, diagnostics)
    return runner, runner.extras


def extras_of(
    parameters: Paths,
    weights: Paths,
    *,
    compressed: bool,
    detail: bool = True,
    own_weights: bool = False,
) -> Extras:
    return Extras(
        detail=detail,
        parameter_files=arguments.paths(parameters, "parameters"),
        weight_files=arguments.paths(weights, "weights"),
        compressed=compressed,
        own_weights=own_weights,
    )
