"""Holds a report against its budgets, and works out budgets from a report."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.analyse.sizes.breakdown import section_rows
from collect_stats.model import metrics, parts
from collect_stats.model.budget import Budget, BudgetResult, Check, glob_matches
from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import METRICS, gated_samples_of, median
from collect_stats.model.outcomes import is_broken
from collect_stats.model.parts import Row
from collect_stats.model.quantities import Amount, difference_of, plural
from collect_stats.model.report import Entry, Report
from collect_stats.model.totals import counted_twice

_Measured = tuple[Entry, dict[str, Amount]]
_LARGEST_PARTS = 5
_FIRST_BUDGETS = (metrics.FILE_BYTES, metrics.DISPATCH_BYTES, metrics.DISPATCH_COUNT)
_LISTED_BY_CHILD = (metrics.CONST_BYTES.key, metrics.UNUSED_PARAMETER_BYTES.key)
_PARTS_OF: dict[str, tuple[str, ...]] = {
    metrics.FILE_BYTES.key: parts.COMPONENTS,
    metrics.SHIPPED_BYTES.key: (*parts.COMPONENTS, *parts.IN_PARAMETER_FILES, parts.LIBRARY),
    metrics.VM_BYTES.key: (parts.VM,),
    metrics.CONST_BYTES.key: (parts.CONST,),
    metrics.DISPATCH_BYTES.key: (parts.DISPATCH, parts.LIBRARY),
    metrics.PARAMETER_BYTES.key: (parts.PARAMETERS,),
    metrics.LIBRARY_BYTES.key: (parts.LIBRARY,),
    metrics.UNUSED_PARAMETER_BYTES.key: (parts.UNUSED_PARAMETERS,),
}


def check(
    report: Report, budgets: Sequence[Budget], own_names: Mapping[str, str] | None = None
) -> Check:
    """Holds a report against budgets. It passes only if all that they speak of could be checked.

    A budget also matches a module by the second name that it has in `own_names`.
    """
    entries = report.compilation_statistics
    failures = [f"{problem.path}: {problem.message}" for problem in report.problems]
    failures += [text for entry in entries for text in entry.load_failures]
    if not entries:
        failures.append("the input has no modules")
    results: list[BudgetResult] = []
    for budget, matched in zip(budgets, _matches(entries, budgets, own_names), strict=True):
        if entries and not matched:
            failures.append(
                f"the budget for {budget.match!r} matches no module; "
                f"names look like {entries[0].name!r}"
            )
        for group in [matched] if budget.sum and matched else ([each] for each in matched):
            own = [_result(group, budget, key) for key in budget.limits]
            if any(is_broken(entry.execution) for entry, _ in group):
                own = [r if r.status == "exceeded" else replace(r, status="broken") for r in own]
            results += own
    failures += [
        f"{entry.name} is not in the complete list of budgets; `check --update` adds it"
        for entry in _unlisted(entries, budgets, own_names)
    ]
    results.sort(key=lambda result: result.status == "ok")
    budgeted = {name for result in results for name in result.summed or [result.name]}
    works = not any(is_broken(entry.execution) for entry in entries)
    return Check(
        passed=works and not failures and all(result.status == "ok" for result in results),
        failures=tuple(failures),
        results=tuple(results),
        unbudgeted=tuple(entry.name for entry in entries if entry.name not in budgeted),
        executions=tuple(report.outcomes),
    )


def _unlisted(
    entries: Sequence[Entry], budgets: Sequence[Budget], own_names: Mapping[str, str] | None
) -> list[Entry]:
    """The modules that have no budget of their own in a complete list, if there is such a list."""
    if not any(budget.complete for budget in budgets):
        return []
    listing = [budget for budget in budgets if budget.complete and not budget.sum]
    listed = {entry.name for each in _matches(entries, listing, own_names) for entry, _ in each}
    return [entry for entry in entries if entry.name not in listed]


def _matches(
    entries: Sequence[Entry], budgets: Sequence[Budget], own_names: Mapping[str, str] | None
) -> Iterator[list[_Measured]]:
    """Each budget's modules. Plain names are looked up, since `--update` writes one for each."""

    def names_of(entry: Entry) -> set[str]:
        return {entry.name, (own_names or {}).get(entry.name, entry.name)}

    measured = [
        (entry, {key: median(samples) for key, samples in gated_samples_of(entry).items()})
        for entry in entries
    ]
    by_name = grouped((name, each) for each in measured for name in names_of(each[0]))
    for budget in budgets:
        if budget.is_glob:
            yield [
                each
                for each in measured
                if any(glob_matches(budget.match, name) for name in names_of(each[0]))
            ]
        else:
            yield by_name.get(budget.match, [])


def _result(matched: Sequence[_Measured], budget: Budget, metric: str) -> BudgetResult:
    """Holds one module, or for a budget with `sum` all its modules, against one limit."""
    entries, limit = [entry for entry, _ in matched], budget.limits[metric]
    name = f"[sum of {plural(len(entries), 'module')}]" if budget.sum else entries[0].name
    summed = tuple(entry.name for entry in entries) if budget.sum else ()
    used = _sum(matched, metric) if budget.sum else matched[0][1].get(metric)
    if used is None:
        return BudgetResult(name, budget.match, metric, None, limit, None, "unknown", summed=summed)
    rows = []
    if used > limit and not budget.sum:
        rows = _parts_of(entries[0], metric)
    elif used > limit and METRICS[metric].unit == "bytes":
        rows = [Row(entry.name, int(values[metric]), entry.name) for entry, values in matched]
    return BudgetResult(
        name,
        budget.match,
        metric,
        used,
        limit,
        difference_of(used, limit),
        "ok" if used <= limit else "exceeded",
        tuple(sorted(rows, key=lambda row: -row.bytes)[:_LARGEST_PARTS]),
        any(metric in (entry.lower_bounds or ()) for entry in entries),
        summed,
    )


def _sum(matched: Sequence[_Measured], metric: str) -> Amount | None:
    if any(metric not in values for _, values in matched):
        return None
    total = sum(values[metric] for _, values in matched)
    return total - counted_twice(METRICS[metric], [entry for entry, _ in matched])


def _parts_of(entry: Entry, metric: str) -> list[Row]:
    rows: list[Row] = []
    for part in entry.shipped_parts:
        if part.name in _PARTS_OF.get(metric, ()):
            if part.name == parts.PARAMETERS or metric in _LISTED_BY_CHILD:
                rows += [Row(child.name, child.bytes) for child in part.children]
            else:
                rows += section_rows(entry, part, open_kernels=True)
    return rows


def refitted(
    report: Report,
    budgets: Sequence[Budget] | None,
    headroom: float,
    own_names: Mapping[str, str] | None = None,
) -> list[Budget]:
    """`budgets` at today's values, or new ones for None. Limits without a value are left out.

    A complete list loses the budgets that name a module that is gone, and gains the new modules.
    """
    entries = report.compilation_statistics
    new = entries if budgets is None else _unlisted(entries, budgets, own_names)
    budgets = [*(budgets or ()), *map(_first_budget, new)]
    fitted = []
    for budget, matched in zip(budgets, _matches(entries, budgets, own_names), strict=True):
        if budget.complete and not (matched or budget.is_glob):
            continue
        limits = {}
        for metric in budget.limits:
            used = [known[metric] for _, known in matched if metric in known]
            if budget.sum:
                used = [total] if matched and (total := _sum(matched, metric)) is not None else []
            if used:
                limits[metric] = _with_headroom(max(used), headroom)
        fitted.append(replace(budget, limits=limits))
    return fitted


def _with_headroom(used: Amount, percent: float) -> Amount:
    if isinstance(used, int):
        return used + int(used * percent / 100)
    return max(used, float(f"{used * (1 + percent / 100):.6g}"))


def _first_budget(entry: Entry) -> Budget:
    wanted = [metrics.SHIPPED_BYTES, *_FIRST_BUDGETS] if entry.outside else _FIRST_BUDGETS
    known = gated_samples_of(entry)
    limits: dict[str, Amount] = {metric.key: 0 for metric in wanted if metric.key in known}
    return Budget(entry.name, limits, complete=True)
