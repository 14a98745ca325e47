"""A report's page: its charts' data, and its tables with and without the constants."""

from collections.abc import Callable, Iterator

from collect_stats.model.metrics import COMPILATION_TIME, total_of
from collect_stats.model.parts import Breakdown
from collect_stats.model.report import Report
from collect_stats.model.totals import with_parameters_once
from collect_stats.render.document import Document, Table
from collect_stats.render.page import Page, by_label, count_of_alarms, table_with_folds, with_folds
from collect_stats.render.views.sizes.cost_tables import memory_tables
from collect_stats.render.views.sizes.profile_tables import profile_chart, profile_tables, profiled
from collect_stats.render.views.sizes.report_document import document_around, labeller_of
from collect_stats.render.views.sizes.resource_tables import resource_table
from collect_stats.render.views.sizes.shipping_tables import parameter_table
from collect_stats.render.views.sizes.size_tables import breakdown_table, flat_table

_KERNELS_SHOWN = 20
_ONLY_CODE, _ONLY_CONSTANTS = ("kernel", "target"), ("weight", "type")

# The report's breakdown with every row, given whether the constants count.
WholeBreakdown = Callable[[bool], Breakdown]


def page(
    report: Report, shown: Breakdown | None, whole: WholeBreakdown | None, top: int | None
) -> Page:
    entries, label = report.compilation_statistics, labeller_of(report, full_names=False)
    profiles = profiled(entries, label)
    has_treemap = bool(entries) and (report.breakdown is not None or not profiles)
    sizes = [flat_table(entries, label), parameter_table(entries, label)]
    if has_treemap:
        sizes = [table._replace(constants="shown") for table in sizes]
        sizes.insert(
            1, flat_table(entries, label, with_constants=False)._replace(constants="hidden")
        )
    if report.breakdown:
        sizes += _breakdown_tables(report, shown or report.breakdown, whole, label)

    def of_kernels(most: int | None) -> Document:
        tables = [*profile_tables(profiles, most), resource_table(entries, label, most)]
        return Document("", [], tables)

    most = _KERNELS_SHOWN if top is None else top or None
    *times, resources = with_folds(of_kernels(most), of_kernels(None)).tables
    tables = [*times, *memory_tables(entries, label), *sizes, resources]
    document = document_around(tables, report, label, report.commit)

    charts: dict[str, object] = {}
    if profiles:
        charts["profile"] = [profile_chart(*each) for each in profiles]
    if has_treemap:
        charts["report"] = [
            {
                "name": entry.name,
                "label": label(entry.name),
                "targets": list(entry.targets),
                "time_ms": total_of(COMPILATION_TIME, [entry]),
                "parts": entry.shown_parts,
            }
            for entry in with_parameters_once(entries)
        ]
    names = [*(entry.name for entry in entries), *(p.name for p in report.problems if p.name)]
    return Page(document, charts, count_of_alarms(document), by_label(names, label))


def _breakdown_tables(
    report: Report, shown: Breakdown, whole: WholeBreakdown | None, label: Callable[[str], str]
) -> Iterator[Table]:
    def table_of(breakdown: Breakdown) -> Table:
        return breakdown_table(breakdown, report.compilation_statistics, label)

    table = table_with_folds(table_of(shown), table_of(whole(True))) if whole else table_of(shown)
    yield table if shown.by in _ONLY_CODE else table._replace(constants="shown")
    if whole and shown.by not in (*_ONLY_CODE, *_ONLY_CONSTANTS):
        yield table_of(whole(False))._replace(constants="hidden")
