"""Steps that several commands take."""

import click
from msgspec.structs import replace

from collect_stats.cli.console import console
from collect_stats.collect.reports import report_on_any
from collect_stats.collect.wanted import Wanted
from collect_stats.model.advice import Advice
from collect_stats.model.breakdown import Row
from collect_stats.model.report import Report
from collect_stats.render.views.report import ReportView

# How many rows people are shown unless they ask; JSON and CSV hold them all.
_DEFAULT_TOP = {"tree": 10, "kernel": 30, "weight": 30}


def report_view(
    report: Report,
    by: str | None = None,
    tree: bool = False,
    top: int | None = None,
    *,
    with_advice: bool = False,
) -> ReportView:
    """`with_advice` says that advice was asked for now, and so is what the CSV lists."""
    if by and tree:
        raise click.UsageError("--by and --tree show the same bytes in two ways; choose one")
    entries = report.compilation_statistics
    if report.has_profiles and not by and not tree:
        return ReportView(report, top=top)
    is_single = len(entries) == 1 and entries[0].tree is not None
    is_asked = bool(by) or tree or top is not None
    if not is_asked and (not is_single or report.advice is not None or report.breakdown):
        return ReportView(report, rows=Advice if with_advice else None)

    from collect_stats.analyse.breakdown import break_down

    grouping = by or ("tree" if tree or is_single else "module")
    shown = (
        break_down(entries, grouping, _DEFAULT_TOP.get(grouping), brief=True)
        if top is None
        else None
    )
    if not is_asked:
        return ReportView(report, shown=shown)
    report = replace(report, breakdown=break_down(entries, grouping, top))
    return ReportView(report, shown=shown, rows=Advice if with_advice else Row, top=top)


def load_input(path: str, wanted: Wanted) -> Report:
    """A saved report, a module or a folder."""
    return report_on_any(path, console.warn, console.progress, wanted)
