"""Aligns cells that are already text, with tabulate."""

from collections.abc import Sequence

import tabulate

# By default a column is two wider than its title, which is room that names need.
tabulate.MIN_PADDING = 0


def aligned_lines(
    titles: Sequence[str], rows: Sequence[Sequence[str]], aligns: Sequence[str | None], form: str
) -> list[str]:
    """The titles, a rule, and a line for each row. A column aligned as None is not padded."""
    text = tabulate.tabulate(
        rows, titles, form, colalign=aligns, disable_numparse=True, preserve_whitespace=True
    )
    return text.split("\n")
