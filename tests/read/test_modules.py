"""Sizing modules, and refusing what is none."""

import io
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

import collect_stats
from collect_stats import CollectStatsError, CollectStatsWarning, read_module
from tests.support import builders
from tests.support.builders import zipped
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import MODULES, SOURCES, X86, each_module
from tests.support.files import write


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@each_module
def test_sizes_match_the_reference(expected):
    module = read_module(MODULES / expected["file"])
    for key in module.sizes.__struct_fields__:
        assert getattr(module.sizes, key) == expected[key]
    for key in ("container", "overhead_bytes", "dispatch_bytes_by_target"):
        assert getattr(module, key) == expected[key]
    assert bool(module.warnings) == ("named_buffers" in expected["file"] or "library" in expected)


def test_names_are_relative_to_the_folder_unless_they_collide():
    for name in ("a/m.vmfb", "a/sub/n.vmfb", "b/m.vmfb"):
        write(name, X86.read_bytes())
    assert list(as_data("module-sizes", "a").entries) == ["m.vmfb", "sub/n.vmfb"]
    assert list(as_data("module-sizes", "a", "b").entries) == ["a/m.vmfb", "sub/n.vmfb", "b/m.vmfb"]
    assert len(as_data("module-sizes", "a", "a/m.vmfb").entries) == 2


class CountingFile(io.FileIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


@pytest.mark.parametrize(
    "start", [b"", b"\x7fELF\x02\x01", b"PK\x03\x04", b"\0asm\x01\0\0\0", b"MZ"]
)
def test_constants_are_not_read(start, tmp_path):
    path = builders.write_flat_module(tmp_path / "huge.vmfb", 40 << 30)
    size = path.stat().st_size
    with open(path, "r+b") as file:
        file.seek(size - (40 << 30))
        file.write(start)
    with CountingFile(path) as file:
        sizes = collect_stats.get_module_component_info(file, size)
    assert sizes.const_component_bytes == 40 << 30
    assert file.bytes_read < 80_000


WGSL = builders.flatbuffer(b"WGS1", {0: [{1: b"main"}], 1: [{0: b"@compute fn main() {}"}]})


@pytest.mark.parametrize(
    ("executable", "target"),
    [
        (builders.windows_dll(), "x86_64"),
        (builders.windows_dll(machine=0xAA64), "aarch64"),
        (builders.macos_dylib(), "aarch64"),
        (builders.with_header(WGSL), "webgpu"),
        (builders.flatbuffer(b"WGSL", {0: [{0: b"fn d0() {}"}]}), "webgpu"),
    ],
    ids=["dll", "arm-dll", "dylib", "webgpu", "old-webgpu"],
)
def test_formats_known_only_from_source_are_sized_whole(executable, target):
    module = read_module(builders.write_flat_module("m.vmfb", executable))
    assert module.dispatch_bytes_by_target == {target: len(executable)}
    assert module.kernels is None
    assert "sized whole" in module.warnings[0]


@pytest.mark.parametrize(
    "data",
    [
        builders.windows_dll(export=b"other"),
        builders.macos_dylib(export=b"other"),
        b"the CUDA toolkit is not what this text is about" * 9,
        X86.read_bytes(),
        (MODULES / "3.14.0" / "vmvx.vmfb").read_bytes(),
    ],
    ids=["dll", "dylib", "text", "module", "module-with-vmvx"],
)
def test_lookalikes_are_constants(data):
    module = read_module(builders.write_flat_module("m.vmfb", data))
    assert (module.sizes.const_component_bytes, module.warnings) == (len(data), ())


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("exported", [builders.QUERY.decode(), "something_else"])
def test_system_library_with_many_symbols_is_told_by_its_export(exported):
    names = [*(f"helper_{index}" for index in range(400)), "main_dispatch_0_add", exported]
    write("lib.c", "".join(f"int {name}(void) {{ return 1; }}\n" for name in names))
    subprocess.run(["cc", "-shared", "-fPIC", "lib.c", "-o", "lib.so"], check=True)
    module = read_module(builders.write_flat_module("m.vmfb", Path("lib.so").read_bytes()))
    expected = [] if exported == "something_else" else ["main_dispatch_0_add"]
    assert [kernel.name for kernel in module.kernels] == expected
    assert bool(module.sizes.const_component_bytes) != bool(expected)


def test_unknown_executable_is_const_with_a_warning_that_strict_makes_fatal():
    write("m.vmfb", X86.read_bytes().replace(b"\x7fELF", b"\x7fNEW"))
    result = as_data("module-sizes", "m.vmfb")
    assert result.entries["m.vmfb"]["module_component_sizes"]["const_component_bytes"] == 15360
    assert "mlp_linked_embedded_elf_x86_64.so" in result.err
    assert as_data("module-sizes", "m.vmfb", "--strict", code=3).out == result.out


def test_future_gpu_format_in_a_flat_module_is_noticed_by_its_header():
    future = builders.with_header(builders.flatbuffer(b"NPU1", {0: b"code"}))
    assert (
        "no known format" in read_module(builders.write_flat_module("m.vmfb", future)).warnings[0]
    )


def test_zip_without_an_iree_flatbuffer_goes_by_names():
    members = {
        collect_stats.VM_COMPONENT_NAME: b"vm",
        collect_stats.CONST_COMPONENT_NAME: b"const",
        "f_dispatch_0_cuda_nvptx_fb.bin": b"1234567",
        "f_linked_embedded_elf_riscv_64.so": b"12345678901",
    }
    data = zipped(members)
    with pytest.warns(CollectStatsWarning, match="member names"):
        sizes = collect_stats.get_module_component_info(io.BytesIO(data), len(data))
    assert sizes == collect_stats.ModuleComponentSizes(len(data), 2, 5, 18)
    assert read_module(write("m.vmfb", data)).dispatch_bytes_by_target == {"cuda": 7, "riscv64": 11}

    data = zipped(members | {"notes.txt": b"?"})
    with pytest.raises(RuntimeError, match=r"notes\.txt is unknown"):
        collect_stats.get_module_component_info(io.BytesIO(data), len(data))


def test_stated_file_size_is_passed_on_with_a_warning_if_it_is_wrong():
    with pytest.warns(CollectStatsWarning, match="has 22,420 bytes, not the 7"):
        sizes = collect_stats.get_module_component_info(io.BytesIO(X86.read_bytes()), 7)
    assert sizes == collect_stats.ModuleComponentSizes(7, 6460, 10240, 5120)


def test_repacked_module_has_its_members_sizes_or_is_refused():
    module = read_module(write("stored.vmfb", zipped(members_of(X86))))
    assert module.kernels == read_module(X86).kernels
    assert module.sizes.const_component_bytes == 10240
    assert "repacked" in module.warnings[0]
    with pytest.raises(CollectStatsError, match="compressed zip"):
        read_module(write("deflated.vmfb", zipped(members_of(X86), zipfile.ZIP_DEFLATED)))


def test_each_bad_file_is_named_and_the_rest_reported():
    flat = (MODULES / "3.14.0" / "x86_64_flat.vmfb").read_bytes()
    bad = {
        "empty": b"",
        "truncated: the zip": X86.read_bytes()[:-30],
        "truncated: it has": flat[:-1],
        "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
        "zip without module.fb": zipped({"a.txt": b"a"}),
        "unknown data": bytes(range(100)),
    }
    for index, content in enumerate(bad.values()):
        write(f"in/{index}.vmfb", content)
    write("in/good.vmfb", flat)
    result = as_data("module-sizes", "in", "missing.vmfb", code=3)
    assert list(result.entries) == ["good.vmfb"]
    for problem, cause in zip(result.json["problems"], [*bad, "No such file"], strict=True):
        assert cause in problem["message"]
        assert f"{problem['path']}: {problem['message']}" in result.err


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (["--iree-vm-bytecode-module-output-format=flatbuffer-text"], "JSON text"),
        (["--iree-vm-bytecode-module-output-format=mlir-text"], "MLIR text"),
        (["--output-format=vm-asm"], "MLIR text"),
        (["--output-format=vm-c"], "C source text"),
        (["--compile-to=stream"], "MLIR text"),
        (["--compile-to=stream", "--emit-mlir-bytecode"], "MLIR bytecode"),
    ],
)
def test_other_compiler_outputs_are_named_for_what_they_are(flags, kind):
    path = compile_module(SOURCES / "add.mlir", "m.vmfb", "--iree-hal-target-backends=vmvx", *flags)
    with pytest.raises(CollectStatsError, match=f"m.vmfb: is {kind}"):
        read_module(path)


def test_cut_right_after_a_nested_zip_is_not_taken_for_that_zip():
    data = (MODULES / "3.14.0" / "vmvx.vmfb").read_bytes()
    with pytest.raises(CollectStatsError, match="truncated"):
        read_module(write("m.vmfb", data[: data.index(b"PK\x05\x06") + 22]))


def test_odd_things_in_a_folder_neither_hang_nor_hide_modules():
    write("in/folder.vmfb/inner.vmfb", X86.read_bytes())
    write("elsewhere/linked.vmfb", X86.read_bytes())
    os.mkfifo("in/pipe.vmfb")
    for link, target in {
        "loop": ".",
        "up": "..",
        "self.vmfb": "self.vmfb",
        "out": "../elsewhere",
    }.items():
        os.symlink(target, f"in/{link}")
    result = as_data("module-sizes", "in", code=3)
    assert list(result.entries) == ["folder.vmfb/inner.vmfb", "out/linked.vmfb"]
    assert [problem["path"] for problem in result.json["problems"]] == [
        "in/pipe.vmfb",
        "in/self.vmfb",
    ]


def test_empty_folder_is_an_error():
    os.mkdir("in")
    assert "holds no .vmfb files" in cli("module-sizes", "in", code=3).err
