"""The chain of commands that bounds a build, as a headline and a table."""

from collections.abc import Callable

from collect_stats.model.log import CriticalPath
from collect_stats.model.quantities import plural, show, show_share
from collect_stats.render.document import Column, Document, Table, TableRow


def with_critical_path(
    summary: Document,
    chain: CriticalPath,
    wall_ms: int | None,
    top: int | None,
    label: Callable[[str], str],
) -> Document:
    """The build's `summary` beneath its critical path, of which the `top` slowest are listed."""
    headline = f"{show(chain.duration_ms, 'ms')} on the critical path"
    footnote = ""
    if wall_ms is None:
        footnote = "Each command counts with its latest time, as if all were built again."
    else:
        headline += f", of {show(wall_ms, 'ms')} wall time"
        if spare_ms := wall_ms - chain.duration_ms:
            footnote = f"With these times, more jobs could save at most {show(spare_ms, 'ms')}."
    if wall_ms:
        headline += f" ({show_share(chain.duration_ms, wall_ms)})"
    length = f"It has {plural(len(chain.commands), 'command')}"
    if modules := sum(1 for each in chain.commands if each.modules):
        length += f", with {show(chain.modules_ms, 'ms')} in {plural(modules, 'module')}."
    else:
        length += ", and no module."
    notes = [length, f"The build has {summary.headline}.", *summary.notes]
    table = _table(chain, wall_ms is not None, top, label)._replace(footnote=footnote)
    # Without a title, the summary's first table would seem to be about the path.
    others = [each._replace(title=each.title or "The whole build") for each in summary.tables]
    return Document(headline, notes, [table, *others])


def _table(
    chain: CriticalPath, on_one_clock: bool, top: int | None, label: Callable[[str], str]
) -> Table:
    def cells(start_ms: int | None, time_ms: int, kind: str) -> list[str]:
        start = [show(start_ms, "ms")] if on_one_clock else []
        return [*start, show(time_ms, "ms"), show_share(time_ms, chain.duration_ms), kind]

    slowest = set(sorted(chain.commands, key=lambda each: -(each.duration_ms or 0))[:top])
    rows = [
        TableRow(
            label(each.label),
            cells(each.start_ms, each.duration_ms or 0, "module" if each.modules else ""),
        )
        for each in chain.commands
        if each in slowest
    ]
    if rest := [each.duration_ms or 0 for each in chain.commands if each not in slowest]:
        rows.append(TableRow(f"[{len(rest):,} more]", cells(None, sum(rest), "")))
    columns = [Column("time"), Column("share", spare=1), Column("kind", "text")]
    if on_one_clock:
        columns.insert(0, Column("start", spare=2))
    return Table("Critical path", "output", columns, rows)
