"""Advice on weights and parameters. Each is applied, and what it saved is measured."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from benchmark_defs.suite import PRESETS
from collect_stats.weights.sampling import f32_bytes_in
from collect_stats.weights.source_tensor import nearest_bf16
from collect_stats.weights.sources import read_source
from tests.support import onnx_models
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import DATA
from tests.support.exporters import exported
from tests.support.files import write
from tests.support.onnx_models import matmuls, normal

NO_HOISTING = "--iree-opt-const-expr-hoisting=false"
WEIGHTS = {f"fc{n}.weight": normal(n, 256, 256) / 16 for n in range(2)}


def run(model, *options):
    """The entry, and the advice by kind."""
    result = as_data("run", model, "--target", "x86_64", "--advice", *options)
    [entry] = result.entries.values()
    return entry, by_kind(result)


def by_kind(result):
    return {each["kind"]: each for each in result.json["advice"]}


def shipped(entry):
    return entry["module"]["shipped_bytes"]


def take(step):
    subprocess.run(step, shell=True, check=True, capture_output=True)


@pytest.mark.parametrize("kind", ["weights_in_16_bits", "weights_in_int8"])
def test_narrower_onnx_weights_save_what_was_estimated(kind):
    _, advice = run(matmuls("net.onnx", WEIGHTS))
    assert [*advice][:2] == ["weights_in_int8", "weights_in_16_bits"]
    assert (advice[kind]["flag"], advice[kind]["estimate"]) == (None, True)
    take(advice[kind]["step"])
    trials = as_data(*shlex.split(advice[kind]["check"])[1:]).json["trials"]
    assert {each["status"] for each in trials} == {"ok"}
    sizes = [each["metrics"]["file_bytes"] for each in trials]
    assert sizes[0] - min(sizes) == pytest.approx(advice[kind]["saving_bytes"], rel=0.1)


def test_pytorch_model_in_bf16_saves_what_was_estimated():
    entry, advice = run(exported("bn.pt2", "checkpoints.py"))
    assert "model.to(torch.bfloat16)" in advice["weights_in_16_bits"]["step"]
    flag = advice["weights_in_16_bits"]["check"].split()[-1].replace("--try", "--flag")
    lean, _ = run(exported("bn_bf16.pt2", "checkpoints.py"), flag, "--execute")
    saving = advice["weights_in_16_bits"]["saving_bytes"]
    assert shipped(entry) - shipped(lean) == pytest.approx(saving, rel=0.1)
    assert lean["execution"]["status"] == "ok"


@pytest.mark.parametrize("scale", [0.001, 0.05, 1, 30])
def test_f32_is_told_from_other_types_without_a_source(scale):
    values = normal(1, 100_000) * np.float32(scale)
    others = [values.astype("f2"), nearest_bf16(values), (values * 40 / scale).astype("i1")]
    others += [np.arange(50_000), np.zeros(50_000)]
    assert [f32_bytes_in([each.tobytes()]) for each in others] == [0] * len(others)
    mixed = [each.tobytes() for each in (*others, values)]
    assert f32_bytes_in(mixed) == pytest.approx(values.nbytes, rel=0.03)


def table_model():
    table, row = "tensor<256x256xf32>", "tensor<256xf32>"
    maps = ", ".join(f"affine_map<(i, j) -> ({axes})>" for axes in ("i", "j", "i, j"))
    return write(
        "table.mlir",
        f"""func.func @main(%x: {table}) -> {table} {{
          %r = arith.constant dense<{normal(1, 256).tolist()}> : {row}
          %c = arith.constant dense<{normal(2, 256).tolist()}> : {row}
          %e = tensor.empty() : {table}
          %t = linalg.generic {{indexing_maps = [{maps}],
              iterator_types = ["parallel", "parallel"]}}
              ins(%r, %c : {row}, {row}) outs(%e : {table}) {{
            ^bb0(%p: f32, %q: f32, %o: f32):
              %m = arith.mulf %p, %q : f32
              %s = math.sin %m : f32
              linalg.yield %s : f32
          }} -> {table}
          %y = arith.mulf %x, %t : {table}
          return %y : {table}
        }}""",
    )


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        ("constants_computed", table_model),
        ("weights_widened", lambda: onnx_models.four_bit_matmul("q.onnx")),
    ],
)
def test_constants_that_the_compiler_blew_up(kind, model):
    entry, advice = run(path := model(), "--out-dir", "out")
    assert (next(iter(advice)), "weights_in_int8" in advice) == (kind, False)
    lean, later = run(path, f"--flag={advice[kind]['flag']}", "--execute")
    assert (lean["execution"]["status"], kind in later) == ("ok", False)
    assert shipped(entry) - shipped(lean) == pytest.approx(advice[kind]["saving_bytes"], rel=0.1)

    result = as_data("module-sizes", "out", "--weights", path, "--advice")
    assert by_kind(result)[kind]["saving_bytes"] == advice[kind]["saving_bytes"]
    assert "another model" not in result.err


def test_run_says_near_the_top_why_a_module_is_larger_than_its_model():
    out = cli("run", DATA / "weights" / "int8.onnx", "--target", "x86_64").out
    top = " ".join(out.partition("\n\n")[0].split())
    assert re.search(rf"21\.9 KiB more than its model: .* from i8 to f32.* with {NO_HOISTING}", top)
    cli("run", DATA / "weights" / "int8.onnx", "--target", "x86_64", "-o", "r.json", "-o", "r.html")
    assert "more than its model" in Path("r.html").read_text()
    assert "xf32 from i8" in cli("render", "r.json", "--by", "weight").out


def test_no_flag_is_advised_for_weights_that_the_export_widened():
    narrow = {name: each.astype("f2") for name, each in WEIGHTS.items()}
    save_file(narrow, "w.safetensors")
    model = matmuls("net.onnx", {name: each.astype("f4") for name, each in narrow.items()})
    advice = run(model, "--weights", "w.safetensors")[1]["weights_widened"]
    assert (advice["flag"], advice["saving_bytes"]) == (None, None)


def external(model, *options):
    flags = ["--externalize-params", "--no-save-params"]
    return [model, *(f"--import-flag={flag}" for flag in flags), *options]


def test_unused_and_doubled_tensors_in_a_parameter_file():
    save_file(
        WEIGHTS | {"tied": WEIGHTS["fc0.weight"].copy(), "small": normal(9, 64)}, "w.safetensors"
    )
    take("iree-convert-parameters --parameters=w.safetensors --output=w.irpa")
    alone = by_kind(as_data("module-sizes", "w.irpa", "--advice"))["doubled_parameters"]
    assert (alone["saving_bytes"], "fc0.weight = tied" in alone["finding"]) == (262144, True)

    model = matmuls("net.onnx", WEIGHTS)
    entry, advice = run(*external(model, "--parameters", "w.irpa"))
    unused = advice["unused_parameters"]
    assert (unused["saving_bytes"], unused["estimate"]) == (262144 + 256, False)
    assert "doubled_parameters" not in advice
    take(unused["step"])
    lean, later = run(*external(model, "--parameters", "w_lean.irpa", "--execute"))
    assert (lean["execution"]["status"], "unused_parameters" in later) == ("ok", False)
    assert shipped(entry) - shipped(lean) == pytest.approx(unused["saving_bytes"], abs=4096)
    assert "doubled_parameters" not in by_kind(as_data("module-sizes", "w_lean.irpa", "--advice"))


def test_tensor_that_another_module_loads_is_not_called_unused():
    save_file(WEIGHTS, "w.safetensors")
    first, second = (matmuls(f"m{n}.onnx", dict([pair])) for n, pair in enumerate(WEIGHTS.items()))
    options = ["--target", "vmvx", "--advice", "--parameters", "w.safetensors"]
    assert "unused_parameters" in by_kind(as_data("run", *external(first), *options))
    assert "unused_parameters" not in by_kind(as_data("run", second, *external(first), *options))


def test_two_modules_that_hold_the_same_weights():
    models = [matmuls("prefill.onnx", WEIGHTS, rows=8), matmuls("decode.onnx", WEIGHTS, rows=2)]
    other = matmuls("other.onnx", {"w": normal(7, 256, 256)})
    before = as_data("run", *models, other, "--target", "vmvx", "--advice")
    [advice] = [each for each in before.json["advice"] if each["kind"] == "shared_weights"]
    assert ("decode" in advice["module"], "prefill" in advice["finding"]) == (True, True)

    save_file(WEIGHTS, "w.safetensors")
    options = ["--target", "vmvx", "--parameters", "w.safetensors", "--execute"]
    result = as_data("run", models[0], *external(models[1]), *options, "--advice")
    after = result.entries.values()
    assert [each["execution"]["status"] for each in after] == ["ok", "ok"]
    files = sum(each["module_component_sizes"]["file_bytes"] for each in after)
    saved = sum(map(shipped, [*before.entries.values()][:2])) - files
    saved -= Path("w.safetensors").stat().st_size
    assert saved == pytest.approx(advice["saving_bytes"], rel=0.05)
    assert "shared_weights" not in by_kind(result)


def test_two_parameter_files_that_hold_the_same_weights():
    save_file(WEIGHTS, "a.safetensors")
    save_file({"other": normal(7, 256, 256), "same": WEIGHTS["fc1.weight"]}, "b.safetensors")
    advice = by_kind(as_data("module-sizes", "a.safetensors", "b.safetensors", "--advice"))
    assert advice["shared_weights"]["saving_bytes"] == pytest.approx(262144, rel=0.4)


def test_decimal_constants_go_with_bytecode():
    kind = "tensor<600000xf32>"
    numbers = ", ".join(f"{each:.4e}" for each in normal(1, 600_000).tolist())
    body = f"%w = arith.constant dense<[{numbers}]> : {kind}\nreturn %w : {kind}"
    model = write("m.mlir", f"func.func @f() -> {kind} {{\n{body}\n}}")
    module = compile_module(model, "m.vmfb", *PRESETS["vmvx"][0].flags())
    advice = by_kind(as_data("module-sizes", module, "--weights", model, "--advice"))
    assert advice["decimal_constants"]["saving_ms"] == 600
    take(advice["decimal_constants"]["step"])
    old, new = read_source("m.mlir"), read_source("m.mlirbc")
    assert (old.decimal_numbers, new.decimal_numbers) == (600_000, 0)
    assert old.tensors[0].data[:] == new.tensors[0].data[:]


def test_generic_cpu_gives_way_to_a_real_one():
    model = matmuls("net.onnx", {"w": normal(1, 32, 32)})
    lean, later = run(model, f"--flag={run(model)[1]['generic_cpu']['flag']}", "--execute")
    assert {kernel["variant"] for kernel in lean["module"]["kernels"]} == {"x86-64-v3"}
    assert (lean["execution"]["status"], "generic_cpu" in later) == ("ok", False)


def test_advised_flags_together_leave_a_working_module():
    model = matmuls("net.onnx", {f"w{n}": normal(n, 384, 384) for n in range(2)})
    flags = [each["flag"] for each in run(model)[1].values() if each["flag"]]
    assert len(flags) == 5, json.dumps(flags)
    lean, _ = run(model, *(f"--flag={each}" for each in flags), "--execute")
    assert lean["execution"]["status"] == "ok"


def test_comparison_has_no_advice():
    assert "no advice" in cli("run", "m.mlir", "--advice", "--baseline-flag=", code=2).err
