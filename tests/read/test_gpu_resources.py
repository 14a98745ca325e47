"""Registers, spills and shared memory of GPU kernels."""

import io
import json
import re
import struct
from pathlib import Path

import msgspec
import pytest
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from collect_stats import limits
from collect_stats.analyse.diff.explain import resource_changes
from collect_stats.analyse.diff.kernel_matching import match_kernels
from collect_stats.errors import FormatError
from collect_stats.model.parts import Kernel, Resources
from collect_stats.read.executables import cuda, metal, rocm, vulkan
from collect_stats.read.vmfb.segments import read_segments
from tests.support.builders import flatbuffer
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import MODULES, shared
from tests.support.files import write

ROCM = MODULES / "3.14.0" / "rocm.vmfb"
SOFTMAX = """func.func @main(%a: tensor<128x4096xf32>) -> tensor<128x4096xf32> {
  %e = tensor.empty() : tensor<128x4096xf32>
  %r = linalg.softmax dimension(1) ins(%a : tensor<128x4096xf32>)
    outs(%e : tensor<128x4096xf32>) -> tensor<128x4096xf32>
  return %r : tensor<128x4096xf32>
}"""


def resources_of(path):
    [entry] = as_data("module-sizes", path).entries.values()
    return {kernel["name"]: kernel.get("resources") for kernel in entry["module"]["kernels"]}


def only_executable(path):
    [executable] = read_segments(path.read_bytes()).executables
    return executable.data


def test_corpus_has_the_answers():
    for expected in json.loads(shared("kernels/expected.json").read_text()):
        found = resources_of(shared(f"kernels/{expected['file']}"))
        assert found == (expected["resources"] or dict.fromkeys(found))


@pytest.mark.parametrize(
    ("file", "shared_bytes"),
    [
        ("20240410/rocm.vmfb", [10880, 256]),  # Asked for at launch.
        ("20241104/rocm.vmfb", [10880, 256]),
        ("3.5.0/rocm_amdgpu.vmfb", [None, None]),  # This container drops that amount.
        ("3.14.0/rocm.vmfb", None),  # Fixed in the code.
        ("3.14.0/rocm_raw_hsaco.vmfb", None),
    ],
)
def test_every_rocm_container_agrees_with_its_notes(file, shared_bytes):
    data, noted = (MODULES / file).read_bytes(), []
    for start in re.finditer(b"\x7fELF", data):
        notes = ELFFile(io.BytesIO(data[start.start() :])).get_section_by_name(".note")
        for note in notes.iter_notes():
            noted += msgspec.msgpack.decode(note["n_descdata"])["amdhsa.kernels"]
    noted.sort(key=lambda kernel: kernel[".name"])
    amounts = shared_bytes or [kernel[".group_segment_fixed_size"] for kernel in noted]
    assert len(noted) == 2
    assert resources_of(MODULES / file) == {
        each[".name"]: {"vector_registers": each[".vgpr_count"], "spills": 0, "shared_bytes": size}
        for each, size in zip(noted, amounts, strict=True)
    }


@pytest.mark.parametrize("file", ["20230524/vulkan_cuda.vmfb", "20241104/cuda.vmfb"])
def test_cuda_stores_only_shared_memory(file):
    found = sorted(filter(None, resources_of(MODULES / file).values()), key=str)
    unknown = {"vector_registers": None, "spills": None}
    assert found == [unknown | {"shared_bytes": size} for size in (3136, 5760)]


def test_ptx_that_declares_shared_memory_itself_has_no_known_amount():
    ptx = b".visible .entry k(){\n.shared .align 4 .b8 tile[512];\n}"
    data = flatbuffer(b"CDA1", {0: [{1: b"k", 3: 64}], 1: [{0: ptx}]})
    assert cuda.take_apart(data).resources == {}


@pytest.mark.parametrize(
    "flags",
    [
        ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=ampere"],
        ["--iree-hal-target-device=metal", "--iree-metal-compile-to-metallib=false"],
    ],
    ids=["vulkan", "metal"],
)
def test_shaders_agree_with_the_compilers_own_variables(flags):
    dump = "--iree-hal-dump-executable-intermediates-to=dump"
    module = compile_module(write("softmax.mlir", SOFTMAX), "m.vmfb", *flags, dump)
    text = "".join(path.read_text() for path in Path("dump").glob("*.mlir"))
    lengths = re.findall(r"GlobalVariable .*array<(\d+) x f32>\)>, Workgroup>", text)
    assert lengths
    size = 4 * sum(map(int, lengths))
    [found] = resources_of(module).values()
    assert found == {"vector_registers": None, "spills": None, "shared_bytes": size}
    assert "A dash marks what the executable does not store" in cli("module-sizes", module).out


def spirv(*instructions):
    words = [word for op, *rest in instructions for word in (op | len(rest) + 1 << 16, *rest)]
    data = bytes(20) + struct.pack(f"<{len(words)}I", *words)
    return vulkan.shared_bytes(data, 0, len(data))


def test_spirv_types():
    types = [(22, 1, 16), (23, 2, 1, 4), (28, 4, 2, 3), (30, 5, 4, 1), (32, 6, 4, 5), (59, 6, 7, 4)]
    assert spirv((43, 9, 3, 100), *types) == 100 * 4 * 2 + 2
    assert spirv((50, 9, 3, 100), *types) is None  # The length is a specialisation constant.
    with pytest.raises(FormatError, match="past the limit"):
        spirv((43, 9, 3, 2**32 - 1), *types)


@pytest.mark.parametrize(
    ("declaration", "size"),
    [
        ("float3 a[2][5]", 160),
        ("spvUnsafeArray<spvUnsafeArray<half4, 3>, 10> a", 240),
        ("_2 a", 132),
        ("simdgroup_float8x8 a[2]", None),
    ],
)
def test_metal_types(declaration, size):
    source = "\nstruct _2\n{\n    spvUnsafeArray<float, 32> _m0;\n    uint _m1;\n};\n"
    data = f"{source}kernel void k()\n{{\n    threadgroup {declaration};\n}}".encode()
    assert metal.shared_bytes(data, 0, len(data)) == size


def test_damaged_notes_lose_nothing_but_the_resources():
    module = write("m.vmfb", ROCM.read_bytes().replace(b"\xab.vgpr_count", b"\xc1.vgpr_count"))
    result = as_data("module-sizes", module)
    assert "GPU resources" in result.err
    assert "its notes are damaged" in result.err
    assert resources_of(module) == dict.fromkeys(resources_of(ROCM))


def test_any_byte_of_the_notes_may_be_wrong():
    data = only_executable(ROCM)
    start, names = data.index(b"AMDGPU\0") - 12, list(resources_of(ROCM))
    refusals = 0
    for position in range(start, start + 1444):
        for value in (b"\x00", b"\xdd", b"\xff"):
            layout = rocm.take_apart(data[:position] + value + data[position + 1 :])
            assert [kernel.name for kernel in layout.kernels] == names
            if layout.why_no_resources:
                assert not layout.resources
                refusals += 1
    assert refusals


def test_notes_past_the_limit_are_not_read(monkeypatch):
    monkeypatch.setattr(limits, "HSACO_NOTE_BYTES", 100)
    layout = rocm.take_apart(only_executable(ROCM))
    assert "past the limit of 100" in layout.why_no_resources
    assert (len(layout.kernels), layout.resources) == (2, {})


def test_table_has_them():
    shown = cli("module-sizes", ROCM, env={"COLUMNS": "80"}).out
    assert re.search(r"\n +49 +0 +12.6 KiB  main_dispatch_0_matmul_4x32x64_f32\n", shown)
    assert "GPU resources" not in cli("module-sizes", MODULES / "3.14.0" / "x86_64.vmfb").out


def hungry_model(powers):
    """It needs the powers of x in the opposite order, so that all are live at once."""
    kind = "tensor<65536xf32>"
    steps = [f"%p{n + 1} = arith.mulf %p{n}, %p0 : f32" for n in range(powers)]
    steps.append(f"%s{powers} = arith.addf %p{powers}, %p0 : f32")
    steps += [f"%s{n} = arith.mulf %s{n + 1}, %p{n} : f32" for n in reversed(range(powers))]
    body = "\n".join([*steps, "linalg.yield %s0 : f32"])
    return f"""func.func @main(%a: {kind}) -> {kind} {{
      %r = linalg.map ins(%a : {kind}) outs(%a : {kind}) (%p0: f32, %out: f32) {{ {body} }}
      return %r : {kind} }}"""


def test_diff_points_out_a_kernel_that_has_begun_to_spill():
    source = write("hungry.mlir", hungry_model(24))
    flags = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"]
    compile_module(source, "base.vmfb", *flags)
    compile_module(source, "new.vmfb", *flags, "--iree-rocm-waves-per-eu=8")
    [module] = as_data("diff", "base.vmfb", "new.vmfb").json["modules"]
    [change] = module["resource_changes"]
    assert change["began_to_spill"]
    assert change["base"]["spills"] == 0 < change["new"]["spills"]
    assert module["kernels"][change["kernel"]]["match"] == "exact"
    for form in ("table", "markdown", "html"):
        shown = cli("diff", "base.vmfb", "new.vmfb", "--format", form, env={"COLUMNS": "200"}).out
        assert "1 kernel began to spill" in shown
        assert "has begun to spill" in shown
    for sides in (("new.vmfb", "base.vmfb"), ("new.vmfb", "new.vmfb")):
        assert "to spill" not in cli("diff", *sides).out


def test_resources_do_not_disturb_pairing_and_unknown_is_not_zero():
    names = ("[export 0]", "f_dispatch_0_matmul_8_f32", "f_dispatch_0_matmul_8_f32")
    unknown = [Kernel(name, "rocm", 100, True) for name in names]
    calm = [replace(kernel, resources=Resources(64, 0, 0)) for kernel in unknown]
    spilling = [replace(kernel, resources=Resources(256, 9, 0)) for kernel in unknown]
    assert [match for _, _, match in match_kernels(calm, spilling)] == ["exact"] * 3
    for base, began in ((calm, 3), (unknown, 0), (spilling, 0), ([], 3)):
        changes = resource_changes(match_kernels(base, spilling))
        assert sum(change.began_to_spill for change in changes) == began
