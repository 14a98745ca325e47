"""What the user wants to know of each module, beyond its sizes."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collect_stats.collect.entries import Step


class Extras(NamedTuple):
    detail: bool = True  # Its kernels and its tree.
    parameter_files: tuple[str, ...] = ()  # To check its keys against.
    compressed: bool = False
    weight_files: tuple[str, ...] = ()  # Sources of models, to name its constants from.
    own_weights: bool = False  # The same, from the model that the build compiled it from.
    steps: "tuple[Step, ...]" = ()  # The caller's own, which follow the usual ones.


USUAL = Extras()
