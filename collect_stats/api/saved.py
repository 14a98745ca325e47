"""`render` and `schema`: results that were saved as JSON."""

from typing import Any

import msgspec

from collect_stats import limits
from collect_stats.api import arguments
from collect_stats.api.results import ReportResult, Result, broken_down, check_breakdown
from collect_stats.errors import FormatError, UsageError
from collect_stats.files import StrPath, as_text, naming
from collect_stats.model.report import Report
from collect_stats.read.report import REPORT, kind_of_saved, parse_report, read_report
from collect_stats.read.text import decode_json, read_text


def load_report(path: StrPath) -> ReportResult:
    """A saved report, ours or the retired collector's."""
    path = arguments.path(path, "path")
    return broken_down(read_report(path))._made_from([path])


def load_result(
    path: StrPath, *, by: str | None = None, tree: bool = False, top: int | None = None
) -> Result:
    """Any result that was saved as JSON, as `render` shows it."""
    path = arguments.path(path, "path")
    check_breakdown(by, tree, top)
    with naming(path):
        content = read_text(path, limits.REPORT_BYTES)
        if (command := kind_of_saved(content)) == REPORT:
            report = parse_report(content)
        elif by or tree:
            raise UsageError(
                f"--by and --tree are for reports; {as_text(path)} is from `{command}`"
            )
        else:
            return _other_result(content, command, top)._made_from([path])
    return broken_down(report, by, tree, top)._made_from([path])


def _other_result(content: bytearray, command: str, top: int | None) -> Result:
    what = f"a result of `{command}`"
    try:
        result = _decoded(content, command, what, top)
        tables = result._view.document(full_names=True).tables
    except (LookupError, ValueError) as error:  # Its parts do not fit together.
        raise FormatError(f"is {what} that is damaged, or from a later release: {error}") from error
    limits.check_names(row.name for table in tables for row in table.rows)
    return result


def _decoded(content: bytearray, command: str, what: str, top: int | None) -> Result:
    from collect_stats.analyse.history.trends import find_changes
    from collect_stats.api.history import HistoryResult, trends_result
    from collect_stats.api.ninja_log import LogResult
    from collect_stats.api.verdicts import CheckResult, DiffResult
    from collect_stats.render.views.history.saved import SavedHistory
    from collect_stats.render.views.history.view import ChangesView
    from collect_stats.render.views.log import LogListing, LogView

    if command == "diff":
        return decode_json(content, DiffResult, what)._keeping(_top=top)
    if command == "compare":
        from collect_stats.api.trials_result import TrialsResult
        from collect_stats.render.views.trials.saved import check_saved

        check_saved(trials := decode_json(content, TrialsResult, what))
        return trials
    if command == "check":
        return decode_json(content, CheckResult, what)
    if command == "ninja-log":
        listing = decode_json(content, LogListing, what)
        return LogResult()._keeping(_view=LogView(listing, listing.commands, top))
    saved = decode_json(content, SavedHistory, what)
    history = saved.history()
    changes = ChangesView(history, saved.found() or find_changes(history), top, saved)
    if saved.series is None:
        return HistoryResult()._keeping(_view=changes)
    return trends_result(changes, top, saved.series_left_out)


def report_schema() -> dict[str, Any]:
    """The JSON Schema of a report, as `schema` prints it."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Report)
