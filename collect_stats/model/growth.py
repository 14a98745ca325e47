"""Why a module's constants take more room than its model's. Each byte has one cause."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from collect_stats.model import parts
from collect_stats.model.advice import LEAST_ADVISED_BYTES
from collect_stats.model.grouping import grouped
from collect_stats.model.quantities import plural, show
from collect_stats.model.report import Entry
from collect_stats.model.weights import SourceFacts, Weight

NO_HOISTING = "--iree-opt-const-expr-hoisting=false"


class Cause(NamedTuple):
    kind: str
    bytes: int
    text: str
    weights: Sequence[Weight] = ()


class Growth(NamedTuple):
    """The causes, largest first. `flag` undoes them, unless they are known to be the export's."""

    causes: list[Cause]
    flag: str | None
    is_sure: bool  # Whether the model is known, so that the compiler is known to be to blame.

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.causes)


def growth_of(entry: Entry) -> Growth:
    source = (entry.module and entry.module.source) or SourceFacts()
    weights = entry.weights or ()
    causes = list(_in_weights(weights))
    if (computed := source.computed_bytes or 0) >= LEAST_ADVISED_BYTES:
        text = f"{show(computed)} of constants are not in the model, and were computed from it"
        causes.append(Cause("constants_computed", computed, text))
    causes.sort(key=lambda cause: -cause.bytes)
    stored = computed + sum(each.bytes for each in weights if each.part != parts.PARAMETERS)
    named_from = sum(((entry.module and entry.module.source_bytes_by_type) or {}).values())
    # They grew against a checkpoint, but the model that was compiled is as large already.
    is_the_models = (
        source.model_bytes is not None
        and source.model_bytes != named_from
        and 2 * (stored - source.model_bytes) < sum(each.bytes for each in causes)
    )
    is_tried = entry.measurement is not None and NO_HOISTING in entry.measurement.flags
    flag = None if is_the_models or is_tried else NO_HOISTING
    return Growth(causes, flag, source.model_bytes is not None)


def _in_weights(weights: Sequence[Weight]) -> Iterator[Cause]:
    # The compiler does no work on a parameter, whose twins have advice of their own.
    inside = sorted((w for w in weights if w.part != parts.PARAMETERS), key=lambda w: w.bytes)
    copies = grouped((each.name, each) for each in inside)
    kept = [own[0] for own in copies.values()]
    if spare := [copy for own in copies.values() for copy in own[1:]]:
        count = plural(len({each.name for each in spare}), "weight")
        text = f"{count} stored twice, once for each layout"
        yield Cause("weights_stored_twice", sum(each.bytes for each in spare), text, spare)
    if widened := [each for each in kept if each.bytes - each.padding_bytes > each.source_bytes]:
        source = sum(each.source_bytes for each in widened)
        stored = sum(each.bytes - each.padding_bytes for each in widened)
        types = ", ".join(dict.fromkeys(f"{each.source_type} to {each.type}" for each in widened))
        text = (
            f"{plural(len(widened), 'weight')} expanded from {types}, "
            f"so that {show(source)} take {show(stored)}"
        )
        yield Cause("weights_widened", stored - source, text, widened)
    if padded := [each for each in kept if each.padding_bytes]:
        text = f"{plural(len(padded), 'weight')} padded with zeros to whole tiles"
        yield Cause("weights_padded", sum(each.padding_bytes for each in padded), text, padded)
