"""Runs an ONNX model with ONNX Runtime.

    onnx_reference.py MODEL INPUT.npy...

It is a process of its own, so that it keeps the user's limits and a crash spoils nothing. It
writes `0.npy`, `1.npy` and so on, and in `types` the coarse types that the model computes in.
"""

import sys


def _main(model: str, *inputs: str) -> None:
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Its fusions round differently from the model as it is written, and take long to make.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    wide = {"tensor(double)": np.float64, "tensor(int64)": np.int64, "tensor(float)": np.float32}
    feed = {}
    for wanted, path in zip(session.get_inputs(), inputs, strict=True):
        values = np.load(path)
        unsigned = f"u{values.itemsize}" if "uint" in wanted.type else values.dtype
        feed[wanted.name] = values.astype(wide.get(wanted.type, unsigned))
    for index, output in enumerate(session.run(None, feed)):
        np.save(f"{index}.npy", output, allow_pickle=False)
    with open("types", "w") as file:
        print(*_coarse_types(model), file=file)


def _coarse_types(path: str) -> set[str]:
    import onnx

    model = onnx.load(path, load_external_data=False)
    graph, nodes = model.graph, [*model.graph.node]
    nodes += (node for function in model.functions for node in function.node)
    codes = {each.data_type for each in graph.initializer}
    codes |= {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    codes |= {each.i for node in nodes for each in node.attribute if each.name == "to"}
    floats = {"f16": onnx.TensorProto.FLOAT16, "bf16": onnx.TensorProto.BFLOAT16}
    found = {name for name, code in floats.items() if code in codes}
    rounds = ("QuantizeLinear", "DynamicQuantize", "QLinear")
    return found | {"i8" for node in nodes if node.op_type.startswith(rounds)}


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"error: {error}")
