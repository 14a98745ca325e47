"""Signatures of real modules. Where it can, IREE's runtime confirms one by taking its arguments."""

import contextlib
import random
import subprocess
import tracemalloc
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

from collect_stats.errors import FileError, FormatError
from collect_stats.read.vmfb.assertions import asserted_arguments
from collect_stats.read.vmfb.container import open_container
from collect_stats.runtime.model_arguments import graph_inputs, mlir_arguments, onnx_arguments
from collect_stats.runtime.signatures import NoSuchFunction, ValueType, find_signature, signature_in
from tests.support.commands import compile_module
from tests.support.data import DATA, MODULES, X86
from tests.support.files import write

TORCH = DATA / "signatures" / "torch.mlir"
VMVX = "--iree-hal-target-backends=vmvx"
CPU = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")
STRIPPED = "--iree-vm-bytecode-module-strip-source-map=true"
FLAT = "--iree-vm-emit-polyglot-zip=false"


def compiled(text, *flags):
    return compile_module(write("m.mlir", text), "m.vmfb", *(flags or [VMVX]))


def identity(types, name="f"):
    names = [f"%a{n}" for n in range(len(types))]
    arguments = ", ".join(f"{a}: {kind}" for a, kind in zip(names, types, strict=True))
    listed = ", ".join(types)
    return (
        f"func.func @{name}({arguments}) -> ({listed}) {{ return {', '.join(names)} : {listed} }}"
    )


def spelt(signature):
    return [each and str(each) for each in signature.arguments]


def assert_runs(module, signature):
    types = [str(each).replace("?", "3") for each in signature.arguments]
    inputs = [
        "--input=1" if each.shape is None else f"--input={text}="
        for each, text in zip(signature.arguments, types, strict=True)
    ]
    command = ["iree-run-module", f"--module={module}", f"--function={signature.function}"]
    ran = subprocess.run([*command, "--device=local-sync", *inputs], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("result[") == signature.result_count


@pytest.mark.parametrize("release", ["3.5.0", "3.10.0"])
def test_older_releases_tell_by_their_assertions(release):
    module = TORCH.with_name(f"{release}.vmfb")
    signature = find_signature(module, None, None)
    assert signature == ("scale", (ValueType((None, 4), "f32"), None, ValueType((), "f32")), 1)
    assert spelt(find_signature(module, TORCH, None)) == ["?x4xf32", "2xsi64", "f32"]


@pytest.mark.parametrize(
    "flags",
    [
        (VMVX, STRIPPED, FLAT),
        (*CPU, "--iree-vm-target-index-bits=32"),
        (*CPU, "--iree-execution-model=async-external"),
        ("--iree-hal-target-backends=vulkan-spirv",),
    ],
    ids=lambda flags: flags[-1],
)
def test_a_bare_torch_module_tells_the_arguments_that_it_uses(flags):
    module = compile_module(TORCH, "m.vmfb", *flags)
    assert spelt(find_signature(module, None, None)) == ["?x4xf32", None, "f32"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--iree-hal-target-backends=vmvx-inline", "--iree-execution-model=inline-static"),
        (*CPU, "--iree-execution-model=inline-dynamic"),
        (*CPU, "--iree-execution-model=async-external"),
    ],
    ids=lambda flags: flags[-1],
)
def test_execution_models(flags):
    text = """func.func @f(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {
      %r = arith.addf %a, %b : tensor<?x4xf32>
      return %r : tensor<?x4xf32> }"""
    module = compiled(text, *flags)
    signature = find_signature(module, None, None)
    assert spelt(signature) == ["?x4xf32"] * 2
    bytecode = open_container(module.read_bytes()).bytecode
    found = asserted_arguments(bytecode, bytecode.exports()["f"])
    assert found == dict.fromkeys((0, 1), ((None, 4), "f32"))
    assert_runs(module, signature)


def test_types_are_those_that_the_runtime_takes():
    tensors = {"2xf64": "2xf32", "2xcomplex<f32>": "2xcf64"}
    tensors |= {
        each: each for each in ("i1", "3xui8", "3xsi8", "1x?x2xbf16", "2xf8E4M3FN", "0xi64")
    }
    scalars = {"i32": "i32", "i1": "i1", "f32": "f32", "index": "i64", "i64": "i64"}
    module = compiled(identity([*scalars, *(f"tensor<{each}>" for each in tensors)]))
    signature = find_signature(module, "m.mlir", None)
    assert spelt(signature) == [*scalars.values(), *tensors.values()]
    assert [each.shape is None for each in signature.arguments] == [True] * 5 + [False] * 8
    assert_runs(module, signature)


def test_what_cannot_be_made_up_is_unknown():
    module = compiled(identity(["!hal.buffer", "!util.list<i32>", "f16", "!hal.buffer_view"]))
    assert spelt(find_signature(module, "m.mlir", None)) == [None] * 4


def test_many_arguments_keep_their_order():
    types = [f"!torch.vtensor<[{n % 7 + 1},?],f32>" for n in range(120)]
    listed = ", ".join(types)
    arguments = ", ".join(f"%a{n}: {kind}" for n, kind in enumerate(types))
    body = [f"%r{n} = torch.aten.neg %a{n} : {kind} -> {kind}" for n, kind in enumerate(types)]
    body.append(f"return {', '.join(f'%r{n}' for n in range(120))} : {listed}")
    text = "\n".join([f"func.func @f({arguments}) -> ({listed}) {{", *body, "}"])
    signature = find_signature(compiled(text), None, None)
    assert spelt(signature) == [f"{n % 7 + 1}x?xf32" for n in range(120)]
    assert signature.result_count == 120


def test_storage_for_results_and_scratch_memory():
    kind = "tensor<8x8xf32>"
    module = compiled(
        f"""func.func @f(%a: {kind}, %o: !hal.buffer {{iree.abi.output = 0 : index}},
                         %t: !hal.buffer {{iree.abi.transients}}) -> {kind} {{
          %z = arith.constant dense<0.0> : {kind}
          %b = linalg.matmul ins(%a, %a : {kind}, {kind}) outs(%z : {kind}) -> {kind}
          %c = linalg.matmul ins(%b, %b : {kind}, {kind}) outs(%z : {kind}) -> {kind}
          return %c : {kind} }}""",
        *CPU,
    )
    signature = find_signature(module, None, None)
    assert spelt(signature) == ["8x8xf32", "&8x8xf32", "&256xi8"]
    assert_runs(module, signature)


def test_scratch_memory_of_a_torch_model():
    module = compile_module(TORCH, "m.vmfb", *CPU, "--iree-torch-externalize-transients")
    signature = find_signature(module, TORCH, None)
    assert spelt(signature) == ["?x4xf32", "2xsi64", "f32", "&0xi8"]
    assert_runs(module, signature)


def test_choosing_a_function():
    functions = [("first", 1), ('"größe (a, b)"', 2), ("forward", 3)]
    module = compiled("\n".join(identity([f"tensor<{n}xf32>"], name) for name, n in functions))
    assert find_signature(module, None, None).function == "forward"
    signature = find_signature(module, None, "größe (a, b)")
    assert spelt(signature) == ["2xf32"]
    assert_runs(module, signature)
    with pytest.raises(NoSuchFunction, match=r"m.vmfb: .*'main'; it exports first, größe .*ward$"):
        find_signature(module, None, "main")
    module = compiled(identity(["i32"], "b") + identity(["f32"], "a"))
    assert find_signature(module, None, None).function == "b"


def test_nothing_to_call():
    with pytest.raises(FileError, match=r"m\.vmfb: exports no function"):
        find_signature(compiled("vm.module @m {}", "--compile-mode=vm"), None, None)
    with pytest.raises(FileError, match="too old to be called"):
        find_signature(MODULES / "20230209" / "vulkan.vmfb", None, None)


def test_mlir_text_is_read_around_comments_attributes_and_weights():
    text = f"""// func.func @"größe"(%old: tensor<9xf32>)
    util.global @w = dense<"0x{"00" * 12_000_000}">
    func.func public @"gr\\C3\\B6ße"(%a: tensor<2 x ? x f32> {{note = "a, b)"}}, // one, (two
      %b: !torch.vtensor<[3, ?],ui8> {{map = affine_map<(d0) -> (d0)>}} loc("x":1:2),
      %c: tensor<*xf32>, %d: !torch.vtensor<*,f32>, %e: tensor<4xf32, #encoding>)"""
    path = write("m.mlir", text)
    tracemalloc.start()
    found = mlir_arguments(path, "größe")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [ValueType((2, None), "f32"), ValueType((3, None), "ui8"), None, None, None]
    assert peak < path.stat().st_size / 4
    assert mlir_arguments(write("twice.mlir", identity(["i32"]) * 2), "f") is None
    assert mlir_arguments("missing.mlir", "f") is None


def onnx_module():
    inputs = {
        "pixels": (TensorProto.UINT8, ["batch", 3]),
        "mask": (TensorProto.BOOL, [2]),
        "ids": (TensorProto.INT64, [1, None]),
        "unused": (TensorProto.FLOAT16, []),
        "weight": (TensorProto.FLOAT, [1]),
    }
    used = [name for name in inputs if name != "unused"]
    graph = helper.make_graph(
        [helper.make_node("Cast", [name], [f"{name}_out"], to=TensorProto.FLOAT) for name in used],
        "torch-jit-export",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [
            helper.make_tensor_value_info(f"{name}_out", TensorProto.FLOAT, inputs[name][1])
            for name in used
        ],
        [helper.make_tensor("weight", TensorProto.FLOAT, [1], [1.0])],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")
    subprocess.run(["iree-import-onnx", "m.onnx", "-o", "m.mlir"], check=True)
    return compile_module("m.mlir", "m.vmfb", *CPU)


def test_an_onnx_model_adds_names_signs_and_unused_inputs():
    module = onnx_module()
    signature = find_signature(module, "m.onnx", None)
    assert signature.arguments == (
        ValueType((None, 3), "ui8", "pixels", ("batch", None)),
        ValueType((2,), "i1", "mask", (None,)),
        ValueType((1, None), "i64", "ids", (None, None)),
        ValueType((), "f16", "unused"),
    )
    assert_runs(module, signature)
    for useless in (write("empty.onnx", ""), write("text.onnx", "text"), DATA / "weights/mlp.onnx"):
        assert find_signature(module, useless, None) == find_signature(module, None, None)


def test_the_module_wins_over_the_model():
    model = write("other.mlir", TORCH.read_text().replace("[?,4],f32", "[7,5],f64"))
    signature = find_signature(TORCH.with_name("3.10.0.vmfb"), model, None)
    assert spelt(signature)[0] == "7x4xf32"


def test_onnx_inputs_are_those_that_the_onnx_package_reads():
    light = Path(onnx.__file__).parent / "backend/test/data/light"
    for path in [*light.glob("*.onnx"), *DATA.glob("weights/*.onnx")]:
        graph = onnx.load(path).graph
        weights = {each.name for each in graph.initializer}
        assert [(each.name, each.shape) for each in onnx_arguments(path)] == [
            (each.name, tuple(d.dim_value or None for d in each.type.tensor_type.shape.dim))
            for each in graph.input
            if each.name not in weights
        ]


def mutations(original, start, end):
    chance = random.Random(0)
    for _ in range(600):
        data = bytearray(original)
        for _ in range(chance.randint(1, 6)):
            data[chance.randrange(start, end)] = chance.choice([0, 0xFF, chance.randrange(256)])
        yield bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


@pytest.mark.parametrize("path", [TORCH.with_name("3.10.0.vmfb"), X86], ids=lambda path: path.stem)
def test_damaged_bytecode_is_refused_or_gives_a_signature(path):
    original = path.read_bytes()
    sound = open_container(original).bytecode
    name = find_signature(path, None, None).function
    base, code = original.index(sound.data), sound.functions()[0].start
    found = set()
    for start, size in ((base, len(sound.data)), (base + code, 400)):
        for data in mutations(original, start, start + size):
            with contextlib.suppress(FormatError):
                if (bytecode := open_container(data).bytecode) and name in bytecode.exports():
                    found.add(signature_in(bytecode, name))
    assert len(found) > 1


def test_damaged_onnx_is_refused_or_gives_inputs():
    original = (DATA / "weights" / "conv.onnx").read_bytes()
    found = set()
    start = original.rindex(onnx.load_from_string(original).graph.input[0].SerializeToString())
    for data in mutations(original, start - 4, start + 30):
        with contextlib.suppress(FormatError):
            found.add(tuple(graph_inputs(data)))
    assert len(found) > 1
