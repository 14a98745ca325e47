"""Holds a report against its budgets, and works out budgets from a report."""

from collections.abc import Sequence

from collect_stats.analyse.breakdown import section_rows
from collect_stats.model import metrics, parts
from collect_stats.model.breakdown import Row
from collect_stats.model.budget import Budget, BudgetResult, Check, glob_matches
from collect_stats.model.metrics import values_of
from collect_stats.model.report import Entry, Report

_LARGEST_PARTS = 5
_FIRST_BUDGETS = (metrics.FILE_BYTES.key, metrics.DISPATCH_BYTES.key, metrics.DISPATCH_COUNT.key)
_COMPONENT_METRICS = {
    parts.VM: metrics.VM_BYTES.key,
    parts.CONST: metrics.CONST_BYTES.key,
    parts.DISPATCH: metrics.DISPATCH_BYTES.key,
}


def check(report: Report, budgets: Sequence[Budget]) -> Check:
    """Passes only if everything that a budget speaks of was there to be checked."""
    entries = report.compilation_statistics
    failures = [f"{problem.path}: {problem.message}" for problem in report.problems]
    if not entries:
        failures.append("the input has no modules")
    results: list[BudgetResult] = []
    for budget in budgets:
        matched = [entry for entry in entries if glob_matches(budget.match, entry.name)]
        if entries and not matched:
            failures.append(
                f"the budget for {budget.match!r} matches no module; "
                f"names look like {entries[0].name!r}"
            )
        for entry in matched:
            values = values_of(entry)
            results += [_result(entry, budget, name, values.get(name)) for name in budget.limits]
    results.sort(key=lambda result: result.status == "ok")
    budgeted = {result.name for result in results}
    return Check(
        passed=not failures and all(result.status == "ok" for result in results),
        failures=tuple(failures),
        results=tuple(results),
        unbudgeted=tuple(entry.name for entry in entries if entry.name not in budgeted),
    )


def _result(entry: Entry, budget: Budget, metric: str, used: int | None) -> BudgetResult:
    limit = budget.limits[metric]
    if used is None:
        return BudgetResult(entry.name, budget.match, metric, None, limit, None, "unknown")
    if used <= limit:
        return BudgetResult(entry.name, budget.match, metric, used, limit, limit - used, "ok")
    ranked = sorted(_parts_of(entry, metric), key=lambda row: -row.bytes)
    top = tuple(ranked[:_LARGEST_PARTS])
    return BudgetResult(
        entry.name, budget.match, metric, used, limit, limit - used, "exceeded", top
    )


def _parts_of(entry: Entry, metric: str) -> list[Row]:
    rows: list[Row] = []
    for component in entry.components:
        if metric == _COMPONENT_METRICS.get(component.name) == metrics.CONST_BYTES.key:
            rows += [Row(pool.name, pool.bytes) for pool in component.of_kind("pool")]
        elif metric in (metrics.FILE_BYTES.key, _COMPONENT_METRICS.get(component.name)):
            rows += section_rows(entry, component, open_kernels=True)
    return rows


def refitted(report: Report, budgets: Sequence[Budget] | None, headroom: float) -> list[Budget]:
    """`budgets` at today's values, or new ones for None. Limits without a value are left out."""
    values = [(entry.name, values_of(entry)) for entry in report.compilation_statistics]
    if budgets is None:
        budgets = [
            Budget(name, {metric: 0 for metric in _FIRST_BUDGETS if metric in known})
            for name, known in values
        ]
    fitted = []
    for budget in budgets:
        matched = [known for name, known in values if glob_matches(budget.match, name)]
        limits = {}
        for metric in budget.limits:
            if used := [known[metric] for known in matched if metric in known]:
                limits[metric] = max(used) + int(max(used) * headroom / 100)
        fitted.append(Budget(budget.match, limits))
    return fitted
