"""A report's page: the terminal's sections with all their rows, a table to sort, and charts."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.grouping import grouped
from collect_stats.model.metrics import COMPILATION_TIME, total_of
from collect_stats.model.parts import Breakdown
from collect_stats.model.report import Entry, Report
from collect_stats.model.totals import with_parameters_once
from collect_stats.render.document import Table, TableRow
from collect_stats.render.page import Page, by_label, count_of_alarms, shortened, table_with_folds
from collect_stats.render.views.sizes.execution_tables import EXECUTION_HEADINGS
from collect_stats.render.views.sizes.profile_tables import profile_chart, profiled
from collect_stats.render.views.sizes.report_document import (
    document_around,
    labeller_of,
    noted_breakdown_table,
    sections,
)
from collect_stats.render.views.sizes.size_tables import flat_table, known_targets

_KERNELS_SHOWN = 20
_ONLY_CONSTANTS = ("weight", "type")
# The table of modules and the charts have most of what these say.
_REPEATS = ("Sizes", "Dispatch by target", "Compilation")
_NO_PASSES = "There are no times of passes here; profile --passes measures them."

# The report's breakdown with every row, given `with_constants`.
WholeBreakdown = Callable[..., Breakdown]


def page(
    report: Report, shown: Breakdown | None, whole: WholeBreakdown | None, top: int | None
) -> Page:
    entries, label = report.compilation_statistics, labeller_of(report, full_names=False)
    profiles = profiled(entries, label)
    has_treemap = bool(entries) and (report.breakdown is not None or not profiles)
    tables = list(_tables(report, shown, whole, top, label))
    if not has_treemap:
        tables = [each._replace(constants=None) for each in tables if each.constants != "hidden"]
    closed = {*_REPEATS}
    if shown and shown.by != "module" and not report.breakdown:
        closed.add(noted_breakdown_table(report, shown, label).title)
    tables = [shortened(table) if table.title in closed else table for table in tables]
    tables.sort(key=lambda table: table.title in closed)
    tables.insert(0, _warning_table(entries, label))
    document = document_around(tables, report, label, report.commit)
    if profiles and not any(profile.passes for _, profile in profiles):
        document = document._replace(notes=[*document.notes, _NO_PASSES])

    # What is wrong, what to do, and whether it runs: these stand above the charts.
    alarms = count_of_alarms(document)
    first, rest = document.filled_tables[:alarms], document.filled_tables[alarms:]
    first += [table for table in rest if _is_an_answer(table, len(entries))]
    rest = [table for table in rest if not _is_an_answer(table, len(entries))]

    charts: dict[str, object] = {}
    if profiles:
        charts["profile"] = [profile_chart(*each) for each in profiles]
    if has_treemap:
        charts["report"] = [_module_chart(each, label) for each in with_parameters_once(entries)]
    names = [*(entry.name for entry in entries), *(p.name for p in report.problems if p.name)]
    return Page(
        document._replace(tables=[*map(shortened, first), *rest]),
        charts,
        len(first),
        by_label(names, label),
        {heading: f"{each.title} {each.key}" for each, heading in EXECUTION_HEADINGS.items()},
        closed,
    )


def _is_an_answer(table: Table, module_count: int) -> bool:
    is_advice = table.title.startswith("Advice for ")
    return table.title in ("Warnings", "Execution") or (is_advice and module_count == 1)


def _tables(
    report: Report,
    shown: Breakdown | None,
    whole: WholeBreakdown | None,
    top: int | None,
    label: Callable[[str], str],
) -> Iterator[Table]:
    """The sections, folded. The table of modules precedes the sizes, and each has its twin."""
    entries, most = report.compilation_statistics, _KERNELS_SHOWN if top is None else top or None
    shown = shown or report.breakdown
    every = whole(with_constants=True) if whole else shown
    short = sections(report, shown, label, most, most, on_page=True)
    full = sections(report, every, label, None, None, on_page=True)
    tables = list(map(table_with_folds, short, full))
    twins = []
    if whole and every and every.by not in ("module", *_ONLY_CONSTANTS):
        twin = noted_breakdown_table(report, whole(with_constants=False), label)
        twins = [twin._replace(constants="hidden")] if twin.constants else []
    of_sizes = next((table for table in tables if table.constants), None)
    for table in tables:
        if table is of_sizes:
            yield flat_table(entries, label)._replace(constants="shown")
            yield flat_table(entries, label, with_constants=False)._replace(constants="hidden")
        yield table
        yield from (twin for twin in twins if twin.title == table.title)


def _warning_table(entries: Sequence[Entry], label: Callable[[str], str]) -> Table:
    """What the terminal was told on standard error. What several modules share is said once."""
    modules = grouped(
        (warning, label(entry.name))
        for entry in entries
        for warning in (entry.module.warnings if entry.module else ())
        if f"{entry.name} {warning}" not in entry.load_failures
    )
    rows = [
        TableRow(warning, tone="unsure", details=[", ".join(labels)])
        for warning, labels in modules.items()
    ]
    return Table("Warnings", "warning", [], rows)


def _module_chart(entry: Entry, label: Callable[[str], str]) -> dict[str, object]:
    """The data that `report.js` draws."""
    return {
        "name": entry.name,
        "label": label(entry.name),
        "targets": known_targets(entry),
        "time_ms": total_of(COMPILATION_TIME, [entry]),
        "parts": entry.shown_parts,
    }
