"""A report as people read it: as a document, and as a page."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.metrics import (
    COMPILATION_TIME,
    COMPRESSED_BYTES,
    FILE_BYTES,
    SHIPPED_BYTES,
    total_of,
)
from collect_stats.model.parts import Breakdown
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.model.totals import with_parameters_once
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller, short_commit
from collect_stats.render.page import Page, by_label, count_of_alarms, table_with_folds, with_folds
from collect_stats.render.views.check import with_budgets
from collect_stats.render.views.outcomes import broken_sentence, sentences, unrun_clauses
from collect_stats.render.views.sizes.advice_tables import advice_tables, growth_notes
from collect_stats.render.views.sizes.cost_tables import cost_table, pass_tables
from collect_stats.render.views.sizes.execution_tables import (
    execution_notes,
    execution_table,
    kernel_time_table,
)
from collect_stats.render.views.sizes.memory_tables import memory_tables
from collect_stats.render.views.sizes.profile_tables import (
    profile_chart,
    profile_headline,
    profile_notes,
    profile_tables,
    profiled,
    show_source,
)
from collect_stats.render.views.sizes.resource_tables import resource_table
from collect_stats.render.views.sizes.shipping_tables import parameter_table, shipping_table
from collect_stats.render.views.sizes.size_tables import (
    breakdown_table,
    flat_table,
    shown_total,
    size_table,
    target_table,
)
from collect_stats.render.views.sizes.weight_tables import weights_notes

_HOSTS = {"vm": "VM", "const": "const"}
_KERNELS_SHOWN, _KERNELS_ON_A_PAGE = 10, 20
_KERNELS_OF_EACH = 3  # In the shares of the calls of several modules.
_ONLY_CODE, _ONLY_CONSTANTS = ("kernel", "target"), ("weight", "type")

# The report's breakdown with every row, given `with_constants`.
WholeBreakdown = Callable[..., Breakdown]


def document(
    report: Report, shown: Breakdown | None, full_names: bool, top: int | None = None
) -> Document:
    entries, label = report.compilation_statistics, _labeller_of(report, full_names)
    most = _KERNELS_SHOWN if top is None else top or None
    tables = [execution_table(entries, label)]
    if not report.breakdown or report.breakdown.by in ("tree", "module"):
        is_brief = top is None and len(entries) > 1
        tables.append(kernel_time_table(entries, label, _KERNELS_OF_EACH if is_brief else most))
    if not report.breakdown:
        tables += profile_tables(profiled(entries, label), most)
        tables += memory_tables(entries, label)
    ships_first = not report.breakdown and len(entries) > 1
    if ships_first:
        tables.append(shipping_table(entries, label))
    if shown and shown.by != "module":
        tables.append(table := breakdown_table(shown, entries, label))
        if shown.by == "tree":
            note = " ".join(filter(None, [table.footnote, _requirements(entries)]))
            tables[-1] = table._replace(footnote=note)
    elif entries and (report.advice is None or shown or report.compiler_versions):
        if not ships_first:
            tables.append(shipping_table(entries, label))
        tables.append(size_table(entries, shown, label))
        if not report.has_profiles:
            tables.append(target_table(entries))
    if not report.breakdown or report.breakdown.by in ("tree", "module"):
        tables.append(parameter_table(entries, label))
    if shown and shown.by in ("tree", "kernel"):
        brief = shown.by == "kernel" and len(entries) > 1
        tables.append(resource_table(entries, label, most, brief=brief))
    elif not report.breakdown and report.advice is None:
        tables.append(resource_table(entries, label, most, brief=True))
    if not report.breakdown:
        tables += [cost_table(entries, label), *pass_tables(entries, label)]
    commit = report.commit if full_names else short_commit(report.commit or "")
    return _document_around(tables, report, label, commit, full_names=full_names)


def _requirements(entries: Sequence[Entry]) -> str:
    """What the modules require of a runtime, if they agree."""
    first, *others = [entry.module and entry.module.requires for entry in entries] or [None]
    if not first or any(each != first for each in others):
        return ""
    return f"Requires of a runtime: {', '.join(f'{k} {v}' for k, v in first.items())}"


def _labeller_of(report: Report, full_names: bool) -> Callable[[str], str]:
    names = [entry.name for entry in report.compilation_statistics]
    names += [problem.name for problem in report.problems if problem.name]
    devices = {entry.name: "-".join(entry.targets) for entry in report.compilation_statistics}
    return labeller(names, full_names, devices)


def _total_size(entries: Sequence[Entry]) -> str:
    text = shown_total(FILE_BYTES, entries)
    if any(entry.ships_otherwise for entry in entries):
        text = f"{shown_total(SHIPPED_BYTES, entries)} as shipped ({text} in the file)"
    if entries and (download := total_of(COMPRESSED_BYTES, entries)) is not None:
        text += f", {show(download)} compressed"
    return text


def _document_around(
    tables: list[Table],
    report: Report,
    label: Callable[[str], str],
    commit: str | None,
    *,
    full_names: bool = False,
) -> Document:
    """Puts the headline and the problems before `tables`, and the advice and budgets after."""
    entries = report.compilation_statistics
    headline = f"{plural(len(entries), 'module')}, {_total_size(entries)}"
    if entries and (time := total_of(COMPILATION_TIME, entries)) is not None:
        headline += f", {show(time, 'ms')} to compile"
    profiles = [] if report.breakdown else profiled(entries, label)
    if profiles:
        headline = profile_headline(profiles)
    if report.problems:
        headline += f"; {plural(len(report.problems), 'problem')}"
    broken = broken_sentence(report.outcomes, label)
    headline = sentences(broken, "; ".join([headline, *unrun_clauses(report.outcomes)]))
    notes = []
    if commit:
        notes.append(f"Commit {commit} {report.commit_time or ''}".strip())
    notes += [f"Compiler {version}" for version in report.compiler_versions]
    notes += [
        f"The kernels of {label(entry.name)} are inside the {_HOSTS[host]} part, not in dispatch."
        for entry in entries
        if entry.module and (host := entry.module.kernels_inside)
    ]
    notes += execution_notes(entries, label)
    notes += profile_notes(profiles)
    notes += growth_notes(entries, label)
    notes += weights_notes(entries, label)
    if report.advice == ():
        notes.append("No advice: there is nothing to strip, and nothing stands out.")
    everything = [
        _problem_table(report.problems, label),
        *tables,
        *advice_tables(report.advice or (), entries, label),
    ]
    own = Document(headline, notes, everything, "bad" if report.problems or broken else "strong")
    return with_budgets(own, report.budgets, full_names)


def _problem_table(problems: Sequence[Problem], label: Callable[[str], str]) -> Table:
    """The table of problems. A failed compile's time and memory are what it had used by then."""
    is_measured = any(
        each.cpu_ms is not None or each.peak_rss_bytes is not None for each in problems
    )
    rows = []
    for each in problems:
        cells = [show(each.cpu_ms, "ms"), show(each.peak_rss_bytes)] if is_measured else []
        name = label(each.name or each.path)
        details = list(_details(each))
        rows.append(TableRow(name, cells, 0, "bad", "", details, each.reproducer or ""))
    columns = [Column("CPU time"), Column("compiler memory")] if is_measured else []
    return Table("Problems", "input", columns, rows)


def _details(problem: Problem) -> Iterator[str]:
    """A problem's lines. The kernel and the phase come first, unless the message names them."""
    named = (("kernel", problem.kernel), ("phase", problem.phase))
    places = [f"{noun} {name}" for noun, name in named if name]
    if any(place not in problem.message for place in places):
        yield f"In {', '.join(places)}"
    yield problem.message
    if problem.source and (source := show_source(problem.source)):
        operation = f" ({problem.source.operation})" if problem.source.operation else ""
        yield f"The kernel comes from {source}{operation}."


def page(
    report: Report, shown: Breakdown | None, whole: WholeBreakdown | None, top: int | None
) -> Page:
    entries, label = report.compilation_statistics, _labeller_of(report, full_names=False)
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
        tables = [
            kernel_time_table(entries, label, most),
            *profile_tables(profiles, most),
            resource_table(entries, label, most),
        ]
        return Document("", [], tables)

    most = _KERNELS_ON_A_PAGE if top is None else top or None
    *times, resources = with_folds(of_kernels(most), of_kernels(None)).tables
    tables = [
        execution_table(entries, label),
        *times,
        *memory_tables(entries, label),
        *sizes,
        resources,
    ]
    document = _document_around(tables, report, label, report.commit)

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
    leading = count_of_alarms(document)
    if any(each.status != "not run" for each in report.outcomes):
        titles = [table.title for table in document.filled_tables]
        leading = max(leading, titles.index(tables[0].title) + 1)
    return Page(document, charts, leading, by_label(names, label))


def _breakdown_tables(
    report: Report, shown: Breakdown, whole: WholeBreakdown | None, label: Callable[[str], str]
) -> Iterator[Table]:
    def table_of(breakdown: Breakdown) -> Table:
        return breakdown_table(breakdown, report.compilation_statistics, label)

    table = (
        table_with_folds(table_of(shown), table_of(whole(with_constants=True)))
        if whole
        else table_of(shown)
    )
    yield table if shown.by in _ONLY_CODE else table._replace(constants="shown")
    if whole and shown.by not in (*_ONLY_CODE, *_ONLY_CONSTANTS):
        yield table_of(whole(with_constants=False))._replace(constants="hidden")
