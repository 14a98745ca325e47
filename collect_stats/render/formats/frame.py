"""A table as a pandas DataFrame."""

from collections.abc import Sequence
from typing import Any

import pandas

from collect_stats.model.metrics import MAX_ERROR, METRICS
from collect_stats.render.view import Records

# These have NA, so that one unknown value does not turn a column of integers into floats.
_TYPES = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}
_NUMBERS = (
    "bytes",
    "_ms",
    "_us",
    "_count",
    "_base",
    "_change",
    "percent",
    "registers",
    "spills",
    "calls",
)


def as_frame(records: Records) -> pandas.DataFrame:
    header, *rows = records
    columns = zip(*rows, strict=True) if rows else [()] * len(header)
    return pandas.DataFrame(
        {name: _column(str(name), cells) for name, cells in zip(header, columns, strict=True)}
    )


def _column(name: str, cells: Sequence[Any]) -> "pandas.Series[Any]":
    kinds = {type(cell) for cell in cells if cell is not None}
    if name.startswith((MAX_ERROR.key, "call_share")):
        kinds = {float}
    elif not kinds:
        kinds = {int if name in METRICS or name.endswith(_NUMBERS) else str}
    kind = float if kinds == {int, float} else kinds.pop()
    return pandas.Series(list(cells), dtype=object if kinds - {int, float} else _TYPES.get(kind))
