"""The kernels and weights behind a change, as lines beneath its row."""

from msgspec.structs import replace

from collect_stats.model.diff import KernelPair
from collect_stats.model.history import Change
from collect_stats.model.parts import targets_with_variants
from collect_stats.model.quantities import plural, show_change
from collect_stats.model.weights import WeightChange
from collect_stats.render.views.sizes.weight_tables import what_happened

_CAUSES_SHOWN = 3


def new_causes(change: Change, told: set[tuple[str, str, str]]) -> Change:
    """The change without the causes that another metric of its module and commit has listed."""
    for field in ("weights", "kernels"):
        if (key := (change.name, change.commit, field)) in told:
            change = replace(change, **{field: None})
        elif getattr(change, field):
            told.add(key)
    return change


def cause_lines(change: Change, on_page: bool) -> tuple[list[str], list[str]]:
    """The lines for a change's first few causes, and for a page, those for the others."""
    details, further = [], []
    most = None if on_page else _CAUSES_SHOWN
    weights, kernels = change.weights or (), change.kernels or ()
    varied = targets_with_variants((pair.target, pair.variant) for pair in kernels)
    for noun, count, notes in (
        ("more weight", len(weights), list(map(_weight_note, weights[:most]))),
        ("more kernel", len(kernels), [_kernel_note(pair, varied) for pair in kernels[:most]]),
    ):
        details += notes[:_CAUSES_SHOWN]
        further += notes[_CAUSES_SHOWN:]
        if more := count - len(notes):
            details.append(f"and {plural(more, noun)}")
    return details, further


def _weight_note(each: WeightChange) -> str:
    return f"{show_change(each.change_bytes)} {each.node or each.name} ({what_happened(each)})"


def _kernel_note(pair: KernelPair, varied: set[str]) -> str:
    note = f"{show_change((pair.new_bytes or 0) - (pair.base_bytes or 0))} {pair.new or pair.base}"
    if pair.variant and (pair.variant != "generic" or pair.target in varied):
        note += f" for {pair.variant}"
    return note if pair.match in ("exact", "renamed") else f"{note} ({pair.match})"
