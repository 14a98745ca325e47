"""How a report stands against its budgets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.budget import BudgetResult, Check
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import Amount, plural, show, show_at_least, show_part
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller
from collect_stats.render.page import Page, by_label, count_of_alarms
from collect_stats.render.view import Cell, Records, View
from collect_stats.render.views.outcomes import (
    broken_sentence,
    reason_notes,
    sentences,
    unrun_clauses,
)

_ROWS_ABOVE_THE_CHART = 24
_COLUMNS = (Column("used"), Column("limit"), Column("headroom"), Column("metric", "text"))


class CheckView(View):
    def __init__(self, check: Check) -> None:
        self._check = check

    def data(self) -> object:
        return self._check

    def records(self) -> Iterator[Sequence[Cell]]:
        yield ("name", "match", "metric", "used", "limit", "headroom", "status", "message")
        for r in self._check.results:
            yield r.name, r.match, r.metric, r.used, r.limit, r.headroom, r.status, None
        for failure in self._check.failures:
            yield *[None] * 6, "failed", failure
        for each in self._check.executions:
            if each.is_broken:
                yield each.name, *[None] * 5, "broken", each.message

    def tables(self) -> dict[str, Records]:
        return {"modules": self._module_records(), "budgets": self.records()}

    def _module_records(self) -> Records:
        used: dict[str, dict[str, Amount | None]] = {}
        for each in self._check.results:
            used.setdefault(each.name, {})[each.metric] = each.used
        failed = {each.name for each in self._check.results if each.status != "ok"}
        yield "name", "within_budget", *METRICS
        for name, values in used.items():
            yield name, name not in failed, *map(values.get, METRICS)
        for name in self._check.unbudgeted:
            yield name, None, *[None] * len(METRICS)

    def document(self, full_names: bool) -> Document:
        outcomes, label = self._check.executions, labeller(_names(self._check), full_names)
        own = _of_limits(self._check, full_names)
        headline = "; ".join([own.headline, *unrun_clauses(outcomes)])
        return own._replace(
            headline=sentences(broken_sentence(outcomes, label), headline),
            notes=[*own.notes, *reason_notes(outcomes, label)],
        )

    def page(self) -> Page:
        names, document = _names(self._check), self.document(False)
        label = labeller(names, False)
        uses = list(_uses(self._check, label))
        # A few failures are read at a glance. Among many, the chart shows which matter.
        alarms = document.filled_tables[: count_of_alarms(document)]
        is_short = sum(len(table.rows) for table in alarms) <= _ROWS_ABOVE_THE_CHART
        has_broken = any(each.status == "broken" for each in self._check.results)
        leading = len(alarms) if is_short else 1 if has_broken else 0
        charts = {"budgets": uses} if len(uses) > 1 else {}
        return Page(document, charts, leading, by_label(names, label))


def _uses(check: Check, label: Callable[[str], str]) -> Iterator[dict[str, object]]:
    """The data that `budgets.js` draws."""
    for each in check.results:
        if each.status in ("ok", "exceeded") and each.used is not None and each.limit:
            used, limit, _, metric = _cells(each)
            yield {
                "module": label(each.name),
                "metric": metric,
                "share": each.used / each.limit,
                "is_over": each.status == "exceeded",
                "text": f"{used} of {limit} ({each.used / each.limit:.1%})",
            }


def _of_limits(check: Check, full_names: bool) -> Document:
    label = labeller(_names(check), full_names)
    notes = list(check.failures)
    if check.unbudgeted:
        notes.append(f"No budget covers {plural(len(check.unbudgeted), 'module')}.")
    tables = [
        Table(title, "module", _COLUMNS, list(_rows(check, status, label)), status == "ok")
        for title, status in (
            ("Not within budget, since a module is broken", "broken"),
            ("Over budget", "exceeded"),
            ("Not checked, since the input has no value", "unknown"),
            ("Within budget", "ok"),
        )
    ]
    return Document(_headline(check), notes, tables, "good" if check.passed else "bad")


def _names(check: Check) -> list[str]:
    judged = (name for each in check.results for name in each.summed or [each.name])
    return [*judged, *check.unbudgeted]


def with_budgets(first: Document, check: Check | None, full_names: bool) -> Document:
    """Another result, and how it stands against its budgets."""
    if check is None:
        return first
    own = _of_limits(check, full_names)
    return Document(
        f"{first.headline}. Budgets {own.headline[0].lower()}{own.headline[1:]}",
        [*first.notes, *own.notes],
        [*first.tables, *own.tables] if check.passed else [*own.tables, *first.tables],
        first.tone if check.passed else "bad",
    )


def _headline(check: Check) -> str:
    limits = plural(len(check.results), "limit")
    if check.passed:
        return f"Passed: {limits} kept"
    counts = Counter(result.status for result in check.results)
    causes = [f"{counts[s]:,} of {limits} {s}" for s in ("exceeded", "unknown") if counts[s]]
    if broken := sum(each.is_broken for each in check.executions):
        causes.insert(0, plural(broken, "broken module"))
    if check.failures:
        causes.append(plural(len(check.failures), "problem"))
    return f"Failed: {', '.join(causes)}"


def _rows(check: Check, status: str, label: Callable[[str], str]) -> Iterator[TableRow]:
    for result in sorted(check.results, key=lambda result: result.name):
        if result.status == status:
            yield TableRow(label(result.name), _cells(result), 0, None if status == "ok" else "bad")
            for part in result.largest_parts:
                yield TableRow(
                    label(part.name), [show_part(part.bytes, part.exact, part.lower_bound)], 1
                )


def _cells(result: BudgetResult) -> list[str]:
    metric = METRICS.get(result.metric)  # A later release may have stored the result.
    unit, title = (metric.unit, metric.title) if metric else ("count", result.metric)
    used = show_at_least(result.used, unit, result.lower_bound)
    return [used, show(result.limit, unit), show(result.headroom, unit), title]
