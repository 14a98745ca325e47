"""A report as people read it."""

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
from collect_stats.render.document import Column, Document, Table, TableRow
from collect_stats.render.labels import labeller, short_commit
from collect_stats.render.views.check import with_budgets
from collect_stats.render.views.sizes import size_tables
from collect_stats.render.views.sizes.advice_tables import advice_tables
from collect_stats.render.views.sizes.cost_tables import cost_table, memory_tables, pass_tables
from collect_stats.render.views.sizes.profile_tables import (
    profile_headline,
    profile_notes,
    profile_tables,
    profiled,
    show_source,
)
from collect_stats.render.views.sizes.resource_tables import resource_table
from collect_stats.render.views.sizes.shipping_tables import parameter_table, shipping_table
from collect_stats.render.views.sizes.size_tables import shown_total
from collect_stats.render.views.sizes.weight_tables import weights_note

_HOSTS = {"vm": "VM", "const": "const"}
_KERNELS_SHOWN = 10


def document(
    report: Report, shown: Breakdown | None, full_names: bool, top: int | None = None
) -> Document:
    entries, label = report.compilation_statistics, labeller_of(report, full_names)
    most = _KERNELS_SHOWN if top is None else top or None
    tables: list[Table] = []
    if not report.breakdown:
        tables += profile_tables(profiled(entries, label), most)
        tables += memory_tables(entries, label)
    ships_first = not report.breakdown and len(entries) > 1
    if ships_first:
        tables.append(shipping_table(entries, label))
    if shown and shown.by != "module":
        tables.append(size_tables.breakdown_table(shown, entries, label))
    elif entries and (report.advice is None or shown):
        if not ships_first:
            tables.append(shipping_table(entries, label))
        tables.append(size_tables.size_table(entries, shown, label))
        if not report.has_profiles:
            tables.append(size_tables.target_table(entries))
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
    return document_around(tables, report, label, commit, full_names=full_names)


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
    notes = []
    if commit:
        notes.append(f"Commit {commit} {report.commit_time or ''}".strip())
    notes += [f"Compiler {version}" for version in report.compiler_versions]
    notes += [
        f"The kernels of {label(entry.name)} are inside the {_HOSTS[host]} part, not in dispatch."
        for entry in entries
        if entry.module and (host := entry.module.kernels_inside)
    ]
    notes += profile_notes(profiles)
    notes += weights_note(entries)
    if report.advice == ():
        notes.append("No advice: there is nothing to strip, and nothing stands out.")
    everything = [
        problem_table(report.problems, label),
        *tables,
        *advice_tables(report.advice or (), entries, label),
    ]
    own = Document(headline, notes, everything, "bad" if report.problems else "strong")
    return with_budgets(own, report.budgets, full_names)


def problem_table(problems: Sequence[Problem], label: Callable[[str], str]) -> Table:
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
    columns = [Column("CPU time"), Column("peak memory")] if is_measured else []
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
