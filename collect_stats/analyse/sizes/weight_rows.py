"""A report's constants by weight, and by element type against the source."""

from collections import Counter
from collections.abc import Sequence

from collect_stats.model import parts
from collect_stats.model.breakdown import Row
from collect_stats.model.report import Entry
from collect_stats.model.weights import UnnamedConstant, Weight


def weight_rows(entries: Sequence[Entry]) -> list[Row]:
    """A row for each copy, and for each constant that is known only by its line."""
    named = [
        Row(
            weight.name,
            weight.bytes,
            entry.name,
            description=weight.description,
            node=weight.node,
            source_bytes=weight.source_bytes,
        )
        for entry in entries
        for weight in entry.weights or ()
    ]
    return named + [
        Row(constant.name, constant.bytes, entry.name, description=constant.description)
        for entry in entries
        for constant in entry.unnamed_constants
    ]


def _placed(entry: Entry) -> list[Weight | UnnamedConstant]:
    return [*(entry.weights or ()), *entry.unnamed_constants]


def type_rows(entries: Sequence[Entry]) -> list[Row]:
    source: Counter[str] = Counter()
    stored: Counter[str] = Counter()
    for entry in entries:
        source.update(entry.module.source_bytes_by_type if entry.module else None)
        for weight in _placed(entry):
            stored[weight.type] += weight.bytes
    return [Row(name, stored[name], source_bytes=source[name]) for name in {**source, **stored}]


def unnamed_rows(entries: Sequence[Entry]) -> list[Row]:
    """What the weights leave of the constants and the parameters."""
    holders = (parts.CONST, parts.PARAMETERS)
    rest = sum(part.bytes for e in entries for part in e.shipped_parts if part.name in holders)
    rest -= sum(each.bytes for e in entries for each in _placed(e) if each.part in holders)
    return [Row(parts.UNNAMED, rest)] if rest else []
