"""The sources of weights, as their makers' tools write them."""

import contextlib
import os
import pickle
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from collect_stats import limits, size_modules
from collect_stats.diagnostics import Diagnostics
from collect_stats.errors import FileError
from collect_stats.weights.sources import read_source
from tests.support import onnx_models
from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.exporters import TFLITE, exported, use_exporters
from tests.support.files import write
from tests.support.onnx_models import normal


def checkpoint(name):
    return str(exported(name, "checkpoints.py"))


def contents(path):
    return {each.name: (each.shape, each.data[:]) for each in read_source(str(path)).tensors}


def module_of(*arguments):
    [entry] = as_data(*arguments).entries.values()
    return entry["module"]


def forms(module):
    return {each["name"]: each["form"] for each in module["weights"]}


@pytest.mark.parametrize(
    "name",
    [
        *("bn_plain.pt", "bn_old.pth", "bn_protocol4.pt", "bn_training.ckpt", "bn_whole.pt"),
        *("bn_last.pt", "bn_script.pt", "bn.pt2"),
    ],
)
def test_pytorch_file_holds_what_pytorch_says(name):
    with np.load(checkpoint("bn_expected.npz")) as arrays:
        expected = {key: (array.shape, array.tobytes()) for key, array in arrays.items()}
    assert contents(checkpoint(name)) == expected


def test_tied_weights_count_once_and_a_slice_is_its_own_tensor():
    found = contents(checkpoint("bn_views.pt"))
    assert list(found) == ["a", "rows"]
    assert found["rows"] == ((6, 512), found["a"][1][3 * 2048 : 9 * 2048])


def test_index_lists_pytorch_shards():
    index = f'{{"weight_map": {{"conv.weight": "{checkpoint("bn_plain.pt")}"}}}}'
    assert contents(write("pytorch_model.bin.index.json", index)) == contents("bn_plain.pt")


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", range(6))
def test_nothing_in_a_pickle_is_called(protocol):
    with zipfile.ZipFile("m.pt", "w") as archive:
        archive.writestr("m/data.pkl", pickle.dumps({"w": MakesAFolder()}, protocol))
    assert contents("m.pt") == {}
    assert not Path("ran").exists()


def bytecode():
    weight, kind = normal(1, 8192), "tensor<8192xf32>"
    text = f"""util.global @fc.weight = dense<"0x{weight.tobytes().hex()}"> : {kind}
        util.global @__auto.fc.bias = dense_resource<blob> : {kind}
        {{-# dialect_resources: {{ builtin: {{
          blob: "0x40000000{(-weight).tobytes().hex()}" }} }} #-}}"""
    argv = ["iree-opt", write("m.mlir", text), "--emit-bytecode", "-o", "m.mlirbc"]
    subprocess.run(argv, check=True)
    return Path("m.mlirbc")


def test_bytecode_has_the_tensors_of_its_text():
    assert list(found := contents(bytecode())) == ["fc.weight", "fc.bias"]
    assert found == contents("m.mlir")


def test_bytecode_without_iree_opt_says_what_to_install(monkeypatch):
    path = bytecode()
    monkeypatch.setenv("PATH", "none")
    monkeypatch.setattr("sys.executable", "none/python")
    with pytest.raises(FileError, match="pip install iree-base-compiler"):
        contents(path)


@pytest.mark.parametrize("name", ["bn_plain.pt", "bn_old.pth", "bn.pt2", "net.tflite", "bn.onnx"])
def test_damaged_file_is_read_or_refused(name):
    whole = (TFLITE if name == "net.tflite" else Path(checkpoint(name))).read_bytes()
    random = np.random.default_rng(0)
    for place in random.integers(0, 2000, 60).tolist():
        place = place if place % 2 else len(whole) - 1 - place
        for damaged in (whole[:place], whole[:place] + random.bytes(1) + whole[place + 1 :]):
            with contextlib.suppress(FileError):
                assert all(isinstance(key, str) for key in contents(write(f"x{name}", damaged)))


@pytest.mark.parametrize(
    ("model", "options", "conv"),
    [("bn.pt2", False, "verbatim"), ("bn.mlirbc", True, "verbatim"), ("bn.onnx", True, "folded")],
)
def test_each_pytorch_route_gives_pytorchs_names(model, options, conv):
    given = ["--weights", checkpoint("bn_plain.pt")] if options else []
    module = module_of("run", checkpoint(model), "--target", "x86_64", "--strict", *given)
    assert (forms(module)["conv.weight"], "head.weight" in forms(module)) == (conv, True)
    assert forms(module)["norm.bias"] == conv
    assert not any(each.get("generated") for each in module["weights"] if each["bytes"] > 1024)


def test_generated_names_do_not_count_until_the_checkpoint_is_given():
    run = ["run", checkpoint("bn.mlirbc"), "--target", "vmvx"]
    given = cli(*run, "--weights", checkpoint("bn_plain.pt")).out
    assert re.search(r"(99\.\d|100\.0)% of the constants are named", given)
    # The compile is cached by now, but not the checkpoint's names.
    alone = " ".join(cli(*run).out.split())
    assert re.search(
        r" 0\.0% of the constants are named.* give its checkpoint with --weights", alone
    )


def test_tflite_model_names_its_own_weights():
    use_exporters()
    weights = module_of("run", TFLITE, "--target", "vmvx")["weights"]
    layers = {each["source_bytes"]: each.get("node", each["name"]) for each in weights}
    assert "/stem" in layers[8 * 27 * 4]
    assert "/head" in layers[288 * 4 * 4]
    assert not any(each.get("generated") for each in weights)


def test_initializers_with_one_name_in_sibling_subgraphs_are_both_counted():
    def branch(seed):
        node = helper.make_node("Add", ["x", "w"], ["sum"])
        return onnx_models.graph_of([node], {"w": normal(seed, 5000)}, {}, {"sum": [5000]})

    node = helper.make_node("If", ["c"], ["y"], then_branch=branch(1), else_branch=branch(2))
    graph = onnx_models.graph_of([node], {}, {"x": [5000]}, {"y": [5000]})
    graph.input.append(helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, [1]))
    module = module_of("run", onnx_models.saved("if.onnx", graph), "--target", "vmvx")
    assert forms(module) == {"w": "verbatim", "w #2": "verbatim"}
    assert module["source_bytes_by_type"] == {"f32": 40000}


@pytest.mark.parametrize("with_zeros", [False, True])
def test_four_bit_weights_are_found_eight_times_as_large(with_zeros):
    model = onnx_models.four_bit_matmul("q.onnx", with_zeros=with_zeros)
    [weight] = module_of("run", model, "--target", "x86_64")["weights"]
    assert (weight["name"], weight["source_type"], weight["type"]) == ("q", "ui4", "f32")
    assert (weight["shape"], weight["bytes"] / weight["source_bytes"]) == ([128, 128], 8)


def test_parameters_show_by_weight_and_by_layer_without_a_source():
    module = DATA / "parameters" / "x86_64.vmfb"
    rows = as_data("module-sizes", module, "--by", "weight").json["breakdown"]["rows"]
    assert {f"fc{n}.weight" for n in range(3)} <= {row["name"] for row in rows}
    assert "[unnamed]" not in {row["name"] for row in rows}


def with_parameters(*keys):
    kind = "tensor<64xf32>"
    lines = [f'util.global private @{k} = #flow.parameter.named<"m"::"{k}"> : {kind}' for k in keys]
    lines += [f"util.func public @main(%x0: {kind}) -> {kind} {{"]
    for n, key in enumerate(keys):
        lines += [f"%w{n} = util.global.load @{key} : {kind}"]
        lines += [f"%x{n + 1} = arith.addf %x{n}, %w{n} : {kind}"]
    return write("m.mlir", "\n".join([*lines, f"util.return %x{len(keys)} : {kind}", "}"]))


@pytest.mark.parametrize("command", ["run", "profile"])
def test_parameters_are_checked_and_loaded_after_a_compile(command):
    from safetensors.numpy import save_file

    keys = ["block.0.gain", "block.0.bias", "head"]
    argv = [command, with_parameters(*keys), "--target", "vmvx"]
    cli(*argv, "-o", "r.json")
    assert re.search(r"512 B .* block\.0\n", cli("render", "r.json", "--tree").out)
    assert re.search(r"64xf32 +head\n", cli("render", "r.json", "--by", "weight").out)

    save_file({key: normal(n, 64) for n, key in enumerate([*keys, "spare"])}, "w.safetensors")
    [entry] = as_data(*argv, "--parameters", "w.safetensors", "--execute").entries.values()
    statuses = {each["key"]: each["status"] for each in entry["module"]["parameters"]}
    assert statuses == dict.fromkeys(keys, "found") | {"spare": "unused"}
    assert (entry["module"]["unused_parameter_bytes"], entry["execution"]["status"]) == (256, "ok")
    for option in ("--parameters", "--weights"):
        result = as_data(*argv, option, "absent.irpa", code=3)
        assert ([p["path"] for p in result.json["problems"]], len(result.entries)) == (
            ["absent.irpa"],
            1,
        )


def test_skipped_naming_says_why(monkeypatch):
    from collect_stats import compile_models

    monkeypatch.setattr(limits, "LITERAL_BYTES", 10_000)
    kind = "tensor<2048xf32>"
    body = f"%w = arith.constant dense<{normal(1, 2048).tolist()}> : {kind}\nreturn %w : {kind}"
    model = write("m.mlir", f"func.func @f() -> {kind} {{\n{body}\n}}")
    result = compile_models(model, targets="vmvx", out_dir="out")
    why = "m.mlir: has 1 constant of over 9.8 KiB of decimal text"
    assert f"Naming was skipped for weights of m.mlir [vmvx]: {why}" in " ".join(
        result.to_text().split()
    )
    warnings = []
    size_modules("out", weights=model, diagnostics=Diagnostics(warnings.append))
    assert warnings[0].startswith(why)
    assert "another model" not in str(warnings)


@pytest.mark.usefixtures("real_releases")
def test_uint8_weights_that_iree_3_5_shifts_by_128():
    tensors = {"w": np.random.default_rng(0).integers(0, 256, (128, 96), np.uint8)}
    tensors |= {"scale": np.array(0.1, np.float32), "zero": np.array(121, np.uint8)}
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["left"]),
        helper.make_node("DequantizeLinear", ["w", "scale", "zero"], ["right"]),
        helper.make_node("MatMul", ["left", "right"], ["y"]),
    ]
    graph = onnx_models.graph_of(nodes, tensors, {"x": [4, 128]}, {"y": [4, 96]})
    model = onnx_models.saved("q.onnx", graph)
    [weight] = module_of("run", model, "--target", "x86_64", "--compiler", "3.5")["weights"]
    assert (weight["name"], weight["source_type"], weight["type"]) == ("w", "ui8", "i8")
