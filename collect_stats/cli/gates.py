"""Says on standard error why a gate fails, or what it could not be sure of."""

from collect_stats.cli.console import console
from collect_stats.model.budget import Check
from collect_stats.model.diff import Diff
from collect_stats.model.quantities import plural


def diff_fails(diff: Diff, *, on_regression: bool, on_missing: bool = False) -> bool:
    if not diff.compared:
        console.warn("no module is on both sides, so nothing was compared")
    for each in diff.unjudged:
        if each.fails and on_regression:
            console.error(each.message)
        else:
            console.warn(each.message)
    if on_regression:
        for failure in diff.failures:
            console.error(failure)
    if on_missing and diff.missing:
        console.error(f"the new side lacks {plural(len(diff.missing), 'module')} of the base")
        return True
    return on_regression and diff.fails_on_regression


def check_fails(check: Check) -> bool:
    bounded = (each.metric for each in check.results if each.lower_bound and each.status == "ok")
    for metric in dict.fromkeys(bounded):
        console.warn(f"{metric} is only a lower bound, so it may still be over its budget")
    return not check.passed
