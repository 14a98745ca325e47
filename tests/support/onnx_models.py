"""Small ONNX models, written with the onnx package."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def graph_of(nodes, tensors, inputs, outputs, name="main"):
    """`tensors` are arrays by name. `inputs` and `outputs` are f32 shapes by name."""
    ends = [
        [helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, s) for key, s in each.items()]
        for each in (inputs, outputs)
    ]
    initializers = [numpy_helper.from_array(array, key) for key, array in tensors.items()]
    return helper.make_graph(nodes, name, *ends, initializers)


def saved(path, graph):
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=sets, ir_version=10), path)
    return Path(path)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def matmuls(path, weights, rows=4):
    """A chain of MatMuls, with these square weights by name."""
    values = ["x", *(f"y{number}" for number in range(len(weights)))]
    steps = zip(values, weights, values[1:], strict=False)
    nodes = [helper.make_node("MatMul", [before, name], [after]) for before, name, after in steps]
    shape = [rows, len(next(iter(weights.values())))]
    return saved(path, graph_of(nodes, weights, {"x": shape}, {values[-1]: shape}))


def four_bit_matmul(path, *, with_zeros=False):
    random = np.random.default_rng(0)
    tensors = {"q": random.integers(0, 256, (128, 4, 16), np.uint8), "s": normal(1, 512)}
    if with_zeros:
        tensors["z"] = random.integers(0, 256, 256, np.uint8)
    sizes = {"K": 128, "N": 128, "bits": 4, "block_size": 32}
    node = helper.make_node("MatMulNBits", ["x", *tensors], ["y"], domain="com.microsoft", **sizes)
    return saved(path, graph_of([node], tensors, {"x": [1, 4, 128]}, {"y": [1, 4, 128]}))
