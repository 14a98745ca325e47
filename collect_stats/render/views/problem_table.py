"""The table of inputs that could not be read, and of compiles that failed."""

from collections.abc import Callable, Sequence

from collect_stats.model.quantities import show
from collect_stats.model.report import Problem
from collect_stats.render.document import Column, Table, TableRow


def problem_table(problems: Sequence[Problem], label: Callable[[str], str]) -> Table:
    """A failed compile's time and memory are what it had used by then."""
    is_measured = any(
        each.cpu_ms is not None or each.peak_rss_bytes is not None for each in problems
    )
    rows = []
    for each in problems:
        cells = [show(each.cpu_ms, "ms"), show(each.peak_rss_bytes)] if is_measured else []
        places = (("kernel", each.kernel), ("phase", each.phase))
        place = ", ".join(f"{noun} {name}" for noun, name in places if name)
        details = [f"In {place}", each.message] if place else [each.message]
        rows.append(TableRow(label(each.name or each.path), cells, tone="bad", details=details))
    columns = [Column("CPU time"), Column("peak memory")] if is_measured else []
    return Table("Problems", "input", columns, rows)
