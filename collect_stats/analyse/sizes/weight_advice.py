"""Advice on a module's weights: their type, and what the compiler made of them."""

import shlex
from collections.abc import Iterator

from collect_stats.analyse.sizes.wording import comparison, first_few, model_among, renamed
from collect_stats.model import parts
from collect_stats.model.advice import LEAST_ADVISED_BYTES, Advice, Evidence
from collect_stats.model.growth import NO_HOISTING, growth_of
from collect_stats.model.quantities import show
from collect_stats.model.report import Entry
from collect_stats.model.weights import UNTYPED

_LEAST_SHARE = 0.1
_MOSTLY = 0.9

# Releases have several flags for data tiling, and this one does not undo the others.
_OR_NO_TILING = (
    "Or leave data tiling off (--iree-opt-data-tiling=false), at the cost of slower matmuls."
)
_PRICES = {
    "weights_stored_twice": f"The other layout is then made on every call. {_OR_NO_TILING}",
    "weights_widened": "They are then converted on every call, which takes time and some code.",
    "weights_padded": f"They are then tiled on every call. {_OR_NO_TILING}",
    "constants_computed": "They are then computed on every call, which takes time and some code.",
}
_FROM_THE_EXPORT = "The export made them so, and no flag undoes that."
_UNLESS_THE_EXPORT = (
    " If the export made them so, the flag changes nothing: give the model with --weights to tell."
)

# IREE 3.14 fails on a small bf16 resource inside a CPU kernel.
_NO_INLINING = "--iree-flow-inline-constants-max-byte-length=0"
_TO_16_BITS = {
    ".onnx": "import onnx; from onnxruntime.transformers.onnx_model import OnnxModel; "
    "m = OnnxModel(onnx.load({old!r})); m.convert_float_to_float16(False); "
    "m.save_model_to_file({new!r})",
    ".tflite": "Convert it again with optimizations = [tf.lite.Optimize.DEFAULT] and "
    "target_spec.supported_types = [tf.float16].",
    "": "In PyTorch, export model.to(torch.bfloat16) or model.half(), and cast its inputs and "
    "outputs in forward(). For bf16, save a .pt2, since iree-turbine alone takes it only in "
    f"external parameters, and compile with {_NO_INLINING}.",
}
_TO_8_BITS = {
    ".onnx": "from onnxruntime.quantization import quantize_dynamic; "
    "quantize_dynamic({old!r}, {new!r})",
    ".tflite": "Convert it again with optimizations = [tf.lite.Optimize.DEFAULT] and a "
    "representative_dataset.",
    "": "Export it with torch.onnx.export(), and give that file to quantize_dynamic() of "
    "onnxruntime.quantization.",
}


def growth_advice(entry: Entry, evidence: Evidence) -> Iterator[Advice]:
    growth = growth_of(entry)
    check = growth.flag and comparison(entry, [model_among(evidence.sources)], growth.flag)
    for kind, size, finding, weights in growth.causes:
        if weights:
            largest_first = sorted(weights, key=lambda weight: -weight.bytes)
            finding += (
                f": {first_few(list(dict.fromkeys(w.node or w.name for w in largest_first)))}"
            )
        price = _PRICES[kind] + ("" if growth.is_sure else _UNLESS_THE_EXPORT)
        if growth.flag:
            yield Advice(entry.name, kind, finding, size, False, growth.flag, price, check=check)
        else:
            yield Advice(entry.name, kind, finding, None, False, None, _FROM_THE_EXPORT)


def precision_advice(entry: Entry, evidence: Evidence) -> Iterator[Advice]:
    """Narrower types for f32 weights. No flag is given, as IREE's own changes the inputs too."""
    size, in_matrices, finding = _f32_weights(entry, evidence)
    if size < max(LEAST_ADVISED_BYTES, _LEAST_SHARE * sum(p.bytes for p in entry.shipped_parts)):
        return
    model = model_among(evidence.sources)
    suffix = next((each for each in _TO_16_BITS if (model or "").lower().endswith(each)), "")

    def step(steps: dict[str, str], new: str) -> str:
        if suffix != ".onnx":
            return steps[suffix]
        code = steps[suffix].format(old=model, new=new)
        is_plain = not set(code) & set('"$`\\!')
        return f'python -c "{code}"' if is_plain else shlex.join(["python", "-c", code])

    if in_matrices:
        new = renamed(model or "MODEL", "_int8", suffix or ".onnx")
        yield Advice(
            entry.name,
            "weights_in_int8",
            f"{finding}, and would take about a quarter in int8",
            in_matrices * 3 // 4,
            False,
            None,
            "Outputs change, and calls may get slower. The compiler may expand the weights "
            f"again, unless it has {NO_HOISTING}.",
            step=step(_TO_8_BITS, new),
            check=comparison(entry, [model, new], NO_HOISTING),
        )
    new = renamed(model or "MODEL", "_f16" if suffix else "_bf16")
    yield Advice(
        entry.name,
        "weights_in_16_bits",
        f"{finding}, and would take half in f16 or bf16",
        size // 2,
        False,
        None,
        "Outputs change a little. A CPU without 16-bit arithmetic may get slower.",
        step=step(_TO_16_BITS, new),
        check=comparison(entry, [model, new], None if suffix else _NO_INLINING),
    )


def _f32_weights(entry: Entry, evidence: Evidence) -> tuple[int, int, str]:
    """The bytes of f32 weights, those of them in matrices and filters, and a finding."""
    weights = [each for each in entry.weights or () if each.type != UNTYPED]
    holders = (parts.CONST, parts.PARAMETERS)
    constants = sum(part.bytes for part in entry.shipped_parts if part.name in holders)
    if growth_of(entry).causes or sum(each.bytes for each in weights) >= _MOSTLY * constants:
        own = [
            each for each in weights if each.type == "f32" and each.source_type in ("f32", "f64")
        ]
        size = sum(each.bytes for each in own)
        in_matrices = sum(each.bytes for each in own if sum(n > 1 for n in each.shape) > 1)
        return size, in_matrices, f"{show(size)} of weights are f32"
    size = evidence.f32_bytes
    return size, size, f"about {show(size)} of constants look like f32 weights"
