"""A report: a row for each module, or one breakdown of its bytes, and advice."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from collect_stats.model.advice import Advice
from collect_stats.model.budget import BudgetResult
from collect_stats.model.outside import Parameter
from collect_stats.model.parts import Breakdown, Row
from collect_stats.model.report import Problem, Report
from collect_stats.model.weights import Weight
from collect_stats.render.view import (
    Cell,
    Records,
    View,
    records_by_module,
    records_of,
    without_null,
)

if TYPE_CHECKING:
    from collect_stats.render.document import Document
    from collect_stats.render.page import Page


class ReportView(View):
    """Shows a report.

    `shown` is the breakdown for people to read, which may be shorter than the report's own.
    The CSV has a row for each module, or with `rows`, those. `verbatim` is the report's JSON as it
    was stored, with any keys that `Report` does not know. `top` is how many kernels the tables
    of time and of GPU resources list, where the user said so; 0 is all. For the page, `whole` gives
    the breakdown with every row, given `with_constants`.
    """

    kinds = ("report", "timeline")

    def __init__(
        self,
        report: Report,
        *,
        shown: Breakdown | None = None,
        rows: type[Advice] | type[Row] | None = None,
        verbatim: object = None,
        top: int | None = None,
        whole: Callable[..., Breakdown] | None = None,
    ) -> None:
        self.report, self._rows, self._verbatim, self._top = report, rows, verbatim, top
        self._shown, self._whole = shown or report.breakdown, whole

    def data(self) -> object:
        return self._verbatim or without_null(self.report, "breakdown", "advice", "budgets")

    # JSON is what a CI step asks for, so the code behind the other forms is loaded late.
    def records(self) -> Iterator[Sequence[Cell]]:
        from collect_stats.render.views.sizes import report_records

        report = self.report
        if self._rows is Advice:
            yield from records_of(Advice, report.advice or ())
        elif self._rows is Row and report.breakdown:
            if report.breakdown.by == "kernel" and report.outcomes:
                yield from report_records.breakdown_records(report, report.breakdown.rows)
            else:
                yield from records_of(Row, report.breakdown.rows)
        elif report.has_profiles and self._top is not None:
            yield from report_records.part_records(report, self._top)
        else:
            yield from report_records.records(report)

    def tables(self) -> dict[str, Records]:
        from collect_stats.render.views.sizes import report_records

        report, entries = self.report, self.report.compilation_statistics
        bounds = ["lower_bounds", *(",".join(each.lower_bounds or ()) for each in entries)]
        modules = zip(report_records.records(report), bounds, strict=True)
        tables = {
            "modules": ([*row, bounded] for row, bounded in modules),
            "kernels": report_records.kernel_records(report),
            "weights": records_by_module(Weight, entries, "weights"),
            "parameters": records_by_module(Parameter, entries, "loaded_parameters"),
            "problems": records_of(Problem, report.problems),
        }
        if report.breakdown:
            tables["breakdown"] = records_of(Row, report.breakdown.rows)
        if report.advice is not None:
            tables["advice"] = records_of(Advice, report.advice)
        if report.budgets:
            tables["budgets"] = records_of(BudgetResult, report.budgets.results)
        if any(each.memory and each.memory.live_buffers for each in entries):
            tables["buffers"] = report_records.buffer_records(report)
        if report.has_profiles:
            tables["profile"] = report_records.part_records(report, 0)
        return tables

    def document(self, full_names: bool) -> Document:
        from collect_stats.render.views.sizes.report_document import document

        return document(self.report, self._shown, full_names, self._top)

    def page(self) -> Page:
        from collect_stats.render.views.sizes.report_page import page

        return page(self.report, self._shown, self._whole, self._top)
