"""Naming weights: how much, how quickly, and in how much memory."""

import json
import struct

import numpy as np

from scripts.benchmarks.timing import TOOL, cpu_seconds_of, median_costs
from tests.support import builders

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm(folder):
    from huggingface_hub import hf_hub_download

    safetensors = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    for file, goal, others in (("model.onnx", 99, [safetensors]), ("model_quantized.onnx", 95, [])):
        model, report = hf_hub_download(MINILM, f"onnx/{file}"), folder / "report.json"
        cpu_seconds_of(TOOL, "run", model, "--no-cache", "--out-dir", folder / "out", "-o", report)
        [compiled] = json.loads(report.read_text())["compilation_statistics"]
        compiling = compiled["measurement"]["cpu_ms"][0] / 1000
        for source in (model, *others):
            module = compiled["module"]["path"]
            seconds = cpu_seconds_of(
                TOOL, "module-sizes", module, "--weights", source, "-o", report
            )
            [entry] = json.loads(report.read_text())["compilation_statistics"]
            named = sum(w["bytes"] for w in entry["module"]["weights"] if w["part"] == "const")
            share = named / entry["module_component_sizes"]["const_component_bytes"]
            print(f"{file} from {source.rpartition('.')[2]}: {share:.3%} named (goal: {goal}%)")
            ratio = seconds / compiling
            print(f"  {seconds:.2f} s of CPU, {ratio:.2f} times the compile's (goal: 0.5)")


def write_model(folder, count, tensor_bytes):
    """No two shapes are alike. Every other tensor is transposed; a stranger follows each tenth."""
    chance, header, end = np.random.default_rng(3), {}, 0
    shapes = [(256 + i, tensor_bytes // 4 // (256 + i)) for i in range(count)]
    for index, shape in enumerate(shapes):
        size = 4 * shape[0] * shape[1]
        header[f"layer.{index}.w"] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [end, end + size],
        }
        end += size
    text, pool_bytes = json.dumps(header).encode(), end + 1024 * count
    module = builders.write_flat_module(folder / f"{count}.vmfb", pool_bytes)
    with open(source := folder / f"{count}.safetensors", "wb") as out, open(module, "r+b") as pool:
        out.write(struct.pack("<Q", len(text)) + text)
        pool.seek(-pool_bytes, 2)
        for index, shape in enumerate(shapes):
            out.write((tensor := chance.random(shape, np.float32)).tobytes())
            pool.write(builders.padded((tensor.T if index % 2 else tensor).tobytes(), 64))
            if index % 10 == 0:
                pool.write(chance.bytes(4096))
    return [TOOL, "module-sizes", module, "--weights", source, "-o", folder / f"{count}.json"]


def large_pool(folder):
    commands = (write_model(folder, count, (2 << 30) // 1000) for count in (100, 1000))
    small, large = median_costs(*commands, rounds=1)
    [entry] = json.loads((folder / "1000.json").read_text())["compilation_statistics"]
    print(f"{len(entry['module']['weights']):,} of 1,000 tensors in 2 GiB: {large} (goal: 500 MiB)")
    print(f"  {large.seconds / small.seconds:.1f} times the time of 100 in 0.2 GiB (linear: 10)")
