"""Kernels under the names of their layers, from each exporter, and their sums by layer."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from collect_stats.analyse.sizes.layers import with_layers
from collect_stats.profile.layer_names import scope_of
from tests.support.builders import report
from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.exporters import TFLITE, exported, use_exporters
from tests.support.files import save, write
from tests.support.profiles import profiled, timed

EXPORT = DATA / "models" / "export.py"


def profile_of(model):
    [entry] = as_data("profile", model, "--target", "x86_64").entries.values()
    profile = entry["profile"]
    for key in ("cpu_ms", "bytes"):
        whole = sum(each[key] for each in profile["kernels"])
        assert sum(each[key] for each in profile["layers"]) == whole
    return profile


@pytest.mark.parametrize("name", ["net.onnx", "net.pt2", "external.mlirbc"])
def test_pytorchs_layers_and_lines_survive_each_route(name):
    kernels = profile_of(exported(name))["kernels"]
    [convolution] = (each for each in kernels if "_conv_" in each["name"])
    assert convolution["source"]["layer"] == "stem.0"
    assert convolution["source"]["path"] == str(EXPORT)
    assert "self.stem(x)" in EXPORT.read_text().splitlines()[convolution["source"]["line"] - 1]
    [shared] = (each for each in kernels if "_matmul_" in each["name"])
    assert len(shared["layers"]) == 3
    assert shared["layers"][0] == "blocks.0.fc"


def test_a_tflite_models_kernels_go_by_its_tensors():
    use_exporters()
    kernels = profile_of(TFLITE)["kernels"]
    [source] = (each["source"] for each in kernels if "_conv_" in each["name"])
    assert (source["path"], source["layer"]) == (str(TFLITE), "net/stem")


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("/layer3/layer3.0/downsample/downsample.0/Conv", "layer3.0.downsample.0"),
        ("/encoder/layer.0/attention/self/MatMul", "encoder.layer.0.attention.self"),
        ("net/relu_1/Relu6;net/conv_9/Conv2D", "net/relu_1"),
        ("/Add", None),
        ("node_Conv_311", None),
    ],
)
def test_the_layer_in_a_nodes_name(name, layer):
    assert scope_of(name) == layer


def layered():
    uses = {
        "shared": (100, ("body.0.fc", "body.1.fc", "body.1.fc")),
        "add": (50, ("body.1",)),
        "head": (7, ("head.fc",)),
        "fill": (3, ()),
    }
    kernels = [replace(timed(name, ms), layers=layers) for name, (ms, layers) in uses.items()]
    return profiled("net", kernels)


def outline(layers, key):
    return {
        each.name: (getattr(each, key), outline(each.children, key))
        if each.children
        else getattr(each, key)
        for each in layers
    }


def test_a_shared_kernel_is_split_among_its_uses_and_children_add_up():
    layers = with_layers(layered()).profile.layers
    second = (117, {"body.1.fc": 67, "body.1 [itself]": 50})
    assert outline(layers, "cpu_ms") == {
        "body": (150, {"body.1": second, "body.0.fc": 33}),
        "head.fc": 7,
        "[no layer]": 3,
    }
    assert [(each.bytes, each.run_us, each.estimated) for each in layers] == [
        (4000, None, True),
        (2000, None, False),
        (2000, None, False),
    ]
    assert with_layers(profiled("net", [timed("fill", 3)])).profile.layers is None


def test_the_table_opens_the_slowest_layers_and_the_page_has_them_all():
    saved = save("profile.json", report(with_layers(layered())))

    def names(top):
        table = cli("render", saved, "--top", top).out.split("Kernels by layer\n")[1]
        _, rule, *rows = table.split("\n~ marks")[0].splitlines()
        return [row[rule.rindex(" ") + 1 :] for row in rows]

    assert names(2) == ["body", "  body.1", "  body.0.fc", "head.fc", "[1 more]", "all kernels"]
    assert "    body.1 [itself]" in names(0)
    cli("render", saved, "--top", 2, "-o", "page.html")
    assert "body.1 [itself]" in Path("page.html").read_text()


def test_run_time_is_summed_by_layer():
    kind = "tensor<512x512xf32>"
    text = f"""func.func @main(%a: {kind}) -> {kind} {{
      %b = math.tanh %a : {kind} loc("act/tanh")
      %z = arith.constant dense<0.0> : {kind}
      %c = linalg.matmul ins(%b, %b : {kind}, {kind}) outs(%z : {kind}) -> {kind} loc("fc/mm")
      return %c : {kind}
    }}"""
    profile = ("profile", write("net.mlir", text), "--execute", "-o", "profile.json")
    out = cli(*profile, "-o", "-", "--format=table").out
    [entry] = json.loads(Path("profile.json").read_text())["compilation_statistics"]
    by_kernel = {each["name"]: each["time_us"] for each in entry["execution"]["kernels"]}
    assert sum(by_kernel.values()) > 0
    assert {each["name"]: each["run_us"] for each in entry["profile"]["layers"]} == {
        each["source"]["layer"]: by_kernel.get(each["name"], 0)
        for each in entry["profile"]["kernels"]
    }
    assert [each["source"]["line"] for each in entry["profile"]["kernels"]] == [None, None]
    assert re.search(r"compile +share +size +run +layer", out)
