"""Steps that several commands take."""

from collections.abc import Callable

import click
from msgspec.structs import replace

from collect_stats.cli.console import diagnostics
from collect_stats.collect.extras import Extras
from collect_stats.collect.reports import report_on_any
from collect_stats.model.advice import Advice
from collect_stats.model.parts import Breakdown, Row
from collect_stats.model.report import Report
from collect_stats.render.views.sizes.report import ReportView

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
    if by in ("weight", "type") and report.problems and all(e.weights is None for e in entries):
        by = None  # The source may be among the problems, which say more than a missing flag.
    if report.has_profiles and not by and not tree:
        return ReportView(report, top=top)
    is_single = len(entries) == 1 and entries[0].tree is not None
    is_asked = bool(by) or tree or top is not None
    if not is_asked and (not is_single or report.advice is not None or report.breakdown):
        return ReportView(report, rows=Advice if with_advice else None, whole=_whole(report))

    from collect_stats.analyse.sizes.breakdown import break_down

    grouping = by or ("tree" if tree or is_single else "module")
    shown = (
        break_down(entries, grouping, _DEFAULT_TOP.get(grouping), brief=True)
        if top is None
        else None
    )
    if not is_asked:
        return ReportView(report, shown=shown)
    report = replace(report, breakdown=break_down(entries, grouping, top))
    rows = Advice if with_advice else Row
    return ReportView(report, shown=shown, rows=rows, top=top, whole=_whole(report))


def _whole(report: Report) -> Callable[[bool], Breakdown] | None:
    if report.breakdown is None:
        return None
    from collect_stats.analyse.sizes.breakdown import break_down

    entries, by = report.compilation_statistics, report.breakdown.by
    return lambda with_constants: break_down(entries, by, None, with_constants=with_constants)


def load_input(path: str, extras: Extras, *, is_base: bool = False) -> Report:
    """A saved report, a module or a folder."""
    return report_on_any(path, diagnostics, extras=extras, is_base=is_base)
