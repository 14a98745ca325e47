"""The weights that were added, removed or changed in size."""

import re
from collections.abc import Sequence

from collect_stats.model.weights import Weight, WeightChange

_Copies = dict[str, list[Weight]]


def weight_changes(
    base: Sequence[Weight] | None, new: Sequence[Weight] | None
) -> tuple[WeightChange, ...] | None:
    """Largest first. None unless both sides have named weights: all would seem added or removed."""
    if not base or not new:
        return None
    before, after = _copies(base), _copies(new)
    changes = []
    for key in {**before, **after}:
        old, now = before.get(key, []), after.get(key, [])
        sizes = [sum(each.bytes for each in side) if side else None for side in (old, now)]
        if sizes[0] != sizes[1]:
            was, is_now = (_described(side) if side else None for side in (old, now))
            weight = (now or old)[0]
            changes.append(WeightChange(weight.name, sizes[0], sizes[1], was, is_now, weight.node))
    return tuple(sorted(changes, key=lambda change: -abs(change.change_bytes)))


def _identity(weight: Weight) -> str:
    """An exporter numbers nameless tensors afresh each time, so those go by their node."""
    return f"{weight.node} {re.sub('[0-9]+', '', weight.name)}" if weight.node else weight.name


def _copies(weights: Sequence[Weight]) -> _Copies:
    copies: _Copies = {}
    for weight in weights:
        copies.setdefault(_identity(weight), []).append(weight)
    return copies


def _described(copies: Sequence[Weight]) -> str:
    text = copies[0].description
    if len(copies) > 1:
        return f"{text}, {len(copies)} copies"
    return f"{text}, padded" if copies[0].padding_bytes else text
