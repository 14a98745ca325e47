"""How a report stands against its budgets."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from collect_stats.model.budget import BudgetResult, Check
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import plural, show
from collect_stats.render.view import Cell, Document, Line, Table, Tone, View
from collect_stats.render.views.report_tables import bounded

_COLUMNS = ("metric", ">used", ">limit", ">headroom", "status")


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

    def document(self) -> Document:
        check = self._check
        counts = Counter(result.status for result in check.results)
        causes = [f"{counts[s]:,} {s}" for s in ("exceeded", "unknown") if counts[s]]
        causes += [plural(len(check.failures), "other failure")] * bool(check.failures)
        limits = plural(len(check.results), "limit")
        headline = (
            f"Passed: {limits} kept" if check.passed else f"Failed ({limits}: {', '.join(causes)})"
        )
        notes = list(check.failures)
        if check.unbudgeted:
            notes.append(f"No budget covers {plural(len(check.unbudgeted), 'module')}.")
        failed = [result for result in check.results if result.status != "ok"]
        kept = [result for result in check.results if result.status == "ok"]
        tables = [
            Table("Not within budget", _COLUMNS, list(_lines(failed))),
            Table("Within budget", _COLUMNS, list(_lines(kept)), folded=True),
        ]
        shown = [table for table in tables if table.lines]
        return Document(headline, notes, shown, "good" if check.passed else "bad")


class BudgetedView(View):
    """Another result, followed by how it stands against its budgets."""

    def __init__(self, view: View, check: Check) -> None:
        self._view, self._check = view, check

    def data(self) -> object:
        return msgspec.to_builtins(self._view.data()) | {"budgets": self._check}

    def records(self) -> Iterable[Sequence[Cell]]:
        return self._view.records()

    def dialect(self, name: str) -> object:
        return self._view.dialect(name)

    def document(self) -> Document:
        return self._with_budgets(self._view.document())

    def page(self) -> tuple[Document, dict[str, object]]:
        document, charts = self._view.page()
        return self._with_budgets(document), charts

    def _with_budgets(self, first: Document) -> Document:
        check, passed = CheckView(self._check).document(), self._check.passed
        return Document(
            f"{first.headline}. Budgets {check.headline[0].lower()}{check.headline[1:]}",
            [*first.notes, *check.notes],
            [*first.tables, *check.tables] if passed else [*check.tables, *first.tables],
            first.tone if passed else "bad",
        )


def _lines(results: Sequence[BudgetResult]) -> Iterator[Line]:
    by_name = sorted(results, key=lambda result: result.name)
    for name, group in itertools.groupby(by_name, lambda result: result.name):
        yield Line([name], tone="strong")
        for result in group:
            values = (
                show(v, METRICS[result.metric].unit)
                for v in (result.used, result.limit, result.headroom)
            )
            details = ["The input has no value for it."] * (result.used is None)
            tone: Tone | None = None if result.status == "ok" else "bad"
            yield Line([result.metric, *values, result.status], 1, tone, details)
            for part in result.largest_parts:
                yield Line([part.name, bounded(part.bytes, part.exact)], 2)
