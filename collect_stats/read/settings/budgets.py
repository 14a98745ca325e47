"""Budget files."""

from typing import Any

from collect_stats.errors import FormatError, unknown_name
from collect_stats.files import StrPath, naming
from collect_stats.model.budget import Budget
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import parse_limit
from collect_stats.read.text import read_toml

_HINT = " (write [[budget]])"


def read_budgets(path: StrPath) -> list[Budget]:
    """The budgets in a file. Refuses whatever could make a gate pass without checking."""
    document = read_toml(path)[1]
    with naming(path):
        for key in document.keys() - {"budget", "complete"}:
            raise FormatError(unknown_name("key", key, ["budget", "complete"]) + _HINT)
        is_complete = document.get("complete", False)
        if not isinstance(is_complete, bool):
            raise FormatError("complete should be true or false, without quotes")
        tables = document.get("budget")
        if not tables or not isinstance(tables, list) or not all(type(t) is dict for t in tables):
            raise FormatError("it has no [[budget]] tables; `check --update` writes a new file")
        budgets = []
        for number, table in enumerate(tables, 1):
            try:
                budgets.append(_budget(table, is_complete))
            except FormatError as error:
                raise FormatError(f"budget {number}: {error}") from error
        return budgets


def _budget(table: dict[str, Any], is_complete: bool) -> Budget:
    match = table.pop("match", "*")
    if not isinstance(match, str):
        raise FormatError('match should be one glob, such as "*riscv*"')
    is_sum = table.pop("sum", False)
    if not isinstance(is_sum, bool):
        raise FormatError("sum should be true or false, without quotes")
    limits = {}
    for metric, limit in table.items():
        if metric not in METRICS:
            raise FormatError(unknown_name("key", metric, [*METRICS, "match", "sum"]))
        if is_sum and not METRICS[metric].summable:
            raise FormatError(f"{metric} cannot be summed; give it a budget without sum")
        try:
            limits[metric] = parse_limit(str(limit), METRICS[metric].unit)
        except FormatError as error:
            raise FormatError(f"{metric}: {error}") from error
    if not limits:
        raise FormatError("it sets no limit")
    return Budget(match, limits, is_sum, is_complete)
