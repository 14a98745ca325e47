"""What the user wants to know of each module, beyond its sizes."""

from typing import NamedTuple


class Wanted(NamedTuple):
    detail: bool = True  # Its kernels and its tree.
    parameter_files: tuple[str, ...] = ()  # To check its keys against.
    compressed: bool = False


USUAL = Wanted()
