"""Writes budgets as TOML, keeping the comments and units of the file that they replace."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence

import tomlkit
from tomlkit.items import AoT, Table

from collect_stats.model.budget import Budget
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import SCALES, Amount, Unit, split_amount

_HEADING = "# Ceilings for `collect-stats check`. `--update` rewrites the numbers."
_COMPLETE = "complete = true  # A module that is not listed fails the check."


def budget_file(budgets: Sequence[Budget], previous: str) -> str:
    """The file's new text. `budgets` are those of `previous` that stay, in order, then new ones."""
    document = tomlkit.parse(previous)
    if "budget" not in document:
        return f"{previous.strip() or _HEADING}\n\n{_COMPLETE}\n\n{_as_tables(budgets)}"
    tables, waiting = document.get("budget", []), deque(budgets)
    gone, comments = [], ""
    for position, table in enumerate(tables):
        if waiting and waiting[0].match == table.get("match", "*"):
            for metric, limit in waiting.popleft().limits.items():
                table[metric] = _spelt_like(str(table[metric]), limit, METRICS[metric].unit)
            if comments:
                table.trivia.indent, comments = comments + table.trivia.indent, ""
        else:
            gone.append(position)
            comments += _comments_below(table)
    for position in reversed(gone):
        del tables[position]
    if not isinstance(tables, AoT):  # The file has one array of inline tables.
        tables.extend({"match": budget.match, **budget.limits} for budget in waiting)
        return tomlkit.dumps(document)
    text = tomlkit.dumps(document) + comments
    return f"{text.rstrip()}\n\n{_as_tables(waiting)}" if waiting else text


def _as_tables(budgets: Iterable[Budget]) -> str:
    return tomlkit.dumps({"budget": [{"match": each.match, **each.limits} for each in budgets]})


def _comments_below(table: object) -> str:
    """The lines after a table's last key. TOML files them under it, but they are the next one's."""
    if not isinstance(table, Table):
        return ""
    below = itertools.takewhile(lambda pair: pair[0] is None, reversed(table.value.body))
    return "".join(reversed([item.as_string() for _, item in below])).lstrip()


def _spelt_like(previous: str, limit: Amount, unit: Unit) -> str | Amount:
    if not isinstance(limit, int) or previous[-1:].isdigit() or previous.startswith("0x"):
        return limit
    _, suffix, scale = split_amount(previous, unit)
    if limit < scale:  # Three decimals of so large a unit would be far more than was asked for.
        step = 1024 if scale % 1024 == 0 else 1000
        smaller = {size: name for name, size in SCALES[unit].items() if size in (1, step, step**2)}
        scale = max(size for size in smaller if size <= max(limit, 1))
        suffix = smaller[scale]
    whole, thousandths = divmod(-(-limit * 1000 // scale), 1000)  # Rounded up, so that it passes.
    return f"{f'{whole}.{thousandths:03}'.rstrip('0').rstrip('.')} {suffix}".strip()
