"""Flags for the ONNX importer, and the parameter file that it writes."""

import os
from pathlib import Path

import onnx
import pytest

from tests.support.commands import as_data, build, cli
from tests.support.files import write

WEIGHTS = bytes(range(64)) * 32


@pytest.fixture(autouse=True)
def _model():
    floats, helper = onnx.TensorProto.FLOAT, onnx.helper
    x, y = (helper.make_tensor_value_info(name, floats, [512]) for name in "xy")
    weights = helper.make_tensor("w", floats, [512], WEIGHTS, raw=True)
    graph = helper.make_graph([helper.make_node("Mul", "xw", "y")], "net", [x], [y], [weights])
    net = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    write("source/net.onnx", net.SerializeToString())


def files_beside(result):
    [entry] = result.entries.values()
    return list(Path(entry["module"]["path"]).parent.glob("*.irpa"))


def test_run_puts_the_parameters_beside_the_module():
    run, flag = ("run", "source/net.onnx"), "--import-flag=--externalize-params"
    assert files_beside(as_data(*run, "--target=vmvx")) == []
    # A new import, a cached compile, and a cached import.
    for more in (["--target=vmvx"], ["--target=vmvx", "--out-dir=out"], ["--target=x86_64"]):
        [file] = files_beside(as_data(*run, flag, *more))
        assert WEIGHTS in file.read_bytes()
    assert os.listdir("source") == ["net.onnx"]


def test_a_generated_build_does_so_too():
    model = "{ path = 'net.onnx', import_flags = ['--save-params-to', 'my w.irpa'] }"
    suite = f"targets = ['vmvx']\nimport_flags = ['--externalize-params']\nmodels = [{model}]"
    write("source/s.toml", suite)
    cli("generate", "source/s.toml", "--out", "project")
    build("project")
    [file] = files_beside(cli("collect", "build", "--strict"))
    assert file.name == "my w.irpa"
    assert WEIGHTS in file.read_bytes()
    assert sorted(os.listdir("source")) == ["net.onnx", "s.toml"]


@pytest.mark.parametrize("flag", ["--save-params-to=../w.irpa", "-ox.mlir", "--data-dir"])
def test_flags_that_would_write_elsewhere_or_lack_a_value_are_refused(flag):
    assert "for the importer" in cli("run", "source/net.onnx", f"--import-flag={flag}", code=2).err


def test_large_model_of_an_old_opset_is_imported_as_it_is():
    net = onnx.load("source/net.onnx")
    net.opset_import[0].version = 14
    onnx.save(net, "source/net.onnx")
    assert as_data("run", "source/net.onnx", "--target=vmvx", "--import-flag=--large-model").entries
