"""Steps that several commands take."""

from collections.abc import Sequence

import click

from collect_stats.cli.console import console
from collect_stats.collect.reports import report_on_any
from collect_stats.model.advice import Advice
from collect_stats.model.report import Problem, Report
from collect_stats.render.views.report import ReportView

# How many rows people are shown unless they ask; JSON and CSV hold them all.
_DEFAULT_TOP = {"tree": 10, "kernel": 30}


def report_view(
    report: Report,
    by: str | None = None,
    tree: bool = False,
    top: int | None = None,
    advice: Sequence[Advice] | None = None,
) -> ReportView:
    if by and tree:
        raise click.UsageError("--by and --tree show the same bytes in two ways; choose one")
    entries = report.compilation_statistics
    is_single = len(entries) == 1 and entries[0].tree is not None
    is_asked = bool(by) or tree or top is not None
    if not (is_asked or (is_single and advice is None)):
        return ReportView(report, advice=advice)

    from collect_stats.analyse.breakdown import break_down

    grouping = by or ("tree" if tree or is_single else "module")
    asked = break_down(entries, grouping, top) if is_asked else None
    shown = break_down(entries, grouping, _DEFAULT_TOP.get(grouping)) if top is None else asked
    return ReportView(report, asked=asked, shown=shown, advice=advice)


def load_input(path: str) -> tuple[Report, list[Problem]]:
    """A report, module or folder, and the problems met just now, as opposed to stored ones."""
    return report_on_any(path, console.warn, console.progress)
