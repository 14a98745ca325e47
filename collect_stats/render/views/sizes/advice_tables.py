"""The tables of advice, one for each module."""

import shlex
from collections.abc import Callable, Sequence

from collect_stats.model.advice import Advice
from collect_stats.model.grouping import grouped
from collect_stats.model.quantities import marked, show, show_share
from collect_stats.model.report import Entry
from collect_stats.render.document import Column, Table, TableRow

# A longer finding is a sentence, and stands beneath its row.
_LONGEST_SUBJECT = 40


def advice_tables(
    advice: Sequence[Advice], entries: Sequence[Entry], label: Callable[[str], str]
) -> list[Table]:
    sizes = {entry.name: sum(part.bytes for part in entry.shipped_parts) for entry in entries}
    tables = []
    for module, group in grouped((each.module, each) for each in advice).items():
        whole = sizes.get(module, 0)
        rows = [_row(each, whole) for each in group]
        savings = [each for each in group if each.saving_bytes]
        if len(savings) > 1:
            together = TableRow("these flags together", _saving(savings, whole), tone="strong")
            rows.insert(len(savings), together)
        columns = [Column("saves"), Column("share")]
        tables.append(Table(f"Advice for {label(module)}", "finding", columns, rows))
    return tables


def _row(advice: Advice, whole: int) -> TableRow:
    details = [shlex.quote(advice.flag)] if advice.flag else []
    details.append(advice.trade_off)
    if advice.saving_bytes and len(advice.finding) <= _LONGEST_SUBJECT:
        return TableRow(advice.finding, _saving([advice], whole), details=details)
    numbers = _saving([advice], whole) if advice.saving_bytes else [show(advice.saving_bytes), "-"]
    return TableRow(advice.kind.replace("_", " "), numbers, details=[advice.finding, *details])


def _saving(group: Sequence[Advice], whole: int) -> list[str]:
    size = sum(each.saving_bytes or 0 for each in group)
    word = "at least" if all(each.lower_bound for each in group) else "about"
    return [marked(f"{word} ", show(size)), show_share(size, whole)]
