"""ONNX models, read with the onnx package, which is slow to import."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from collect_stats import limits
from collect_stats.errors import FormatError
from collect_stats.files import StrPath
from collect_stats.read.binary.window import open_window
from collect_stats.weights.onnx_skeleton import DAMAGED, skeleton_of

if TYPE_CHECKING:
    import onnx

_LARGEST_PROTOBUF_BYTES = 2 << 30


class OnnxOutline(msgspec.Struct, frozen=True):
    """What must be known of a model before it is imported."""

    opset: int | None  # Of the default operator set.
    weight_files: tuple[bytes, ...]  # As the model spells them, from its own folder.


def read_outline(path: StrPath) -> OnnxOutline:
    """A model's opset and the names of its weight files, which it does not open."""
    model = load_model(path)
    versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    locations = {
        # Protobuf gives bytes for a string that is not UTF-8.
        entry.value if isinstance(entry.value, bytes) else entry.value.encode()
        for tensor in _tensors(model)
        if tensor.data_location == tensor.EXTERNAL
        for entry in tensor.external_data
        if entry.key == "location"
    }
    return OnnxOutline(next(versions, None), tuple(sorted(locations)))


def load_model(path: StrPath) -> "onnx.ModelProto":
    """The model, in which a large tensor has only the place of its data, under `PLACE_KEY`."""
    import onnx
    from google.protobuf.message import DecodeError

    with open_window(path) as file:
        if not (size := len(file)):
            raise FormatError("is empty, not an ONNX model")
        limits.check(size, _LARGEST_PROTOBUF_BYTES, "bytes")
        try:
            model = onnx.load_model_from_string(skeleton_of(file))
        except DecodeError as error:
            raise FormatError(DAMAGED) from error
        if not model.HasField("graph"):
            raise FormatError("is not an ONNX model: it has no graph")
    return model


def _tensors(model: "onnx.ModelProto") -> Iterator["onnx.TensorProto"]:
    """Every tensor: of initializers, attributes, subgraphs, sparse tensors and functions."""
    import onnx
    from google.protobuf.message import Message

    waiting: list[Message] = [model]
    while waiting:
        message = waiting.pop()
        if isinstance(message, onnx.TensorProto):
            yield message
            continue
        for field, value in message.ListFields():
            if isinstance(value, Message):
                waiting.append(value)
            elif field.message_type:
                waiting.extend(value)
