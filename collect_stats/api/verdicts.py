"""`diff` and `check`, and the results that are verdicts."""

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Unpack

from collect_stats.api import arguments
from collect_stats.api.arguments import Paths, Source, Texts
from collect_stats.api.execute_options import ExecuteOptions
from collect_stats.api.overwriting import refuse_precious
from collect_stats.api.reports import extras_of, runner_for
from collect_stats.api.results import Result
from collect_stats.collect.entries import Extras
from collect_stats.collect.merged import Merged, merged
from collect_stats.collect.reports import report_on_any, report_on_saved
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError, FormatError, UsageError
from collect_stats.files import StrPath, as_text, write_whole
from collect_stats.model.budget import Check
from collect_stats.model.diff import Diff
from collect_stats.model.metrics import Threshold
from collect_stats.model.outcomes import RunOutcome, run_outcomes
from collect_stats.model.quantities import parse_percent, plural
from collect_stats.model.report import Problem, Report
from collect_stats.read.settings.budgets import read_budgets
from collect_stats.read.settings.thresholds import read_thresholds
from collect_stats.read.text import read_toml
from collect_stats.render.view import View
from collect_stats.render.views.check import CheckView

Thresholds = Texts | Mapping[str, str | float] | os.PathLike[str]


class DiffResult(Result, Diff, frozen=True, dict=True, kw_only=True):
    """A diff, with the problems of both sides."""

    problems: tuple[Problem, ...] = ()
    _fail_on_regression = True
    _fail_on_missing = False
    _top = None

    @functools.cached_property
    def _view(self) -> View:
        from collect_stats.render.views.diff.view import DiffView

        return DiffView(self, self._top)

    def _fails_verdict(self) -> bool:
        return (
            (self._fail_on_regression and self.fails_on_regression)
            or (self._fail_on_missing and bool(self.missing))
            or (self.budgets is not None and not self.budgets.passed)
        )

    def _broken(self) -> list[RunOutcome]:
        return run_outcomes((m.name, m.execution) for m in self.modules if m.is_newly_broken)

    def _errors(self) -> list[str]:
        errors = super()._errors()
        if self._fail_on_regression:
            errors += [*(each.message for each in self.unjudged if each.fails), *self.failures]
        if self._fail_on_missing and self.missing:
            errors.append(f"the new side lacks {plural(len(self.missing), 'module')} of the base")
        return errors


def diff_reports(
    base: Source,
    new: Source,
    *,
    thresholds: Thresholds = (),
    threshold_files: Paths = (),
    fail_on_regression: bool = True,
    fail_on_missing: bool = False,
    top: int | None = None,
    own_weights: bool = False,
    parameters: Paths = (),
    weights: Paths = (),
    compressed: bool = False,
    diagnostics: Diagnostics | None = None,
    **calls: Unpack[ExecuteOptions],
) -> DiffResult:
    """What changed between two reports, modules or folders, as `diff` tells it."""
    from collect_stats.analyse.diff.compare import compare, pairs_of

    base_name, base = arguments.source(base, "base", "<base report>")
    new_name, new = arguments.source(new, "new", "<new report>")
    (limits, limit_files), top = (
        thresholds_of(thresholds, threshold_files),
        arguments.count(top, "top"),
    )
    extras = extras_of(parameters, weights, compressed=compressed, own_weights=own_weights)
    tell = diagnostics or Diagnostics()
    runner, extras = runner_for(calls, extras, tell)
    before = _report_on(base_name, base, tell, extras, is_base=True)
    after = _report_on(new_name, new, tell, extras)
    if runner:
        before, after = runner.run([before, after], pairs_of(before, after))
    return diff_result(
        compare(before, after, limits, sources=(as_text(base_name), as_text(new_name))),
        [*before.problems, *after.problems],
        tell,
        [*_files_of([base, new]), *limit_files, *extras.weight_files],
        fail_on_regression=fail_on_regression,
        fail_on_missing=fail_on_missing,
        top=top,
    )


def thresholds_of(given: Thresholds, files: Paths) -> tuple[dict[str, Threshold], list[str]]:
    """The thresholds by metric, and the files that they were read from."""
    limits, paths = [], list(arguments.paths(files, "threshold_files"))
    for each in arguments.several(given):
        if isinstance(each, Mapping):
            limits += [f"{metric}={limit}" for metric, limit in each.items()]
        elif isinstance(each, os.PathLike) or str(each).endswith(".toml"):
            paths.append(arguments.path(each, "thresholds"))
        else:
            limits.append(arguments.text(each, "thresholds"))
    return read_thresholds(limits, paths), paths


def diff_result(
    diff: Diff,
    problems: Iterable[Problem],
    diagnostics: Diagnostics,
    inputs: Iterable[StrPath] = (),
    *,
    fail_on_regression: bool = True,
    fail_on_missing: bool = False,
    top: int | None = None,
) -> DiffResult:
    """The diff as a verdict. Warns of what it could not judge, unless it fails for that."""
    if not diff.compared:
        diagnostics.warn("no module is on both sides, so nothing was compared")
    for each in diff.unjudged:
        if not (each.fails and fail_on_regression):
            diagnostics.warn(each.message)
    result = DiffResult._of(diff, problems=tuple(problems))._made_from(inputs)
    return result._keeping(
        _fail_on_regression=fail_on_regression, _fail_on_missing=fail_on_missing, _top=top
    )


def warn_of_bounds(check: Check, diagnostics: Diagnostics) -> None:
    """Warns of each metric that is within its budget only as far as it is known."""
    bounded = (each.metric for each in check.results if each.lower_bound and each.status == "ok")
    for metric in dict.fromkeys(bounded):
        diagnostics.warn(f"{metric} is only a lower bound, so it may still be over its budget")


class CheckResult(Result, Check, frozen=True, dict=True, kw_only=True):
    """How modules stand against their budgets, with the problems of the inputs."""

    problems: tuple[Problem, ...] = ()

    @functools.cached_property
    def _view(self) -> View:
        return CheckView(self)

    def _broken(self) -> list[RunOutcome]:
        return [each for each in self.executions if each.is_broken]

    def _fails_verdict(self) -> bool:
        return not super(Result, self).passed  # The field of `Check`.


def check_budgets(
    report: Source | Iterable[Source],
    budgets: Paths,
    *,
    update: bool = False,
    headroom: str | None = None,
    own_weights: bool = False,
    parameters: Paths = (),
    weights: Paths = (),
    compressed: bool = False,
    diagnostics: Diagnostics | None = None,
    **calls: Unpack[ExecuteOptions],
) -> CheckResult:
    """Holds reports, modules or folders against the ceilings in TOML files, as `check` does."""
    from collect_stats.analyse.budgets import check

    named = dict(arguments.sources(report, "report"))
    files = arguments.paths(budgets, "budgets", required=True)
    extras = extras_of(parameters, weights, compressed=compressed, own_weights=own_weights)
    tell, percent = diagnostics or Diagnostics(), _percent_of(headroom, update)
    for path in files if update else ():
        refuse_precious(path)
    runner, extras = runner_for(calls, extras, tell)
    reports = {name: _report_on(name, each, tell, extras) for name, each in named.items()}
    if runner:
        reports = dict(zip(reports, runner.run_each([*reports.values()]), strict=True))
    inputs = merged(reports, is_rechecked=bool(extras.parameter_files))
    for path in files if update else ():
        _update(path, inputs, percent)
        tell.say(f"wrote {path}")
    limits = [budget for path in files for budget in read_budgets(path)]
    checked = check(inputs.report, limits, inputs.own_names)
    warn_of_bounds(checked, tell)
    result = CheckResult._of(checked, problems=inputs.report.problems)
    return result._made_from([*_files_of(named.values()), *files, *extras.weight_files])


def _percent_of(headroom: str | None, update: bool) -> float:
    if headroom and not update:
        raise UsageError("--headroom goes with --update")
    if not isinstance(headroom, str | None):  # 0.05 could be meant as 5%.
        raise arguments.wrong(headroom, "headroom", "a text such as '5%'")
    try:
        return parse_percent(headroom or "0%")
    except FormatError as error:
        raise UsageError(f"--headroom: {error}") from error


def _update(path: str, inputs: Merged, headroom_percent: float) -> None:
    """Writes a budget file, or its numbers, from today's values."""
    from collect_stats.analyse.budgets import refitted
    from collect_stats.render.budget_file import budget_file

    report = inputs.report
    if report.problems or not report.compilation_statistics:
        causes = "".join(f"; {each.path}: {each.message}" for each in report.problems)
        cause = f"is not updated, since the input is incomplete or empty{causes}"
        raise FileError(as_text(path), cause)
    for each in report.outcomes:
        if each.is_broken:
            raise FileError(as_text(path), f"is not updated, since {each.name} {each.message}")
    text, document = read_toml(path) if os.path.exists(path) else ("", {})
    earlier = read_budgets(path) if document else None
    fitted = refitted(report, earlier, headroom_percent, inputs.own_names)
    write_whole(path, budget_file(fitted, text).encode())


def _report_on(
    name: str, source: Source, diagnostics: Diagnostics, extras: Extras, *, is_base: bool = False
) -> Report:
    if isinstance(source, Report):
        return report_on_saved(source, name, diagnostics.for_one_report(), extras)
    return report_on_any(name, diagnostics, extras=extras, is_base=is_base)


def _files_of(sources: Iterable[str | Report]) -> list[str]:
    """The paths among the sources, and those that the others were made from."""
    own = ([each] if isinstance(each, str) else getattr(each, "_inputs", ()) for each in sources)
    return [path for paths in own for path in paths]
