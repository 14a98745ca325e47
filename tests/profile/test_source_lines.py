"""The line, operation and node behind each kernel, and behind each constant without a name."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from collect_stats.model.profile import KernelTime, SourceLine
from collect_stats.profile.onnx_nodes import with_onnx_nodes
from collect_stats.profile.source_lines import with_sources
from tests.support.commands import TOOL, as_data, compile_module
from tests.support.data import DATA
from tests.support.files import write
from tests.support.ir_dumps import CPU, dumped, report_with

NET = DATA / "kernels" / "net.mlir"
GPUS = [["--iree-hal-target-device=vulkan"], ["--iree-hal-target-device=cuda"]]


def kernels_of(facts, model):
    facts = with_onnx_nodes(facts, model)
    return with_sources(tuple(KernelTime(each.name, 1) for each in facts.kernels), facts, model)


@pytest.mark.parametrize("target", [CPU, *GPUS])
def test_a_kernel_has_its_operations_line_though_the_compile_stopped_early(target):
    name = write('n\u00e9t "1".mlir', NET.read_text().replace("\n", "\r\n"))
    facts = dumped(name, "--compile-to=flow", target=target)
    assert [each.source for each in kernels_of(facts, "models/net.mlir")] == [
        SourceLine("models/net.mlir", line, "linalg.matmul", layer=f"fc{n}")
        for n, line in enumerate((9, 13, 17))
    ]


def test_equal_kernels_count_their_dispatches_and_the_module_is_unchanged():
    model = DATA / "memory" / "branches.mlir"
    kernels = kernels_of(dumped(model), model)
    assert [(each.source.line, each.dispatches) for each in kernels] == [(8, 2), (12, 1)]
    plain = compile_module(model, "plain.vmfb", *CPU)
    assert plain.read_bytes() == Path("module.vmfb").read_bytes()


def test_a_models_own_locations_are_followed():
    text = NET.read_text().replace(
        "-> tensor<64x96xf32>\n  return", "-> tensor<64x96xf32> LOC\n return"
    )
    model = write("net.mlir", text.replace("LOC", 'loc("head"("train.py":40:3))'))
    *_, last = kernels_of(dumped(model, "--compile-to=flow"), model)
    assert last.source == SourceLine("train.py", 40, "linalg.matmul", "head", "head")


def test_onnx_gives_nodes_and_folded_constants_lie_where_they_are_said_to():
    random = np.random.default_rng(1)
    weights = {name: random.random((32, 32), "f4") + 1 for name in "abcde"}
    nodes = [
        helper.make_node("Mul", ["a", "b"], ["ab"], "first fold"),
        helper.make_node("Mul", ["c", "d"], ["cd"], "second fold"),
        helper.make_node("MatMul", ["x", "cd"], ["h"], "/body/MatMul"),
        helper.make_node("MatMul", ["h", "e"], ["i"], "/neck/MatMul"),
        helper.make_node("MatMul", ["i", "ab"], ["j"], "/head/MatMul"),
        helper.make_node("Softmax", ["j"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [4, 32]) for n in "xy")
    tensors = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")
    importer = Path(TOOL[0]).with_name("iree-import-onnx")
    subprocess.run([importer, "m.onnx", "-o", "m.mlir"], check=True)
    facts = dumped("m.mlir")
    first, *_, last = kernels_of(facts, "m.onnx")
    assert first.source == SourceLine("m.onnx", None, "onnx.MatMul", "/body/MatMul", "body")
    assert last.source == SourceLine("m.onnx", None, "onnx.Softmax", "y")

    entry, module = report_with(facts, "m.onnx"), Path("module.vmfb").read_bytes()
    assert {c.source.node: module[c.offset :][: c.bytes] for c in entry.unnamed_constants} == {
        "first fold": (weights["a"] * weights["b"]).tobytes(),
        "second fold": (weights["c"] * weights["d"]).tobytes(),
    }
    [pool] = entry.tree.of_kind("pool")
    expected = {"e": 4096, "onnx.Mul at first fold": 4096, "onnx.Mul at second fold": 4096}
    assert {child.name: child.bytes for child in pool.children} == expected
    rows = as_data("render", "report.json", "--by", "weight").json["breakdown"]["rows"]
    assert {row["name"]: row["bytes"] for row in rows} == expected


def test_a_small_constant_in_the_vm_part_has_its_line():
    model = DATA / "memory" / "small_constants.mlir"
    [constant] = report_with(dumped(model), model).unnamed_constants
    assert (constant.name, constant.bytes) == ("arith.constant at small_constants.mlir:4", 12)
