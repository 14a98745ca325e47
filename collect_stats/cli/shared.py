"""Steps that several commands take."""

from collect_stats.cli.console import diagnostics
from collect_stats.collect.extras import Extras
from collect_stats.collect.reports import report_on_any
from collect_stats.model.report import Report


def load_input(path: str, extras: Extras, *, is_base: bool = False) -> Report:
    """A saved report, a module or a folder."""
    return report_on_any(path, diagnostics, extras=extras, is_base=is_base)
