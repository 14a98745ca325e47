"""How each metric of a module changed. Bytes that only moved to another file are no change."""

from collections.abc import Mapping

from msgspec.structs import replace

from collect_stats.analyse.verdicts import judge
from collect_stats.model.diff import MetricChange
from collect_stats.model.metrics import (
    CONST_BYTES,
    FILE_BYTES,
    LIBRARY_BYTES,
    METRICS,
    PARAMETER_BYTES,
    SHIPPED_BYTES,
    gated_samples_of,
    samples_of,
)
from collect_stats.model.report import Entry
from collect_stats.model.threshold import Threshold

_MOVABLE = tuple(each.key for each in (FILE_BYTES, CONST_BYTES, PARAMETER_BYTES, LIBRARY_BYTES))


def metric_changes(
    base: Entry, new: Entry, asked: Mapping[str, Threshold], *, interleaved: bool
) -> dict[str, MetricChange]:
    both_know = base.knows_what_ships and new.knows_what_ships
    read = gated_samples_of if both_know or base.outside or new.outside else samples_of
    before, after = read(base), read(new)
    # A gate that was set up for the file's size means the same for what ships.
    followed = {
        key: asked[m.follows] for key, m in METRICS.items() if m.follows and m.follows in asked
    }
    thresholds = {**followed, **asked}
    changes = {
        key: judge(key, before.get(key), after.get(key), thresholds, interleaved=interleaved)
        for key, metric in METRICS.items()
        # What ships always has a size, so there even an unknown one is worth a row.
        if (key in before or key in after or metric is SHIPPED_BYTES)
        and (both_know or not metric.outside)
    }
    for entry, known in ((base, before), (new, after)):
        for key in known.keys() & changes.keys() & set(entry.lower_bounds or ()):
            changes[key] = replace(changes[key], lower_bound=True)
    if base.outside or new.outside:
        for key in _moved(changes, asked, ships_more=bool(new.outside)):
            changes[key] = replace(changes[key], verdict="inconclusive", moved=True)
    return changes


def _moved(
    changes: Mapping[str, MetricChange], asked: Mapping[str, Threshold], *, ships_more: bool
) -> list[str]:
    """The metrics whose verdict comes from bytes that crossed the file's edge."""
    verdicts = {key: changes[key].verdict for key in _MOVABLE if key in changes}
    improved = [key for key, verdict in verdicts.items() if verdict == "improved"]
    shipped = changes.get(SHIPPED_BYTES.key)
    if shipped is None or shipped.change is None:
        return improved if ships_more else []  # The bytes may well have gone outside.
    inside = changes[FILE_BYTES.key].change or 0
    outside = shipped.change - inside
    if inside * outside >= 0 or min(abs(inside), abs(outside)) * 10 < max(
        abs(inside), abs(outside)
    ):
        return []
    regressed = [key for key, v in verdicts.items() if v == "regressed" and key not in asked]
    return [key for key in (*improved, *regressed) if verdicts[key] != shipped.verdict]
