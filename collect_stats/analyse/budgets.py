"""Holds a report against its budgets, and works out budgets from a report."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collect_stats.analyse.breakdown import section_rows
from collect_stats.model import metrics, parts
from collect_stats.model.breakdown import Row
from collect_stats.model.budget import Budget, BudgetResult, Check, glob_matches
from collect_stats.model.metrics import values_of
from collect_stats.model.report import Entry, Report

_Measured = tuple[Entry, dict[str, int]]
_LARGEST_PARTS = 5
_FIRST_BUDGETS = (metrics.FILE_BYTES, metrics.DISPATCH_BYTES, metrics.DISPATCH_COUNT)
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
    for budget, matched in zip(budgets, _matches(entries, budgets), strict=True):
        if entries and not matched:
            failures.append(
                f"the budget for {budget.match!r} matches no module; "
                f"names look like {entries[0].name!r}"
            )
        for entry, values in matched:
            results += [_result(entry, budget, name, values.get(name)) for name in budget.limits]
    results.sort(key=lambda result: result.status == "ok")
    budgeted = {result.name for result in results}
    return Check(
        passed=not failures and all(result.status == "ok" for result in results),
        failures=tuple(failures),
        results=tuple(results),
        unbudgeted=tuple(entry.name for entry in entries if entry.name not in budgeted),
    )


def _matches(entries: Sequence[Entry], budgets: Sequence[Budget]) -> Iterator[list[_Measured]]:
    """Each budget's modules. `--update` writes one budget for each, so a name is looked up."""
    measured = [(entry, values_of(entry)) for entry in entries]
    by_name: dict[str, list[_Measured]] = {}
    for each in measured:
        by_name.setdefault(each[0].name, []).append(each)
    for budget in budgets:
        if "*" in budget.match or "?" in budget.match:
            yield [each for each in measured if glob_matches(budget.match, each[0].name)]
        else:
            yield by_name.get(budget.match, [])


def _result(entry: Entry, budget: Budget, metric: str, used: int | None) -> BudgetResult:
    limit = budget.limits[metric]
    result = BudgetResult(entry.name, budget.match, metric, used, limit, None, "unknown")
    if used is None:
        return result
    result = replace(
        result, headroom=limit - used, lower_bound=metric in (entry.lower_bounds or ())
    )
    if used <= limit:
        return replace(result, status="ok")
    ranked = sorted(_parts_of(entry, metric), key=lambda row: -row.bytes)
    return replace(result, status="exceeded", largest_parts=tuple(ranked[:_LARGEST_PARTS]))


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
    entries = report.compilation_statistics
    if budgets is None:
        budgets = [
            Budget(
                entry.name, {each.key: 0 for each in _FIRST_BUDGETS if each.read(entry) is not None}
            )
            for entry in entries
        ]
    fitted = []
    for budget, matched in zip(budgets, _matches(entries, budgets), strict=True):
        limits = {}
        for metric in budget.limits:
            if used := [known[metric] for _, known in matched if metric in known]:
                limits[metric] = max(used) + int(max(used) * headroom / 100)
        fitted.append(Budget(budget.match, limits))
    return fitted
