"""Whether the sizes of a program's tensors are known before it runs."""

from typing import Literal

# `unsure` is a sign of dynamic shapes that falls short of proof. No sign either way is None.
Shapes = Literal["static", "dynamic", "unsure"]


def combined(*findings: Shapes | None) -> Shapes | None:
    weightiest_first: tuple[Shapes, ...] = ("dynamic", "unsure", "static")
    return next((shapes for shapes in weightiest_first if shapes in findings), None)
