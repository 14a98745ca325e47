"""What every result can do, and the result that is a report.

The other results are beside their functions, so that `collect` does not load them.
"""

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

from collect_stats.api import arguments
from collect_stats.api.overwriting import refuse_saving
from collect_stats.errors import EXIT_INPUT, EXIT_VERDICT, UsageError
from collect_stats.files import StrPath, write_whole
from collect_stats.model.advice import Advice
from collect_stats.model.outcomes import RunOutcome
from collect_stats.model.parts import Breakdown, Row
from collect_stats.model.report import Entry, Problem, Report
from collect_stats.render.formats import GROUPINGS, Style, format_named, format_of_file
from collect_stats.render.printable import printable
from collect_stats.render.view import View
from collect_stats.render.views.sizes.report import ReportView

if TYPE_CHECKING:
    import pandas

_LONGEST_HEADLINE = 160
# How many rows people are shown unless they ask; JSON and CSV hold them all.
_DEFAULT_TOP = {"tree": 10, "kernel": 30, "weight": 30}


class Result:
    """The methods of every result.

    A Struct has it first among its bases, and `dict=True`. Its fields are what was found; how that
    was asked for is kept beside them, outside `==`.
    """

    __slots__ = ()
    _inputs: tuple[str, ...] = ()

    if TYPE_CHECKING:

        @property
        def problems(self) -> Sequence[Problem]: ...

    @classmethod
    def _of(cls, record: Any, **more_fields: Any) -> Self:
        return cls(**asdict(record) | more_fields)

    def _keeping(self, **state: Any) -> Self:
        vars(self).update(state)
        return self

    def _made_from(self, inputs: Iterable[StrPath]) -> Self:
        """Notes the files that `save` must not write over."""
        return self._keeping(_inputs=(*self._inputs, *map(os.path.abspath, inputs)))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = asdict(self) if isinstance(self, Struct) else {}
        return functools.partial(type(self), **fields), (), vars(self)

    @functools.cached_property
    def _view(self) -> View:
        raise NotImplementedError

    def _fails_verdict(self) -> bool:
        return False

    def _broken(self) -> list[RunOutcome]:
        """The modules that do not work, and that no broken baseline excuses."""
        return []

    def _errors(self) -> list[str]:
        """Reasons for a failed verdict that the command line prints on standard error."""
        return [f"{each.name}: {each.message}" for each in self._broken()]

    @property
    def exit_code(self) -> int:
        """The command's. A problem or a broken module outranks a verdict."""
        if self.problems or self._broken():
            return EXIT_INPUT
        return EXIT_VERDICT if self._fails_verdict() else 0

    @property
    def passed(self) -> bool:
        """Whether the command would exit with 0."""
        return self.exit_code == 0

    def to_frame(self, table: str = "modules") -> "pandas.DataFrame":
        """One of the result's tables, in which what is unknown is NA."""
        from collect_stats.render.formats.frame import as_frame

        tables = self._view.tables()
        if arguments.text(table, "table") not in tables:
            raise UsageError(f"unknown table {table!r}; choose from {', '.join(tables)}")
        return as_frame(tables[table])

    def to_text(self, format: str = "table", *, full_names: bool = False) -> str:
        """What the command prints."""
        chosen = format_named(arguments.text(format, "format"))
        return chosen.write(self._view, Style(full_names=full_names)).decode()

    def save(self, path: StrPath, format: str | None = None, *, full_names: bool = False) -> None:
        """Writes a file in `format`, or else in the format of its extension."""
        path = os.path.expanduser(arguments.path(path, "path"))
        chosen = format_of_file(path, None) if format is None else format_named(str(format))
        refuse_saving(path, self._inputs)
        write_whole(path, chosen.pieces(self._view, Style(full_names=full_names)))

    def __repr__(self) -> str:
        headline = printable(self._view.document(full_names=False).headline)
        if len(headline) > _LONGEST_HEADLINE:
            headline = f"{headline[:_LONGEST_HEADLINE]}..."
        return f"<{type(self).__name__}: {headline}>"

    def _repr_html_(self) -> str:
        from collect_stats.render.formats.html_tables import for_notebook

        return for_notebook(self._view.document(full_names=False))


class ReportResult(Result, Report, frozen=True, dict=True):
    """A report. It has `passed` unless it has problems or broken modules, or fails `budgets`."""

    @functools.cached_property
    def _view(self) -> View:
        return ReportView(self)

    def _broken(self) -> list[RunOutcome]:
        return [each for each in self.outcomes if each.is_broken]

    def _fails_verdict(self) -> bool:
        return self.budgets is not None and not self.budgets.passed


def report_result(report: Report, inputs: Iterable[StrPath] = ()) -> ReportResult:
    """The report with a row for each module, as `run` shows it."""
    return ReportResult._of(report)._made_from(inputs)


def check_breakdown(by: str | None, tree: bool, top: int | None) -> None:
    """Refuses a breakdown that cannot be made."""
    arguments.count(top, "top")
    if by is not None and by not in GROUPINGS:
        raise arguments.wrong(by, "by", f"one of {', '.join(GROUPINGS)}")
    if by and tree:
        raise UsageError("--by and --tree show the same bytes in two ways; choose one")


def broken_down(
    report: Report,
    by: str | None = None,
    tree: bool = False,
    top: int | None = None,
    *,
    with_advice: bool = False,
) -> ReportResult:
    """The report with the breakdown that was asked for. Unasked, a lone module shows its tree.

    `with_advice` says that advice was asked for now, and so is what the CSV lists.
    """
    entries = report.compilation_statistics
    if by in ("weight", "type") and report.problems and all(e.weights is None for e in entries):
        by = None  # The source may be among the problems, which say more than a missing flag.
    if report.has_profiles and not by and not tree:
        return report_result(report)._keeping(_view=ReportView(report, top=top))
    is_single = len(entries) == 1 and entries[0].tree is not None
    is_asked = bool(by) or tree or top is not None
    grouping, shown = by or ("tree" if tree or is_single else "module"), None
    if top is None and (is_asked or (is_single and report.advice is None and not report.breakdown)):
        shown = _break_down(entries, grouping, _DEFAULT_TOP.get(grouping), brief=True)
    if is_asked:
        report = replace(report, breakdown=_break_down(entries, grouping, top))
    kept = report.breakdown
    whole = functools.partial(_break_down, entries, kept.by, None) if kept else None
    rows = Advice if with_advice else Row if is_asked else None
    view = ReportView(report, shown=shown, rows=rows, top=top, whole=whole)
    return report_result(report)._keeping(_view=view)


def _break_down(entries: Sequence[Entry], by: str, top: int | None, **how: bool) -> Breakdown:
    from collect_stats.analyse.sizes.breakdown import break_down

    return break_down(entries, by, top, **how)
