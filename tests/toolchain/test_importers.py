"""PyTorch and TFLite models through their real importers, and files that are no models."""

import os
import pickle
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import zipped
from tests.support.commands import as_data, build, cli
from tests.support.compilers import model, script, wrapper
from tests.support.data import DATA, ROOT, X86
from tests.support.exporters import PYTHON, TFLITE, exported, use_exporters
from tests.support.files import write

VMVX = ("--target", "vmvx")


def sizes_of(result):
    return sorted(each["module_component_sizes"]["file_bytes"] for each in result.entries.values())


def test_a_pt2_computes_what_pytorch_does_with_a_tied_weight_once():
    argv = ["run", exported("net.pt2"), *VMVX, "--import-flag=--externalize-params"]
    cli(*argv, "--out-dir", "out")
    call = ["--module=out/net_vmvx/module.vmfb", "--parameters=model=out/net_vmvx/parameters.irpa"]
    call += ["--function=main", f"--input=@{exported('input.npy')}", "--output=@got.npy"]
    subprocess.run(["iree-run-module", *call], check=True, capture_output=True)
    assert np.allclose(np.load("got.npy"), np.load(exported("output.npy")), atol=1e-5)
    archive = Path("out/net_vmvx/parameters.irpa").read_bytes()
    assert [f"blocks.{n}.fc.weight".encode() in archive for n in range(3)] == [True, True, False]


def test_a_suite_builds_the_same_modules_under_run_and_cmake():
    use_exporters()
    shutil.copy(TFLITE, "lite.tflite")
    suite = write(
        "s.toml", f"models = ['{exported('net.pt2')}', 'lite.tflite']\ntargets = ['vmvx']"
    )
    ran = as_data("run", suite)
    cli("generate", suite, "--out", "project")
    assert str(ROOT / "collect_stats") not in Path("project/CMakeLists.txt").read_text()
    build("project")
    built = as_data("collect", "build", "--strict", "--own-weights")
    assert built.entries.keys() == ran.entries.keys()
    assert sizes_of(built) == sizes_of(ran)
    for name, entry in built.entries.items():
        assert entry["module"]["weights"] == ran.entries[name]["module"]["weights"] != []


def test_an_import_is_cached_by_content_until_the_importer_changes():
    use_exporters()
    compiler = wrapper("tools")

    def imports_so_far(path, target, version="1"):
        probe = f'[ "$1" = -c ] && echo converter-{version} && exit'
        script("tools/python3", f'{probe}\necho >> {Path.cwd()}/imports; exec {PYTHON} "$@"')
        sizes = sizes_of(as_data("run", path, "--target", target, "--compiler", compiler))
        return len(Path("imports").read_text()), sizes

    moved = write("a/much/longer/path/net.tflite", TFLITE.read_bytes())
    count, sizes = imports_so_far(TFLITE, "vmvx")
    assert count == 1
    assert imports_so_far(moved, "vulkan")[0] == 1
    assert imports_so_far(moved, "vmvx", version="2") == (2, sizes)


class Trap:
    def __reduce__(self):
        return os.mkdir, (os.path.abspath("sprung"),)


def with_member(archive, name, content):
    with zipfile.ZipFile(archive) as old:
        members = {each: old.read(each) for each in old.namelist()}
    return write("odd.pt2", zipped(members | {f"net/{name}": content}))


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ("data/sample_inputs/model.pt", "pickles are not run"),
        ("data/constants/opaque_obj_0", "a pickled object, which is not loaded"),
    ],
)
def test_a_pickle_in_a_pt2_is_not_run(member, cause):
    odd = with_member(exported("net.pt2"), member, pickle.dumps(Trap(), protocol=2))
    assert cause in cli("run", odd, *VMVX, code=3).err
    assert not Path("sprung").exists()


@pytest.mark.parametrize(("name", "extra"), [("net.pt2", "torch"), ("net.tflite", "tflite")])
def test_a_missing_importer_gives_the_command_that_installs_it(name, extra):
    content = {"torch": zipped({"net/models/model.json": b"{}"}), "tflite": TFLITE.read_bytes()}
    argv = ["run", write(name, content[extra]), model(), *VMVX]
    result = as_data(*argv, env={"PATH": str(Path(sys.executable).parent)}, code=3)
    command = shlex.split(result.json["problems"][0]["message"].split("`")[1])
    assert command == [sys.executable, "-m", "pip", "install", "--editable", f"{ROOT}[{extra}]"]
    assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()
    assert list(result.entries) == ["add.mlir [vmvx]"]


def test_a_file_that_is_no_model_is_told_what_it_is_and_what_to_do():
    weights = (DATA / "parameters" / "net.safetensors").read_bytes()
    told = {
        "a.safetensors": (weights, "a safetensors parameter file", "--weights"),
        "a.gguf": (b"GGUF\3\0\0\0", "a GGUF parameter file", "export the model"),
        "old.pth": (pickle.dumps(1 << 70, 2), "a Python pickle", "torch.export.save"),
        "a.keras": (zipped({"model.weights.h5": b""}), "a Keras model", "convert the model"),
        "a.h5": (b"\x89HDF\r\n\x1a\n", "an HDF5 file", "convert the model"),
        "a.vmfb": (X86.read_bytes(), "a compiled module", "module-sizes"),
        "a.bin": (TFLITE.read_bytes(), "a TensorFlow Lite model", "ends in .tflite"),
        "lite.onnx": (TFLITE.read_bytes(), "a TensorFlow Lite model", "ends in .tflite"),
        "text.tflite": (model().read_bytes(), "MLIR text", "ends in .mlir"),
        "cut.pt2": (zipped({"net/models/model.json": b"{}"})[:-9], "a zip that is cut", "again"),
        "lfs.pt2": (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS", "lfs pull"),
        "empty.tflite": (b"", "empty", ""),
    }
    files = [write(name, content) for name, (content, *_) in told.items()]
    problems = as_data("run", *files, *VMVX, code=3).json["problems"]
    assert len(problems) == len(told)
    for problem in problems:
        _, kind, remedy = told[Path(problem["path"]).name]
        assert problem["message"].startswith(f"is {kind}")
        assert remedy in problem["message"]


@pytest.mark.parametrize(
    ("name", "kind", "remedy"),
    [
        ("checkpoint.pt", "a PyTorch checkpoint", "torch.export.save"),
        ("script.pt", "a TorchScript archive", "torch.export.save"),
        ("net.pt2", "a torch.export archive", "collect-stats run"),
    ],
)
def test_what_pytorch_saves_is_told_apart(name, kind, remedy):
    path = exported(name).rename("pytorch_model.bin")
    assert f"is {kind}" in cli("run", path, code=3).err
    err = cli("module-sizes", path, code=3).err
    assert f"is {kind}, not an IREE module" in err
    assert remedy in err
    module = DATA / "parameters" / "x86_64.vmfb"
    err = cli("module-sizes", module, "--parameters", path, code=3).err
    assert f"is {kind}, not a parameter file" in err
    assert "torch.export.save" not in err


def test_operator_that_iree_lacks_is_decomposed():
    result = as_data("run", exported("diff.pt2", "checkpoints.py"), "--target=vmvx", "--execute")
    assert [each["execution"]["status"] for each in result.entries.values()] == ["ok"]
