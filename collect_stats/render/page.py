"""A result as the HTML page shows it."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from collect_stats.render.document import Document


class Page(NamedTuple):
    """`charts` has the data for each kind of chart that `controls.js` lists.

    The first `leading` of the filled tables hold the answer, and stand above the charts.
    `full_names` are those of the modules, by their labels. The filter finds a text by its
    `aliases` too.
    """

    document: Document
    charts: Mapping[str, object] = {}
    leading: int = 0
    full_names: Mapping[str, str] = {}
    aliases: Mapping[str, str] = {}


def by_label(names: Iterable[str], label: Callable[[str], str]) -> dict[str, str]:
    """The names that are not their own label."""
    return {label(name): name for name in names if label(name) != name}


def count_of_alarms(document: Document) -> int:
    """How many of its first tables say that something is wrong."""
    alarms = (any(row.tone == "bad" for row in table.rows) for table in document.filled_tables)
    return len(list(itertools.takewhile(bool, alarms)))
