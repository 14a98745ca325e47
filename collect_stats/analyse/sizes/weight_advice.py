"""Why a module's weights take more room than they do in its source."""

from collections.abc import Iterator, Sequence

from collect_stats.model.advice import Advice
from collect_stats.model.quantities import plural, show
from collect_stats.model.weights import Weight

_NO_HOISTING = "--iree-opt-const-expr-hoisting=false"
# Releases have several flags for data tiling, and this one does not undo the others.
_OR_NO_TILING = (
    "Or leave data tiling off (--iree-opt-data-tiling=false), at the cost of slower matmuls."
)
_MOST_NAMED = 3


def weight_advice(name: str, weights: Sequence[Weight]) -> Iterator[Advice]:
    """Each byte is blamed on one cause, so that the savings add up."""
    copies: dict[str, list[Weight]] = {}
    for weight in sorted(weights, key=lambda weight: weight.bytes):
        copies.setdefault(weight.name, []).append(weight)
    kept = [own[0] for own in copies.values()]

    if spare := [copy for own in copies.values() for copy in own[1:]]:
        yield Advice(
            name,
            "weights_stored_twice",
            f"{plural(len({each.name for each in spare}), 'weight')} stored twice, once for each "
            f"layout: {_named(spare)}",
            sum(each.bytes for each in spare),
            False,
            _NO_HOISTING,
            f"The other layout is then made at run time, on every call. {_OR_NO_TILING}",
        )
    if widened := [each for each in kept if each.bytes - each.padding_bytes > each.source_bytes]:
        source = sum(each.source_bytes for each in widened)
        stored = sum(each.bytes - each.padding_bytes for each in widened)
        types = dict.fromkeys(f"{each.source_type} to {each.type}" for each in widened)
        yield Advice(
            name,
            "weights_widened",
            f"{plural(len(widened), 'weight')} expanded from {', '.join(types)}, so that "
            f"{show(source)} take {show(stored)}: {_named(widened)}",
            stored - source,
            False,
            _NO_HOISTING,
            "They are then converted at run time, on every call, which takes time and some code.",
        )
    if padded := [each for each in kept if each.padding_bytes]:
        yield Advice(
            name,
            "weights_padded",
            f"{plural(len(padded), 'weight')} padded with zeros to whole tiles: {_named(padded)}",
            sum(each.padding_bytes for each in padded),
            False,
            _NO_HOISTING,
            f"They are then tiled at run time, on every call. {_OR_NO_TILING}",
        )


def _named(weights: Sequence[Weight]) -> str:
    largest_first = sorted(weights, key=lambda weight: -weight.bytes)
    names = list(dict.fromkeys(each.node or each.name for each in largest_first))
    return ", ".join(names[:_MOST_NAMED]) + (", ..." if names[_MOST_NAMED:] else "")
