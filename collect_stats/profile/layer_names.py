"""How exporters spell the layer and the line of Python that an operation came from."""

import re

# Its frames are the innermost, and the same for every convolution of a model.
_IN_PYTORCH = re.compile(r"(?:^|[/\\])torch[/\\](?:nn|fx|export|_\w+)[/\\.]")
_PARAMETER = re.compile(r"(.+)\.weight")


def is_in_pytorch(path: str) -> bool:
    return _IN_PYTORCH.search(path) is not None


def scope_of(name: str) -> str | None:
    """What stands before the operation in a name such as `net/stem/Relu`.

    TensorFlow joins the names of fused operations with `;`. Only the first is sure to be one of
    them, since the others may be those of a constant that it shares.
    """
    scope = name.partition(";")[0].rpartition("/")[0]
    if not scope.startswith("/"):
        return scope or None
    # PyTorch's older ONNX exporter, which repeats a container: `/layer3/layer3.0/conv1/Conv`.
    words = scope[1:].split("/")
    pairs = zip(words, [*words[1:], ""], strict=True)
    return ".".join(word for word, inner in pairs if not inner.startswith(f"{word}.")) or None


def owner_of(parameter: str) -> str | None:
    """The layer of a parameter that is named as in PyTorch: `fc` for `fc.weight`."""
    found = _PARAMETER.fullmatch(parameter)
    return found[1] if found else None
