"""What the user wants to know of each module, beyond its sizes."""

from typing import NamedTuple


class Extras(NamedTuple):
    detail: bool = True  # Its kernels and its tree.
    parameter_files: tuple[str, ...] = ()  # To check its keys against.
    compressed: bool = False
    weight_files: tuple[str, ...] = ()  # Sources of models, to name its constants from.
    own_weights: bool = False  # The same, from the model that the build compiled it from.


USUAL = Extras()
