"""Naming weights: how much, how quickly, and in how much memory."""

import json
import os
import struct
from pathlib import Path

import numpy as np

from scripts.benchmarks.timing import TOOL, cpu_seconds_of, median_costs, sample_of
from tests.support import builders

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm(folder):
    from huggingface_hub import hf_hub_download

    safetensors = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    _name(hf_hub_download(MINILM, "onnx/model.onnx"), [safetensors], folder)
    _name(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), [], folder)


def own_models(folder):
    """Each model in `$BENCH_MODELS`, from itself and from any checkpoint `NAME.pt` beside it."""
    if not (given := os.environ.get("BENCH_MODELS")):
        print("skipped: $BENCH_MODELS names no folder of models")
        return
    for model in sorted(Path(given).iterdir()):
        if model.suffix in (".onnx", ".pt2", ".tflite", ".mlir", ".mlirbc"):
            _name(model, filter(Path.exists, [model.with_suffix(".pt")]), folder)


def _entry_after(folder, *arguments):
    """The entry that a command reports, and what the command cost."""
    sample = sample_of([TOOL, *arguments, "-o", folder / "report.json"])
    [entry] = json.loads((folder / "report.json").read_text())["compilation_statistics"]
    return entry, sample


def _name(model, checkpoints, folder):
    options = ["--target", "x86_64", "--no-cache", "--out-dir", folder / "out"]
    compiled, _ = _entry_after(folder, "run", model, *options)
    module, compiling = compiled["module"]["path"], compiled["measurement"]["cpu_ms"][0]
    for source in (model, *checkpoints):
        entry, cost = _entry_after(folder, "module-sizes", module, "--weights", source)
        weights = [each for each in entry["module"]["weights"] if not each.get("generated")]
        named = sum(each["bytes"] for each in weights if each["part"] == "const")
        share = named / entry["module_component_sizes"]["const_component_bytes"]
        print(f"{Path(model).name} from {Path(source).suffix}: {share:.3%} named (goal: 99%)")
        print(
            f"  {cost.cpu_ms / 1000:.2f} s of CPU, {cost.cpu_ms / compiling:.2f} times the "
            f"compile's (goal: 0.5), {cost.peak_rss_bytes / 2**20:.0f} MiB"
        )


def equal_elements(folder):
    """Tables that each hold 0 to 255 in another order, and are stored transposed."""
    from safetensors.numpy import save_file

    chance, seconds = np.random.default_rng(0), []
    for count in (400, 4000):
        tables = {
            f"t{n}": chance.permutation(256).astype("i4").reshape(16, 16) for n in range(count)
        }
        save_file(tables, source := folder / "tables.safetensors")
        pool = b"".join(each.T.tobytes() for each in tables.values())
        module = builders.write_flat_module(folder / "tables.vmfb", pool)
        entry, cost = _entry_after(folder, "module-sizes", module, "--weights", source)
        seconds.append(cost.cpu_ms / 1000)
        print(f"{len(entry['module']['weights']):,} of {count:,} named in {seconds[-1]:.2f} s")
    print(f"  {seconds[1] / seconds[0]:.1f} times the time (linear: up to 10)")


def time_advice(folder):
    """What the advice on decimal constants and on a generic CPU saves."""
    weight, row = "tensor<1024x2048xf32>", "tensor<64x1024xf32>"
    rows = np.random.default_rng(0).standard_normal((1024, 2048)).tolist()
    numbers = "], [".join(", ".join(f"{each:.8e}" for each in own) for own in rows)
    (model := folder / "decimal.mlir").write_text(
        f"""func.func @f(%x: {row}, %y: tensor<64x2048xf32>) -> tensor<64x2048xf32> {{
          %w = arith.constant dense<[[{numbers}]]> : {weight}
          %r = linalg.matmul ins(%x, %w : {row}, {weight}) outs(%y : tensor<64x2048xf32>)
            -> tensor<64x2048xf32>
          return %r : tensor<64x2048xf32>
        }}"""
    )
    options = ["--target", "x86_64", "--no-cache", "--execute"]
    old, _ = _entry_after(folder, "run", model, *options, "--advice")
    advice = {a["kind"]: a for a in json.loads((folder / "report.json").read_text())["advice"]}
    cpu_seconds_of("iree-opt", model, "--emit-bytecode", "-o", bytecode := folder / "m.mlirbc")
    new, _ = _entry_after(folder, "run", bytecode, *options)
    before, after = (each["measurement"]["cpu_ms"][0] for each in (old, new))
    estimate = advice["decimal_constants"]["saving_ms"]
    print(f"bytecode saves {before - after} of {before} ms of compile (estimated: {estimate})")
    flag = advice["generic_cpu"]["flag"]
    real, _ = _entry_after(folder, "run", bytecode, *options, f"--flag={flag}")
    ratio = new["execution"]["latency_us"] / real["execution"]["latency_us"]
    print(f"{flag} makes a call {ratio:.1f} times as fast")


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
