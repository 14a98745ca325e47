"""The table of inputs that could not be read, and of compiles that failed."""

from collections.abc import Callable, Iterator, Sequence

from collect_stats.model.quantities import show
from collect_stats.model.report import Problem
from collect_stats.render.document import Column, Table, TableRow
from collect_stats.render.views.sizes.profile_tables import show_source


def problem_table(problems: Sequence[Problem], label: Callable[[str], str]) -> Table:
    """A failed compile's time and memory are what it had used by then."""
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
    """The kernel and the phase stand first, unless the message names them."""
    named = (("kernel", problem.kernel), ("phase", problem.phase))
    places = [f"{noun} {name}" for noun, name in named if name]
    if any(place not in problem.message for place in places):
        yield f"In {', '.join(places)}"
    yield problem.message
    if problem.source and (source := show_source(problem.source)):
        operation = f" ({problem.source.operation})" if problem.source.operation else ""
        yield f"The kernel comes from {source}{operation}."
