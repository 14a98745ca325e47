"""What a module's signatures and imports tell of its shapes."""

import re

from collect_stats.model.shapes import Shapes


def _flatbuffer_string(text: bytes) -> bytes:
    return len(text).to_bytes(4, "little") + text + b"\0"


# Only a function that takes a tensor of dynamic shape asks for a dimension.
_ASKS_FOR_A_DIMENSION = _flatbuffer_string(b"hal.buffer_view.dim")
# A number that was computed on the device may be a size.
_READS_FROM_THE_DEVICE = _flatbuffer_string(b"hal.buffer.load")
# The value of `iree.abi.declaration`, which modules imported through torch do not have.
_DECLARATION = re.compile(rb"sync func @[^\0]*")
_DYNAMIC_TENSOR = re.compile(rb"tensor<(?:\d+x)*[?*]")
_SCALAR_INPUT = re.compile(rb"%[^:%]*: (?!tensor<|!hal\.fence)")


def shapes_of_module(flatbuffer: bytes) -> Shapes | None:
    declarations = _DECLARATION.findall(flatbuffer)
    if _ASKS_FOR_A_DIMENSION in flatbuffer or any(map(_DYNAMIC_TENSOR.search, declarations)):
        return "dynamic"
    inputs = (declaration.partition(b") -> ")[0] for declaration in declarations)
    if _READS_FROM_THE_DEVICE in flatbuffer or any(map(_SCALAR_INPUT.search, inputs)):
        return None
    return "static" if declarations else None
