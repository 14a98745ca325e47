"""Writes budgets as TOML, keeping the comments and units of the file that they replace."""

from collections.abc import Sequence

import tomlkit

from collect_stats.model.budget import Budget
from collect_stats.model.metrics import METRICS
from collect_stats.model.quantities import SCALES, Unit, split_amount


def budget_file(budgets: Sequence[Budget], previous: str) -> str:
    """If `previous` has budgets, `budgets` stand in their order."""
    document = tomlkit.parse(previous)
    if "budget" not in document:
        tables = [{"match": budget.match, **budget.limits} for budget in budgets]
        heading = "# Ceilings for `collect-stats check`. `--update` rewrites the numbers.\n\n"
        kept = previous.strip() + "\n\n" if previous.strip() else heading
        return kept + tomlkit.dumps({"budget": tables})
    for budget, table in zip(budgets, document.get("budget", ()), strict=True):
        for metric, limit in budget.limits.items():
            table[metric] = _spelt_like(str(table[metric]), limit, METRICS[metric].unit)
    return tomlkit.dumps(document)


def _spelt_like(previous: str, limit: int, unit: Unit) -> str | int:
    if previous[-1:].isdigit() or previous.startswith("0x"):
        return limit
    _, suffix, scale = split_amount(previous, unit)
    if limit < scale:  # Three decimals of so large a unit would be far more than was asked for.
        step = 1024 if scale % 1024 == 0 else 1000
        smaller = {size: name for name, size in SCALES[unit].items() if size in (1, step, step**2)}
        scale = max(size for size in smaller if size <= max(limit, 1))
        suffix = smaller[scale]
    whole, thousandths = divmod(-(-limit * 1000 // scale), 1000)  # Rounded up, so that it passes.
    return f"{f'{whole}.{thousandths:03}'.rstrip('0').rstrip('.')} {suffix}".strip()
