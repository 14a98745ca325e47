"""Small models to run, and launchers that make the real runtime misbehave."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.commands import as_data
from tests.support.compilers import script
from tests.support.data import ROOT
from tests.support.files import write

# On IREE 3.14 each gives a smaller module that does not work.
DROPS_WEIGHTS = "--iree-execution-model=inline-dynamic"
HALVES_FLOATS = "--iree-input-demote-f32-to-f16"
LOWERS_PRECISION = (
    "--iree-global-opt-demote-contraction-inputs-type=bf16",
    "--iree-global-opt-demote-contraction-inputs-operations=all",
)
ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu")


def arm_runtime():
    """IREE's runtime for aarch64, if it can be emulated here."""
    folder = ROOT / ".venv-aarch64"
    if not (shutil.which("qemu-aarch64") and ARM_LIBRARIES.exists() and folder.exists()):
        pytest.skip("needs Debian's qemu-user and libstdc++6-arm64-cross, and scripts/test")
    return folder


def elementwise(name, operation, kind="4xf32"):
    """A model whose result is `operation`, on its argument `%a`."""
    tensor = f"tensor<{kind}>"
    body = f"%r = {operation} : {tensor}\nreturn %r : {tensor}"
    return write(name, f"func.func @main(%a: {tensor}) -> {tensor} {{\n{body}\n}}")


def matmuls(name, size=64, count=1):
    """A chain of `count` products with a weight."""
    kind = f"tensor<{size}x{size}xf32>"
    weight = np.random.default_rng(0).normal(0, size**-0.5, (size, size)).astype("<f4")
    lines = [
        f'%w = arith.constant dense<"0x{weight.tobytes().hex()}"> : {kind}',
        f"%z = arith.constant dense<0.0> : {kind}",
        *(
            f"%v{n + 1} = linalg.matmul ins(%v{n}, %w : {kind}, {kind}) outs(%z : {kind}) -> {kind}"
            for n in range(count)
        ),
        f"return %v{count} : {kind}",
    ]
    return write(name, f"func.func @main(%v0: {kind}) -> {kind} {{\n" + "\n".join(lines) + "\n}")


def onnx_model(name, graph, **weights):
    """A model from ONNX's own text, with `weights` as its initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, name)
    return name


def dense_onnx(name="net.onnx", batch=2, scale=1):
    weight = scale * np.random.default_rng(0).normal(size=(64, 32)).astype("f4")
    graph = f"net (float[{batch},64] x) => (float[{batch},32] y) {{m = MatMul(x, w) y = Tanh(m)}}"
    return onnx_model(name, graph, w=weight)


def launcher(for_calls):
    """It runs the shell code `for_calls` in place of any call of a module."""
    body = f'case "$*" in *--module=*) {for_calls};; *) exec "$@";; esac'
    return script("launch", body).absolute()


def executed(*arguments, **options):
    """The execution of a command's one module."""
    [entry] = as_data(*arguments, "--execute", **options).entries.values()
    return entry["execution"]
