"""A report as people read it: its headline, notes and tables."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.metrics import (
    COMPILATION_TIME,
    COMPRESSED_BYTES,
    FILE_BYTES,
    SHIPPED_BYTES,
    total_of,
)
from collect_stats.model.outside import load_failures
from collect_stats.model.parts import Breakdown
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller, short_commit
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
    shown_total,
    size_table,
    target_table,
)
from collect_stats.render.views.sizes.weight_tables import weights_notes

_HOSTS = {"vm": "VM", "const": "const"}
_KERNELS_SHOWN = 10
_KERNELS_OF_EACH = 3  # In the shares of the calls of several modules.
_ONLY_CODE = ("kernel", "target")


def document(
    report: Report, shown: Breakdown | None, full_names: bool, top: int | None = None
) -> Document:
    label = labeller_of(report, full_names)
    most = _KERNELS_SHOWN if top is None else top or None
    is_brief = top is None and len(report.compilation_statistics) > 1
    tables = sections(report, shown, label, most, _KERNELS_OF_EACH if is_brief else most)
    commit = report.commit if full_names else short_commit(report.commit or "")
    return document_around(tables, report, label, commit, full_names=full_names)


def sections(
    report: Report,
    shown: Breakdown | None,
    label: Callable[[str], str],
    most: int | None,
    most_in_a_call: int | None,
    *,
    on_page: bool = False,
) -> list[Table]:
    """The tables, for the terminal and the page alike. A page has room for all of them.

    Those that count the constants say so, and give way when a page hides these.
    """
    entries = report.compilation_statistics
    is_general = on_page or not report.breakdown
    is_by_module = on_page or not report.breakdown or report.breakdown.by in ("tree", "module")
    has_breakdown = shown is not None and shown.by != "module"
    is_advice_only = report.advice is not None and not shown and not report.compiler_versions
    has_sizes = bool(entries) and (on_page or not (has_breakdown or is_advice_only))
    ships_first = is_general and len(entries) > 1
    shipping = shipping_table(entries, label)._replace(constants="shown")

    tables = [execution_table(entries, label)]
    if is_by_module:
        tables.append(kernel_time_table(entries, label, most_in_a_call))
    if is_general:
        tables += profile_tables(profiled(entries, label), most)
        tables += memory_tables(entries, label)
    if ships_first:
        tables.append(shipping)
    if shown and has_breakdown:
        tables.append(noted_breakdown_table(report, shown, label))
    if has_sizes:
        if not ships_first:
            tables.append(shipping)
        by_module = None if has_breakdown or on_page else shown
        tables.append(size_table(entries, by_module, label)._replace(constants="shown"))
        if not report.has_profiles:
            tables.append(target_table(entries))
    if is_by_module:
        tables.append(parameter_table(entries, label)._replace(constants="shown"))
    if on_page:
        tables.append(resource_table(entries, label, most))
    elif shown and shown.by in ("tree", "kernel"):
        brief = shown.by == "kernel" and len(entries) > 1
        tables.append(resource_table(entries, label, most, brief=brief))
    elif not report.breakdown and report.advice is None:
        tables.append(resource_table(entries, label, most, brief=True))
    if is_general:
        tables += [cost_table(entries, label), *pass_tables(entries, label)]
    return tables


def noted_breakdown_table(
    report: Report, breakdown: Breakdown, label: Callable[[str], str]
) -> Table:
    entries = report.compilation_statistics
    table = breakdown_table(breakdown, entries, label)
    notes = [table.footnote, _requirements(entries) if breakdown.by == "tree" else ""]
    return table._replace(
        footnote=" ".join(filter(None, notes)),
        constants=None if breakdown.by in _ONLY_CODE else "shown",
    )


def _requirements(entries: Sequence[Entry]) -> str:
    """What the modules require of a runtime, if they agree."""
    first, *others = [entry.module and entry.module.requires for entry in entries] or [None]
    if not first or any(each != first for each in others):
        return ""
    return f"Requires of a runtime: {', '.join(f'{k} {v}' for k, v in first.items())}"


def labeller_of(report: Report, full_names: bool) -> Callable[[str], str]:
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


def document_around(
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
    broken = sentences(
        _unloadable_sentence(entries, label), broken_sentence(report.outcomes, label)
    )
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
        *sorted(tables, key=lambda table: not table.is_alarm),
        *advice_tables(report.advice or (), entries, label),
    ]
    own = Document(headline, notes, everything, "bad" if report.problems or broken else "strong")
    return with_budgets(own, report.budgets, full_names)


def _unloadable_sentence(entries: Sequence[Entry], label: Callable[[str], str]) -> str:
    """The first module that cannot load its parameters, and how many more there are."""
    failing = [entry for entry in entries if entry.load_failures]
    if not failing:
        return ""
    text = f"{label(failing[0].name)} {next(load_failures(failing[0].loaded_parameters))}"
    text = text.rstrip(".")
    return f"{len(failing):,} modules cannot load their parameters. {text}" if failing[1:] else text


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
