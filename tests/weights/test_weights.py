"""Naming a module's weights from its source."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmark_defs.suite import PRESETS
from collect_stats import load_report, read_module
from collect_stats.errors import FileError
from collect_stats.weights.sources import read_source
from tests.support.checks import assert_adds_up
from tests.support.commands import COMPILER, as_data, build, cli, compile_module
from tests.support.data import DATA, X86
from tests.support.files import write

WEIGHTS = DATA / "weights"
EXPECTED = json.loads((WEIGHTS / "expected.json").read_text())
X86_V3 = EXPECTED[0]["flags"]
VMVX = PRESETS["vmvx"][0].flags()
MLP = [WEIGHTS / "mlp.vmfb", "--weights", WEIGHTS / "mlp.onnx"]
RANDOM = np.random.default_rng(5)


def module_of(*arguments, **options):
    [entry] = as_data(*arguments, **options).entries.values()
    return entry["module"]


def named(path, *sources):
    return module_of("module-sizes", path, *(f"--weights={each}" for each in sources))["weights"]


def large(weights):
    return sorted((w["name"], w["bytes"], w["form"]) for w in weights if w["source_bytes"] >= 1024)


def imported(name):
    argv = ["iree-import-onnx", WEIGHTS / f"{name}.onnx", "-o", f"{name}.mlir"]
    subprocess.run(argv, check=True)
    return f"{name}.mlir"


def hexadecimal(array):
    return f'dense<"0x{array.tobytes().hex().upper()}">'


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["file"])
def test_weights_match_the_reference_and_the_tree_adds_up(expected):
    source = WEIGHTS / expected["source"]
    cli("module-sizes", WEIGHTS / expected["file"], "--weights", source, "--strict", "-o", "r.json")
    [entry] = load_report("r.json").compilation_statistics
    found = [(w.name, w.source_bytes, w.bytes, w.form) for w in entry.weights]
    assert sorted(each for each in found if each[1] >= 1024) == sorted(
        (name, weight["source_bytes"], copy["bytes"], copy["form"])
        for name, weight in expected["weights"].items()
        for copy in weight["copies"]
    )
    assert_adds_up(entry.tree)
    in_tree = sorted((each.name, each.bytes) for each in entry.tree.of_kind("weight"))
    assert in_tree == sorted((each.name, each.bytes) for each in entry.weights)


@pytest.mark.parametrize("part", ["const", "parameters"])
def test_offset_is_where_the_manual_says(part):
    module, source = WEIGHTS / "conv.vmfb", WEIGHTS / "conv.onnx"
    if part == "parameters":
        module, source = DATA / "parameters" / "x86_64.vmfb", DATA / "parameters" / "net.irpa"
    tensors = {each.name: each.data[:] for each in read_source(str(source)).tensors}
    weights = [w for w in named(module, source) if (w["part"], w["form"]) == (part, "verbatim")]
    assert weights
    for weight in weights:
        holder = module.read_bytes() if part == "const" else tensors[weight["pool"]]
        assert holder[weight["offset"] :].startswith(tensors[weight["name"]])


def test_every_format_of_the_source_names_the_same_bytes():
    sizes = [size for _, size, _ in large(named(*MLP[::2]))]
    safetensors = WEIGHTS / "mlp.safetensors"
    convert = ["iree-convert-parameters", f"--parameters={safetensors}", "--output=mlp.irpa"]
    subprocess.run(convert, check=True, capture_output=True)
    model = onnx.load(WEIGHTS / "mlp.onnx")
    onnx.save(model, "outside.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    for source in (safetensors, "outside.onnx", imported("mlp")):
        assert [size for _, size, _ in large(named(MLP[0], source))] == sizes
    assert len(read_source("mlp.irpa").tensors) == len(read_source(str(safetensors)).tensors)


@pytest.mark.parametrize(("module", "stored_as"), [("mlp", "bytes"), ("mlp_f16", "f16")])
def test_irpa_names_transposed_and_demoted_copies_though_it_keeps_no_types(module, stored_as):
    safetensors = WEIGHTS / "mlp.safetensors"
    convert = ["iree-convert-parameters", f"--parameters={safetensors}", "--output=mlp.irpa"]
    subprocess.run(convert, check=True, capture_output=True)
    weights = named(WEIGHTS / f"{module}.vmfb", "mlp.irpa")
    assert len(large(weights)) == 3
    assert large(weights) == large(named(WEIGHTS / f"{module}.vmfb", safetensors))
    assert {each["type"] for each in weights} == {stored_as}
    assert not named(WEIGHTS / "conv.vmfb", "mlp.irpa")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " "], ids=repr)
def test_each_mlir_constant_has_its_own_name_however_lines_end(line_end):
    values = RANDOM.random((2, 8), np.float32)
    lines = [
        *(f"util.global @w{n} = {hexadecimal(v)} : tensor<8xf32>" for n, v in enumerate(values)),
        "%bias = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>",
    ]
    comment = "" if line_end == " " else f"// dense<[1.0]> : tensor<1xf32>{line_end}"
    tensors = read_source(str(write("m.mlir", (comment + line_end.join(lines)).encode()))).tensors
    assert [each.name for each in tensors] == ["w0", "w1", "%bias"]
    assert tensors[1].data[:] == values[1].tobytes()


def test_unreadable_source_is_the_error_even_by_weight():
    source = write("empty.mlir", "")
    done = cli("module-sizes", MLP[0], "--weights", source, "--by", "weight", code=3)
    assert "empty.mlir: is empty" in done.err


@pytest.mark.parametrize("source", ["net.irpa", "net.gguf", "net.safetensors"])
def test_parameters_that_ship_are_named_from_any_parameter_file(source):
    folder = DATA / "parameters"
    weights = named(folder / "x86_64.vmfb", folder / source)
    assert {(each["name"], each["part"]) for each in weights} == {
        (f"fc{n}.weight", "parameters") for n in range(3)
    }


def test_constants_in_mlir_text_in_a_flat_module_and_an_embedded_pool():
    arrays = RANDOM.standard_normal((4, 80), np.float32)
    kind, literal = "tensor<80xf32>", ", ".join(f"{value:.9e}" for value in arrays[2])
    write(
        "m.mlir",
        f"""// dense<"0x is no constant here
        util.global private @block.0.gain = {hexadecimal(arrays[0])} : {kind}
        func.func @main(%x: {kind}) -> {kind} {{
          %gain = util.global.load @block.0.gain : {kind}
          %bias = arith.constant {hexadecimal(arrays[1])} : {kind}
          %list = arith.constant dense<[{literal}]> : {kind}
          %blob = arith.constant dense_resource<block.0.scale> : {kind}
          %a = arith.mulf %x, %gain : {kind}
          %b = arith.addf %a, %bias : {kind}
          %c = arith.mulf %b, %list : {kind}
          %d = arith.addf %c, %blob : {kind}
          return %d : {kind}
        }}
        {{-# dialect_resources: {{ builtin: {{
          block.0.scale: "0x04000000{arrays[3].tobytes().hex()}"
        }} }} #-}}""".replace("\n", "\r\n"),
    )
    compile_module("m.mlir", "m.vmfb", *VMVX, "--iree-vm-emit-polyglot-zip=false")
    assert sorted((w["name"], w["part"], w["bytes"]) for w in named("m.vmfb", "m.mlir")) == [
        (name, "vm", 320) for name in ("%bias", "%list", "block.0.gain", "block.0.scale")
    ]
    assert re.search(r"640 B .* block\.0\n", cli("module-sizes", "m.vmfb", "--weights=m.mlir").out)


def test_weights_that_the_compiler_exported_are_found_in_its_file():
    pipeline = (
        "iree-flow-outline-constants,iree-io-export-parameters{path=w.irpa minimum-size=4096}"
    )
    flag = f"--flag=--iree-preprocessing-pass-pipeline=builtin.module({pipeline})"
    module = module_of("run", WEIGHTS / "mlp.onnx", "--target", "vmvx", flag, "--out-dir", "out")
    assert {each["part"] for each in module["weights"] if each["bytes"] > 4096} == {"parameters"}
    assert large(named("out", WEIGHTS / "mlp.onnx")) == large(named(*MLP[::2]))


def test_another_models_weights_name_nothing_and_a_warning_says_so():
    result = as_data("module-sizes", WEIGHTS / "conv.vmfb", *MLP[1:])
    assert [entry["module"]["weights"] for entry in result.entries.values()] == [[]]
    assert "another model's weights" in result.err
    assert (
        "conv.onnx: names nothing"
        in cli("module-sizes", *MLP, "--weights", WEIGHTS / "conv.onnx").err
    )
    assert module_of("module-sizes", MLP[0])["weights"] is None


def test_views_by_weight_and_by_type_add_up():
    given = [WEIGHTS / "int8_widened.vmfb", "--weights", WEIGHTS / "int8.onnx"]
    by_weight, by_type = (
        as_data("module-sizes", *given, "--by", by).json["breakdown"] for by in ("weight", "type")
    )
    const = read_module(given[0]).sizes.const_component_bytes
    assert by_weight["total_bytes"] == by_type["total_bytes"] == const
    assert by_weight["rows"][0]["description"].endswith("xf32")
    types = {row["name"]: (row["source_bytes"], row["bytes"]) for row in by_type["rows"]}
    assert (types["i8"][0] >= 7488, types["i8"][1], types["f32"][1]) == (True, 0, 29952)
    assert "--weights" in cli("module-sizes", X86, "--by", "weight", code=2).err


def test_nameless_onnx_tensors_go_by_their_nodes_even_when_renumbered():
    for path, first in (("a.onnx", 871), ("b.onnx", 872)):
        model = onnx.load(WEIGHTS / "mlp.onnx")
        names = {f"layers.{n}.weight": n for n in range(3)}
        for node in model.graph.node:
            for place, name in enumerate(node.input):
                if name in names:
                    node.input[place] = f"onnx::MatMul_{first + names[name]}"
                    node.name = f"/encoder/layer.{names[name]}/MatMul"
        for tensor in model.graph.initializer:
            if tensor.name in names:
                tensor.name = f"onnx::MatMul_{first + names[tensor.name]}"
        onnx.save(model, path)
        cli("module-sizes", MLP[0], "--weights", path, "-o", f"{path}.json")
    out = cli("render", "a.onnx.json", "--by", "weight").out
    assert re.search(r"/encoder/layer\.1/MatMul +onnx::MatMul_872", out)
    assert re.search(r"% +encoder\n", cli("render", "a.onnx.json").out)
    assert as_data("diff", "a.onnx.json", "b.onnx.json").json["modules"][0]["weights"] == []


def test_diff_and_history_name_the_weights_that_changed():
    sources = [f"--weights={WEIGHTS / name}.onnx" for name in ("mlp", "mlp_wide")]
    paths = [WEIGHTS / f"{name}.vmfb" for name in ("mlp", "mlp_wide")]
    [module] = as_data("diff", *paths, *sources, "--strict").json["modules"]
    grown = {"name": "layers.2.weight", "base_bytes": 6800, "new_bytes": 30000}
    assert grown.items() <= module["weights"][0].items()
    assert "layers.0.weight" not in str(module["weights"])
    assert re.search(r"\+22\.7 KiB +layers\.2\.weight", cli("diff", *paths, *sources).out)

    for commit, path, source in zip("ab", paths, sources, strict=True):
        shutil.copy(path, "m.vmfb")
        cli("module-sizes", "m.vmfb", source, "-o", "r.json")
        cli("history", "add", "r.json", "--commit", commit)
    changes = ["history", "changes", "--metric", "const_component_bytes"]
    assert as_data(*changes).json["changes"][0]["weights"] == module["weights"]
    assert "+22.7 KiB layers.2.weight" in cli(*changes).out

    tied = [WEIGHTS / "tied_twice.vmfb", f"--weights={WEIGHTS / 'tied.onnx'}"]
    out = cli("diff", paths[0], *tied, sources[0]).out
    assert re.search(r"embed.weight +added(.|\n)*layers.1.weight +removed", out)
    assert "Only one side has named weights" in cli("diff", paths[0], *tied).out


def test_run_names_its_own_model_and_a_cached_run_searches_nothing():
    argv = ["run", WEIGHTS / "conv.onnx", "--target", "vmvx", "--format", "json"]
    fresh = module_of(*argv)
    assert [size for _, size, _ in large(fresh["weights"])] == [4608, 13824]
    script = (
        "import sys; sys.modules['numpy'] = None; from collect_stats.__main__ import main; main()"
    )
    again = subprocess.run([sys.executable, "-c", script, *argv], capture_output=True, check=True)
    assert json.loads(again.stdout)["compilation_statistics"][0]["module"] == fresh


def test_collect_uses_a_generated_projects_models_when_asked():
    shutil.copy(WEIGHTS / "conv.onnx", "net.onnx")
    suite = write("s.toml", "models = ['net.onnx']\ntargets = ['vmvx']")
    cli("generate", suite, "--out", "project", "--compiler", COMPILER)
    build("project")
    assert module_of("collect", "build")["weights"] is None
    weights = module_of("collect", "build", "--own-weights", "--strict")["weights"]
    assert [name for name, _, _ in large(weights)] == ["block0.conv.weight", "block1.conv.weight"]
    assert "names no model" in cli("collect", DATA / "e2e", "--own-weights").err


def advice_on(module, source):
    advice = as_data("module-sizes", module, "--weights", source, "--advice").json["advice"]
    return {each["kind"]: each for each in advice}


def both_sides_of_a_matmul():
    kind, zero = "tensor<72x72xf32>", "arith.constant dense<0.0>"
    return write(
        "twice.mlir",
        f"""func.func @main(%x: {kind}) -> {kind} {{
          %w = arith.constant {hexadecimal(RANDOM.standard_normal((72, 72), np.float32))} : {kind}
          %zero = {zero} : {kind}
          %a = linalg.matmul ins(%x, %w : {kind}, {kind}) outs(%zero : {kind}) -> {kind}
          %b = linalg.matmul ins(%w, %a : {kind}, {kind}) outs(%zero : {kind}) -> {kind}
          return %b : {kind}
        }}""",
    )


@pytest.mark.parametrize(
    ("kind", "model"),
    [("weights_widened", "int8"), ("weights_padded", "mlp"), ("weights_stored_twice", None)],
)
def test_advised_flag_saves_the_constants_that_it_says(kind, model):
    mlir = imported(model) if model else both_sides_of_a_matmul()
    source = WEIGHTS / f"{model}.onnx" if model else mlir
    tiling = [] if model == "int8" else ["--iree-global-opt-data-tiling"]
    plain = compile_module(mlir, "plain.vmfb", *X86_V3, *tiling)
    advice = advice_on(plain, source)[kind]
    lean = compile_module(mlir, "lean.vmfb", *X86_V3, *tiling, advice["flag"])
    before, after = (sum(each["bytes"] for each in named(m, source)) for m in (plain, lean))
    assert before - after == advice["saving_bytes"] > 0
    assert kind not in advice_on(lean, source)


def test_each_extra_byte_has_one_cause():
    advice = advice_on(WEIGHTS / "tied_twice.vmfb", WEIGHTS / "tied.onnx")
    assert advice["weights_stored_twice"]["saving_bytes"] == 19008
    assert not {"weights_padded", "weights_widened"} & advice.keys()


def test_kernels_that_differ_in_one_scalar_become_one_without_it():
    text = (DATA / "modules" / "sources" / "near_twins.mlir").read_text()
    same = re.sub(r"(%c = arith.constant )\d+", r"\g<1>1000003", text)
    flags = PRESETS["x86_64"][0].flags()
    modules = [
        compile_module(write("m.mlir", t), f"{n}.vmfb", *flags) for n, t in enumerate([text, same])
    ]
    twelve, merged = (
        [a for a in as_data("module-sizes", m, "--advice").json["advice"] if "similar" in a["kind"]]
        for m in modules
    )
    assert (twelve[0]["finding"].startswith("12 x86_64 kernels"), merged) == (True, [])
    before, after = (sum(k.bytes for k in read_module(m).kernels) for m in modules)
    assert after < before / 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.onnx", (WEIGHTS / "mlp.onnx").read_bytes()[:9000], "cut short"),
        ("cut.safetensors", (WEIGHTS / "mlp.safetensors").read_bytes()[:9000], "truncated"),
        ("cut.mlir", 'func.func @f() { %0 = arith.constant dense<"0x00', "cut short"),
        ("m.mlirbc", b"ML\xefR", "MLIR bytecode"),
        ("m.vmfb", X86.read_bytes(), "not a source of weights"),
        ("empty", b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[:4] else "",
)
def test_bad_source_is_a_problem_of_its_own(name, content, cause):
    result = as_data("module-sizes", *MLP, "--weights", write(name, content), code=3)
    [problem] = result.json["problems"]
    assert (problem["path"], cause in problem["message"]) == (name, True)
    assert len(large(result.entries[str(MLP[0])]["module"]["weights"])) == 3


def test_external_data_that_is_missing_or_elsewhere_is_named():
    onnx.save(
        onnx.load(WEIGHTS / "mlp.onnx"), "m.onnx", save_as_external_data=True, location="w.bin"
    )
    Path("w.bin").unlink()
    with pytest.raises(FileError, match=r"w\.bin: cannot be read"):
        read_source("m.onnx")
    write("m.onnx", Path("m.onnx").read_bytes().replace(b"w.bin", b"../wb"))
    with pytest.raises(FileError, match="not in a file of the model's folder"):
        read_source("m.onnx")
