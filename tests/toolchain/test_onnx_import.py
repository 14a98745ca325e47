"""Importing ONNX models, under `run` and in a generated project."""

import re
import subprocess
import sys
from pathlib import Path

import onnx

from collect_stats.weights.onnx import read_outline
from tests.support.commands import as_data, build, cli
from tests.support.compilers import (
    model,
    script,
    wrapper,
)
from tests.support.data import SOURCES
from tests.support.files import write

VMVX = ["--target", "vmvx"]


def write_onnx(weight, location="weights.bin"):
    tensors = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [8]) for name in "xy"
    ]
    weights = onnx.helper.make_tensor(
        "w", onnx.TensorProto.FLOAT, [8], bytes([weight]) * 32, raw=True
    )
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Mul", "xw", "y")], "net", tensors[:1], tensors[1:], [weights]
    )
    Path(location).unlink(missing_ok=True)
    net = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 11)])
    onnx.save(net, "net.onnx", save_as_external_data=True, location=location, size_threshold=0)


def test_onnx_is_imported_once_and_again_when_its_weights_change():
    def run(*targets):
        entries = as_data("run", "net.onnx", *targets).entries.values()
        cached = [entry["measurement"]["cached"] for entry in entries]
        return cached, cli("cache", "info", "--format", "json").json["entries"]

    location = "w" * 200
    write_onnx(60, location)
    assert run(*VMVX) == ([False], 2)
    assert run(*VMVX, "--target", "vulkan") == ([True, False], 3)
    write_onnx(61, location)
    assert run(*VMVX) == ([False], 5)

    cli(
        "generate", write("s.toml", "models = ['net.onnx']\ntargets = ['vmvx']"), "--out", "project"
    )
    build("project")
    assert "net(onnx)" in cli("collect", "build", "--strict").out


def test_baseline_compiles_what_its_own_importer_gives():
    write_onnx(60)
    old = wrapper("old")
    script("old/iree-import-onnx", f'for last; do :; done; cp {SOURCES}/three.mlir "$last"')
    diff = as_data("run", "net.onnx", *VMVX, "--baseline-compiler", old).json
    dispatches = diff["modules"][0]["metrics"]["stream_dispatch_count"]
    assert (dispatches["base"], dispatches["new"]) == (3, 1)


def test_cached_onnx_run_does_not_import_onnx_and_survives_a_damaged_memo():
    def imports_onnx():
        argv = [sys.executable, "-X", "importtime", "-m", "collect_stats", "run", "net.onnx", *VMVX]
        err = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
        return bool(re.search(r"(?m)\| +onnx$", err)), bool(re.search("(?m)^cached", err))

    write_onnx(60)
    assert [imports_onnx(), imports_onnx()] == [(True, False), (False, True)]
    [memo] = Path("cache").rglob("outline-*")
    memo.write_bytes(memo.read_bytes().replace(b":11", b":17"))
    assert imports_onnx() == (True, True)


def test_external_weights_are_found_wherever_onnx_keeps_a_tensor():
    names = []

    def tensor(name):
        names.append(name.encode())
        entries = [{"key": "location", "value": name}, {"key": "offset", "value": "0"}]
        return {"data_location": onnx.TensorProto.EXTERNAL, "external_data": entries}

    def sparse(name):
        return {"values": tensor(f"{name} values"), "indices": tensor(f"{name} indices")}

    attributes = [
        {"t": tensor("attribute")},
        {"tensors": [tensor("list")]},
        {"sparse_tensor": sparse("attribute")},
        {"g": {"node": [{"attribute": [{"graphs": [{"initializer": [tensor("subgraph")]}]}]}]}},
    ]
    lookalike = {"raw_data": b"\x0a\x08location\x12\x05other"}
    net = onnx.ModelProto(
        opset_import=[{"domain": "com.vendor", "version": 1}, {"domain": "", "version": 13}],
        graph={
            "initializer": [tensor("größe/" * 40), lookalike],
            "sparse_initializer": [sparse("initializer")],
            "node": [{"attribute": attributes}],
        },
        functions=[
            {
                "node": [{"attribute": [{"t": tensor("function")}]}],
                "attribute_proto": [{"t": tensor("default")}],
            }
        ],
    )
    outline = read_outline(write("net.onnx", net.SerializeToString()))
    assert (outline.opset, list(outline.weight_files)) == (13, sorted(names))


def test_bad_onnx_models_are_problems_that_name_their_cause():
    write_onnx(60)
    Path("weights.bin").unlink()
    causes = {
        write("text.onnx", "text"): "is not an ONNX model",
        write("empty.onnx", ""): "is empty",
        write("cut.onnx", Path("net.onnx").read_bytes()[:40]): "cut short",
        write("bare.onnx", onnx.ModelProto(ir_version=8).SerializeToString()): "has no graph",
        "net.onnx": "iree-import-onnx failed",
    }
    result = as_data("run", *causes, model(), *VMVX, code=3)
    assert list(result.entries) == ["add.mlir [vmvx]"]
    for problem, cause in zip(result.json["problems"], causes.values(), strict=True):
        assert cause in problem["message"]
