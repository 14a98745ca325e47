"""Aligns cells that are already text, with tabulate."""

from collections.abc import Sequence

import tabulate

# By default a column is two wider than its title, which is room that names need.
tabulate.MIN_PADDING = 0
# Every row is padded to the widest, so one huge name would cost its length in each of them.
WIDEST_ALIGNED = 1000
_STAND_IN = "\ue000"  # No cell holds it, since `printable` escapes it.


def aligned_lines(
    titles: Sequence[str], rows: Sequence[Sequence[str]], aligns: Sequence[str | None], form: str
) -> list[str]:
    """The titles, a rule, and a line for each row. A column aligned as None is not padded."""
    huge = [cell for row in rows for cell in row if len(cell) > WIDEST_ALIGNED]
    if huge:
        rows = [[_STAND_IN if len(cell) > WIDEST_ALIGNED else cell for cell in row] for row in rows]
    text = tabulate.tabulate(
        rows, titles, form, colalign=aligns, disable_numparse=True, preserve_whitespace=True
    )
    if huge:
        pieces = zip(text.split(_STAND_IN), [*huge, ""], strict=True)
        text = "".join(piece + cell for piece, cell in pieces)
    return text.split("\n")
