"""`diff` and `check`, and the results that are verdicts."""

import functools
from collections.abc import Iterable

from collect_stats.api.results import Result
from collect_stats.diagnostics import Diagnostics
from collect_stats.files import StrPath
from collect_stats.model.budget import Check
from collect_stats.model.diff import Diff
from collect_stats.model.quantities import plural
from collect_stats.model.report import Problem
from collect_stats.render.view import View
from collect_stats.render.views.diff.view import DiffView


class DiffResult(Result, Diff, frozen=True, dict=True, kw_only=True):
    """A diff, with the problems of both sides."""

    problems: tuple[Problem, ...] = ()
    _fail_on_regression = True
    _fail_on_missing = False
    _top = None

    @functools.cached_property
    def _view(self) -> View:
        return DiffView(self, self._top)

    def _fails_verdict(self) -> bool:
        return (
            (self._fail_on_regression and self.fails_on_regression)
            or (self._fail_on_missing and bool(self.missing))
            or (self.budgets is not None and not self.budgets.passed)
        )

    def _errors(self) -> list[str]:
        errors = []
        if self._fail_on_regression:
            errors += [*(each.message for each in self.unjudged if each.fails), *self.failures]
        if self._fail_on_missing and self.missing:
            errors.append(f"the new side lacks {plural(len(self.missing), 'module')} of the base")
        return errors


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
        from collect_stats.render.views.check import CheckView

        return CheckView(self)

    def _fails_verdict(self) -> bool:
        return not super(Result, self).passed  # The field of `Check`.
