"""Modules inside files that IREE's tools, xxd, a C compiler, a linker and ar wrote."""

import pickle
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy
import onnx
import pytest

from collect_stats import limits
from collect_stats.errors import FileError, FormatError
from collect_stats.read.artifacts import read_artifacts
from collect_stats.read.embedded.hosts import places, read_modules
from collect_stats.read.vmfb.module import open_module
from tests.support.builders import zipped
from tests.support.commands import COMPILER, as_data, cli
from tests.support.data import MODULES, X86
from tests.support.files import write

VMVX, FLAT = (MODULES / "3.14.0" / name for name in ("vmvx.vmfb", "x86_64_flat.vmfb"))
THREE = (X86, VMVX, FLAT)
EMBED = Path(sys.executable).with_name("iree-c-embed-data")
LINK = (Path(COMPILER).with_name("iree-lld"), "-flavor", "gnu")


def tool(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True).stdout


def embedded(*modules):
    names = ("--identifier=models", "--output_header=models.h", "--output_impl=models.c")
    tool(EMBED, *names, "--flatten", *modules)
    return "models.c"


def as_array(module, name):
    write(name, module.read_bytes())
    return tool("xxd", "-i", name)


def shared_library(*modules):
    tool("cc", "-shared", "-fPIC", "-g", embedded(*modules), "-o", "lib.so")
    return Path("lib.so").read_bytes()


def essence(artifact):
    facts = artifact.facts(detail=True)
    return artifact.sizes, facts.container, facts.kernels, facts.tree.children, facts.warnings


def assert_holds(path, expected):
    found = {each.name: essence(each) for each in read_artifacts(path, "")}
    assert found == {name: essence(open_module(module)) for name, module in expected.items()}


def numbered_files(prefix=""):
    return {f"{prefix}:file_{index}": module for index, module in enumerate(THREE)}


def test_source_object_archive_and_library_give_the_modules_own_entries():
    source = embedded(*THREE, write("notes.txt", "IREE is not a module"))
    assert_holds(source, numbered_files())
    tool("cc", "-c", "-g", "-fdata-sections", source, "-o", "an_object_with_a_long_name.o")
    assert_holds("an_object_with_a_long_name.o", numbered_files())
    tool("ar", "rcs", "lib.a", "an_object_with_a_long_name.o")
    assert_holds("lib.a", numbered_files(":an_object_with_a_long_name.o"))
    shared_library(*THREE)
    assert_holds("lib.so", numbered_files())


def test_every_releases_modules_are_cut_out_to_the_byte():
    modules = [path.read_bytes() for path in sorted(MODULES.rglob("*.vmfb"))]
    write("all.bin", b"IREE_ok\0".join(modules))
    write("all.s", '.section .rodata\n.incbin "all.bin"\n')
    tool("cc", "-c", "all.s")
    assert [place.module for place in places(Path("all.o").read_bytes())] == modules


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_firmware_counts_a_module_once_that_is_copied_from_flash_to_ram(bits):
    write("fw.c", b"const " + as_array(VMVX, "in_flash") + as_array(FLAT, "in_ram"))
    script = """MEMORY { FLASH : ORIGIN = 0x8000000, LENGTH = 1M
    RAM : ORIGIN = 0x20000000, LENGTH = 1M }
    SECTIONS { .rodata : { *(.rodata*) } > FLASH
    .data : { _sdata = .; *(.data*) } > RAM AT> FLASH }
    """
    tool("cc", bits, "-c", "-fno-pic", "fw.c")
    tool(*LINK, "-T", write("fw.ld", script), "fw.o", "-o", "fw.elf")
    assert_holds("fw.elf", {":in_flash": VMVX, ":in_ram": FLAT})
    tool(*LINK, "-s", "-T", "fw.ld", "fw.o", "-o", "stripped.elf")
    assert_holds("stripped.elf", {":.rodata": VMVX, ":.data": FLAT})


def test_array_as_people_save_it():
    text = b"/* old = {1, 2}; */\n" + as_array(X86, "m")
    text = text.replace(b",\n", b", // row }, of 12\n").replace(b"[]", b"[] __attribute__((used))")
    other = b'const int wide[] = {70000, 2}; const char *s = "x = {";\n'
    assert_holds(
        write("m.h", b"\xef\xbb\xbf" + (text + other).replace(b"\n", b"\r\n")), {":m": X86}
    )


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_apk_with_assets_and_a_library(method):
    members = {"classes.dex": b"dex\n", "lib/x86_64/lib.so": shared_library(*THREE)}
    write("app.apk", zipped(members | {"assets/net.dat": VMVX.read_bytes()}, method))
    expected = numbered_files(":lib/x86_64/lib.so") | {":assets/net.dat": VMVX}
    assert_holds("app.apk", expected)
    entries = as_data("module-sizes", "app.apk", "--compressed").entries
    assert {name: entry["module"]["compressed_bytes"] for name, entry in entries.items()} == {
        f"app.apk{name}": len(zlib.compress(module.read_bytes(), wbits=-15))
        for name, module in expected.items()
    }


def test_diff_pairs_modules_by_their_place_and_check_gates_them():
    write("old.so", shared_library(VMVX, FLAT))
    write("new.so", shared_library(VMVX, X86))
    assert len(as_data("diff", "old.so", "new.so").json["modules"]) == 2
    for limit, code in ((1_000_000, 0), (1000, 1)):
        write("b.toml", f"[[budget]]\nfile_bytes = {limit}\n")
        cli("check", "new.so", "--budgets", "b.toml", code=code)


def test_a_damaged_module_hides_no_other_and_its_kernels_are_no_module():
    library = shared_library(VMVX, X86)
    end = library.index(VMVX.read_bytes()) + VMVX.stat().st_size
    write("bad.so", library[: end - 22] + bytes(22) + library[end:])
    write("bad.zip", zipped({"a": X86.read_bytes()[:-30], "b": FLAT.read_bytes()}))
    write("bad.c", as_array(FLAT, "whole") + as_array(X86, "cut")[:-5000])
    result = as_data("module-sizes", "bad.so", "bad.zip", "bad.c", code=3)
    assert set(result.entries) == {"bad.so:file_1", "bad.zip:b", "bad.c:whole"}
    assert [p["message"].split(":")[0] for p in result.json["problems"]] == ["file_0", "a", "cut"]


def test_a_host_that_is_cut_short_is_never_taken_for_whole():
    library = shared_library(VMVX, FLAT)
    stored = zipped({"a": VMVX.read_bytes(), "b": X86.read_bytes()}, zipfile.ZIP_STORED)
    for data in (library, stored):
        for size in range(4, len(data), 997):
            with pytest.raises(FormatError, match="truncated"):
                list(read_modules(data[:size], "m", "m"))


def test_zip_bombs_are_refused(monkeypatch):
    data = X86.read_bytes()
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        data = zipped({"z": data}, zipfile.ZIP_DEFLATED)
    with pytest.raises(FormatError, match="levels of archives is past the limit"):
        list(read_modules(data, "m", "m"))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(FormatError, match="bytes to unpack is past the limit"):
        list(
            read_modules(
                zipped({"a.so": b"\x7fELF" + bytes(1 << 20)}, zipfile.ZIP_DEFLATED), "m", "m"
            )
        )


def test_a_file_without_a_module_is_called_what_it_is():
    write("main.c", 'const char *s = "X\\0\\0\\0IREE"; int main(void) { return 0; }\n')
    tool("cc", "-c", "main.c")
    tool("cc", "-no-pie", "main.o", "-o", "main")
    tool("cc", "-shared", "-fPIC", "main.c", "-o", "main.so")
    tool("ar", "rcs", "main.a", "main.o")
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [])), "m.onnx")
    numpy.save("a.npy", [1])
    numpy.savez("a.npz", [1])
    with tarfile.open("a.tar", "w") as archive:
        archive.add("main.c")
    expected = {
        "main.c": "is C source, but",
        "main.o": "is an object file with no IREE module",
        "main": "is a linked ELF program with no",
        "main.so": "shared library with no",
        "main.a": "is a static archive, and no",
        "m.onnx": "is an ONNX model",
        "a.npy": "is a NumPy array",
        "a.npz": "is a zip of NumPy arrays",
        "a.tar": "is a tar archive",
        write("m.tflite", b"\x1c\0\0\0TFL3" + bytes(30)): "is a TensorFlow Lite model",
        write("m.pt", zipped({"m/data.pkl": b"."})): "is a PyTorch checkpoint",
        write("old.pt", pickle.dumps({}, 2)): "is a Python pickle",
        write("a.zip", zipped({"a.txt": "Made by IREE", "b": "12345678IREE"})): "no member",
        write("notes", "See the IREE module below.\nmodule sizes, #include"): "it is text",
        write("wide.c", "#include <a.h>".encode("utf-16")): "is UTF-16",
        write("noise", bytes(range(1, 200))): "it is unknown data",
    }
    for path, words in expected.items():
        with pytest.raises(FileError, match=words):
            list(read_artifacts(path, "m"))
