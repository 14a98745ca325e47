"""`run` and `profile`, which differ only in how their specs are watched."""

from collections.abc import Callable, Sequence
from typing import Unpack

from msgspec.structs import replace

from collect_stats.api import arguments
from collect_stats.api.arguments import Paths, Texts
from collect_stats.api.execute_options import asks_for_calls
from collect_stats.api.results import ReportResult, report_result
from collect_stats.api.session import CompileOptions, Session
from collect_stats.api.sizing_memory import misaddressed_inputs, with_memory_watched
from collect_stats.api.verdicts import (
    DiffResult,
    Thresholds,
    diff_result,
    thresholds_of,
    warn_of_bounds,
)
from collect_stats.compile.engine import Engine
from collect_stats.compile.inquiry import Inquiry
from collect_stats.compile.spec import CompileResult, CompileSpec, report_of
from collect_stats.compile.watching import Watch
from collect_stats.errors import UsageError
from collect_stats.files import StrPath, as_text
from collect_stats.model.advice import Advice
from collect_stats.model.execution import RUN_TIME_METRICS
from collect_stats.model.memory import IR_MEMORY_METRICS
from collect_stats.model.report import Problem
from collect_stats.read.commit import commit_of_build, stamped
from collect_stats.render.views.sizes.report import ReportView
from collect_stats.toolchain.compiler import Toolchain

_USUAL_SLOWEST = 3


class RunOptions(CompileOptions, total=False):
    """The options of `run` and `profile`."""

    compiler: StrPath | None
    passes: bool
    baseline_compiler: StrPath | None
    baseline_flags: Texts | None
    thresholds: Thresholds
    threshold_files: Paths
    fail_on_regression: bool
    commit: str | None
    weights: Paths
    parameters: Paths
    advice: bool


def compile_models(models: Paths = (), **options: Unpack[RunOptions]) -> ReportResult | DiffResult:
    """Compiles models or a suite, and measures them. With a baseline, the result is a diff."""
    return _run(models, options, Watch(options.get("passes", False)))


def profile_models(
    models: Paths = (),
    *,
    reproducers: StrPath | None = None,
    slowest: int | None = None,
    **options: Unpack[RunOptions],
) -> ReportResult | DiffResult:
    """As `compile_models`, with the time of each phase and kernel, and the memory at run time."""
    from collect_stats.profile.reproducers import with_reproducers
    from collect_stats.profile.watcher import Profiling

    folder = arguments.optional_path(reproducers, "reproducers")
    count = arguments.count(slowest, "slowest", 1) or _USUAL_SLOWEST
    if folder == "":
        raise UsageError("--reproducers: the folder's name is empty")
    if slowest and not folder:
        raise UsageError("--slowest needs --reproducers")

    def finish(result: CompileResult, engine: Engine, session: Session) -> CompileResult:
        if not folder:
            return result
        return with_reproducers(result, engine, folder, count, session.diagnostics.warn)

    return _run(models, options, Profiling(options.get("passes", False)), finish)


def _run(
    models: Paths,
    options: RunOptions,
    watch: Watch,
    finish: Callable[[CompileResult, Engine, Session], CompileResult] = lambda result, *_: result,
) -> ReportResult | DiffResult:
    compiler = arguments.compiler(options.get("compiler"), "compiler")
    old_compiler = arguments.compiler(options.get("baseline_compiler"), "baseline_compiler")
    old_flags = options.get("baseline_flags")
    compares = old_compiler is not None or old_flags is not None
    thresholds, limit_files = thresholds_of(
        options.get("thresholds", ()), options.get("threshold_files", ())
    )
    if old_compiler == "":
        raise UsageError("--baseline-compiler: the file's name is empty")
    if compares and watch == Watch(passes=True):
        raise UsageError("run does not compare passes; `collect-stats profile --passes` does")
    if not compares and (options.get("fail_on_regression") or thresholds or limit_files):
        raise UsageError("a regression needs --baseline-compiler or --baseline-flag")
    if compares and options.get("advice"):
        raise UsageError("a comparison has no advice; run each side with --advice")
    session = Session(options, RunOptions)
    session.inputs += limit_files
    inquiry = _inquiry(options, session)

    named = {*(key for each in session.budgets for key in each.limits)}
    named |= {key for key, threshold in thresholds.items() if threshold.is_set}
    is_asked = asks_for_calls(options, by_inputs=type(watch) is Watch)
    by_default = options.get("execute") is None and (compares or named & RUN_TIME_METRICS)
    calling = None
    if is_asked or by_default:
        from collect_stats.api import executing

        calling = executing.calling_of(options)

    toolchain = session.toolchain(compiler)
    old_toolchain = session.toolchain(old_compiler) if old_compiler else toolchain
    old_flags = session.flags if old_flags is None else arguments.texts(old_flags, "baseline_flags")
    planned = [
        replace(spec, watch=watch, inquiry=inquiry) for spec in session.planned(models, toolchain)
    ]
    if inquiry:
        inquiry.module_count = len(planned)
    names_a_call = options.get("inputs") or options.get("function")
    if calling or compares or names_a_call or named & IR_MEMORY_METRICS:
        planned = with_memory_watched(planned, options)
    groups = []
    for spec in planned:
        new = spec.with_flags(session.flags)
        groups.append(_sides(spec.with_flags(old_flags), old_toolchain, new) if compares else [new])
    specs, tell = [spec for group in groups for spec in group], session.diagnostics
    misaddressed: Sequence[Problem] = ()
    with session.engine(specs, keeps_files=calling is not None) as engine:
        compiled = session.compile_groups(engine, groups)
        compiled = [[finish(each, engine, session) for each in group] for group in compiled]
        if calling:
            unrun = executing.Unrun(calling, tell, is_asked=is_asked)
            compiled = executing.run_compiled(compiled, engine, calling, unrun)
            misaddressed = unrun.problems()

    commit = commit_of_build(options.get("commit"), note=tell.warn)
    *base, report = (stamped(report_of(side), commit) for side in zip(*compiled, strict=True))
    if not calling:
        misaddressed = misaddressed_inputs(report.compilation_statistics, tell.warn)
    report = replace(report, problems=(*report.problems, *misaddressed))
    if inquiry:
        report = replace(report, problems=(*report.problems, *inquiry.concluded()))
    if options.get("advice"):
        from collect_stats.analyse.sizes.advice import advise

        cases = [(each.entry, each.evidence) for [each] in compiled if each.entry and each.evidence]
        report = replace(report, advice=advise(cases))
    if session.budgets:
        from collect_stats.analyse.budgets import check

        report = replace(report, budgets=(checked := check(report, session.budgets)))
        warn_of_bounds(checked, tell)
        if not checked.passed and not session.signals:
            tell.say("not within the budgets")
    result: ReportResult | DiffResult = report_result(report, session.inputs)
    if report.advice is not None:
        result._keeping(_view=ReportView(report, rows=Advice))
    if base:
        from collect_stats.analyse.diff.compare import compare

        sources = (as_text(old_compiler or "the baseline flags"), as_text(compiler or "this run"))
        diff = compare(base[0], report, thresholds, sources=sources, interleaved=True)
        result = diff_result(
            replace(diff, budgets=report.budgets),
            (*base[0].problems, *report.problems),
            tell,
            session.inputs,
            fail_on_regression=options.get("fail_on_regression", True),
        )
    session.raise_if_interrupted(result)
    return result


def _inquiry(options: RunOptions, session: Session) -> Inquiry | None:
    weights = arguments.paths(options.get("weights"), "weights")
    parameters = arguments.paths(options.get("parameters"), "parameters")
    if not (weights or parameters or options.get("advice")):
        return None
    session.inputs += [*weights, *parameters]
    return Inquiry(weights, parameters, options.get("advice", False), session.diagnostics)


def _sides(old: CompileSpec, toolchain: Toolchain, new: CompileSpec) -> Sequence[CompileSpec]:
    noun = "the baseline compiler"
    return [
        replace(old, toolchain=toolchain, folder=f"base/{old.folder}", compiler_noun=noun),
        replace(new, folder=f"new/{new.folder}"),
    ]
