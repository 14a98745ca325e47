"""Ceilings on metrics, and how a report stands against them."""

import fnmatch
from typing import Literal

import msgspec

from collect_stats.model.outcomes import RunOutcome
from collect_stats.model.parts import Row
from collect_stats.model.quantities import Amount


def glob_matches(pattern: str, name: str) -> bool:
    """Whether a glob fits a name. Only `*` and `?` are special: names are full of brackets."""
    return fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))


class Budget(msgspec.Struct, frozen=True):
    match: str
    limits: dict[str, Amount]
    sum: bool = False  # The limits are on the matching modules together.
    complete: bool = False  # Its file is a complete list, which a module without a budget fails.

    @property
    def is_glob(self) -> bool:
        return "*" in self.match or "?" in self.match


class BudgetResult(msgspec.Struct, frozen=True):
    name: str
    match: str
    metric: str
    used: Amount | None
    limit: Amount
    headroom: Amount | None
    # It is `broken` if the module, or one in the sum, fails to run or gives wrong outputs.
    status: Literal["ok", "exceeded", "unknown", "broken"]
    largest_parts: tuple[Row, ...] = ()
    lower_bound: bool = False  # `used` may be too small.
    summed: tuple[str, ...] = ()  # The modules of a budget with `sum`.


class Check(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on a report's budgets. `failures` are causes that are no module's value."""

    schema_version: int = 1
    passed: bool
    failures: tuple[str, ...]
    results: tuple[BudgetResult, ...]
    unbudgeted: tuple[str, ...]
    executions: tuple[RunOutcome, ...] = ()
