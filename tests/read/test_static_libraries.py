"""Static libraries: reading an object, finding a module's, and kernels that are inline."""

import contextlib
import json
import shutil
import zlib
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from collect_stats import read_module
from collect_stats.errors import FormatError
from collect_stats.read.static_library import as_part, read_object
from tests.support.commands import as_data, build, cli, compile_module
from tests.support.data import DATA, SOURCES
from tests.support.files import write

STATIC = DATA / "static"
EXPECTED = json.loads((STATIC / "expected.json").read_text())
M4, M4_BYTES = STATIC / "cortex_m4.vmfb", EXPECTED[0]["library_bytes"]
OBJECT = (STATIC / "cortex_m4.o").read_bytes()
# As another flag would leave it: the same kernels, with other code.
VARIED = OBJECT[:0x40] + b"\xff\xff" + OBJECT[0x42:]
DISPATCH_BUDGET = "[[budget]]\ntotal_dispatch_component_bytes = {}"


def allocated(path):
    with open(path, "rb") as file:
        return [s.data() for s in ELFFile(file).iter_sections() if s["sh_flags"] & 2]


def allocated_bytes(path):
    return sum(map(len, allocated(path)))


def compile_static(output, library, *flags, source=STATIC / "net.mlir"):
    return compile_module(
        source,
        output,
        "--iree-hal-target-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=generic",
        "--iree-llvmcpu-link-embedded=false",
        "--iree-llvmcpu-link-static",
        f"--iree-llvmcpu-static-library-output-path={library}",
        *flags,
    )


def facts(*arguments, **options):
    [entry] = as_data("module-sizes", *arguments, **options).entries.values()
    return entry["module"]


def lay_out(files):
    write("b/out/m.vmfb", M4.read_bytes())
    for path, content in files.items():
        write(f"b/{path}", content)


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["file"])
def test_a_library_has_its_kernels_and_allocated_sections(expected):
    path = STATIC / expected["file"]
    module = facts(path, "--strict", "--compressed")
    size = allocated_bytes(STATIC / expected["library"])
    assert module["library_bytes"] == module["library"]["tree"]["bytes"] == size
    assert size == expected["library_bytes"]
    assert module["shipped_bytes"] == path.stat().st_size + size
    assert {each["name"]: each["bytes"] for each in module["kernels"]} == expected["kernels"]
    assert {each.name: each.bytes for each in read_module(path).kernels} == expected["kernels"]
    contents = (path.read_bytes(), b"".join(allocated(STATIC / expected["library"])))
    zlib_frame_bytes = 6
    deflated = sum(len(zlib.compress(each)) - zlib_frame_bytes for each in contents)
    assert module["compressed_bytes"] == deflated


def test_a_budget_on_dispatch_counts_the_library():
    for limit, code in ((M4_BYTES, 0), (M4_BYTES - 1, 1)):
        write("b.toml", DISPATCH_BUDGET.format(limit))
        [result] = as_data("check", M4, "--budgets", "b.toml", code=code).json["results"]
        assert (result["used"], result["status"]) == (M4_BYTES, "exceeded" if code else "ok")


@pytest.mark.parametrize("path", ["out/cortex_m4.o", "cortex_m4.o", "out/x.o", "far/away/x.obj"])
def test_the_object_is_found_wherever_it_lies(path):
    lay_out({path: OBJECT, "out/x86.o": (STATIC / "x86_64.o").read_bytes(), "junk.o": b""})
    module = facts("b", "--strict")
    assert (module["library"]["path"], module["library_bytes"]) == (f"b/{path}", M4_BYTES)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "cortex_m4.o was not found"),
        ({"one/x.o": OBJECT, "two/x.o": VARIED}, "differ"),
        ({"out/cortex_m4.o": OBJECT, "out/m.o": VARIED}, "differ"),
        ({"out/cortex_m4.o": (STATIC / "x86_64.o").read_bytes()}, "is for x86_64"),
        ({"out/cortex_m4.o": OBJECT.replace(b"16x72x16", b"16x99x16")}, "has other kernels"),
        ({"out/cortex_m4.o": OBJECT.replace(b"net_linked", b"not_linked")}, "holds not_linked"),
    ],
)
def test_without_a_sure_object_nothing_is_known(files, cause):
    lay_out(files)
    module = facts("b")
    assert [module[key] for key in ("library_bytes", "shipped_bytes", "kernels")] == [None] * 3
    assert cause in module["warnings"][0]
    write("b.toml", DISPATCH_BUDGET.format(10**6))
    cli("check", "b", "--budgets", "b.toml", code=1)


def test_a_missing_library_shows_without_detail_and_in_python():
    lay_out({".ninja_log": "# ninja log v5\n0\t9\t0\tout/m.vmfb\t1\n"})
    assert "was not found" in cli("collect", "b", "--no-detail").err
    module = read_module("b/out/m.vmfb")
    assert module.kernels is None
    assert "was not found" in module.warnings[0]


def test_another_modules_object_is_not_borrowed():
    other = M4.read_bytes().replace(b"input0", b"input9")
    lay_out({"other/m.vmfb": other, "other/cortex_m4.o": OBJECT})
    entries = as_data("module-sizes", "b").entries
    assert [each["module"]["library_bytes"] for each in entries.values()] == [M4_BYTES, None]


def test_an_object_that_ninja_would_build_again_is_not_used():
    rules = "rule cp\n  command = cp $in $out\nbuild lib/k.o: cp k.in\n"
    lay_out({"build.ninja": rules, "k.in": OBJECT, "lib/k.o": OBJECT})
    write("b/.ninja_log", "# ninja log v5\n0\t9\t1\tlib/k.o\t1\n")
    assert "is out of date" in facts("b/out/m.vmfb")["warnings"][0]


@pytest.mark.parametrize("size", [0, 3000])
def test_a_damaged_object_is_a_problem_of_its_own(size):
    lay_out({"out/cortex_m4.o": OBJECT[:size]})
    result = as_data("module-sizes", "b", code=3)
    assert [each["path"] for each in result.json["problems"]] == ["b/out/cortex_m4.o"]
    assert result.entries["out/m.vmfb"]["module"]["library_bytes"] is None


def test_an_object_with_any_byte_changed_is_refused_or_adds_up():
    read = 0
    for at in range(0, len(OBJECT), 23):
        with contextlib.suppress(FormatError):
            if content := read_object(OBJECT[:at] + b"\xfe" + OBJECT[at + 1 :]):
                assert (
                    sum(c.bytes for c in as_part("o", [content]).children)
                    == content.allocated_bytes
                )
                read += 1
    assert read


def test_an_object_alone_ships_what_it_allocates():
    [entry] = as_data("module-sizes", STATIC / "cortex_m4.o").entries.values()
    module = entry["module"]
    assert sum(each["bytes"] for each in module["tree"]["children"]) == len(OBJECT)
    assert module["shipped_bytes"] == M4_BYTES
    assert entry["module_component_sizes"]["total_dispatch_component_bytes"] == M4_BYTES


def test_advice_counts_the_library_as_moved_and_not_its_debug_sections():
    advice = {each["kind"]: each for each in as_data("module-sizes", M4, "--advice").json["advice"]}
    assert advice["static_library"]["moved_bytes"] == M4_BYTES
    assert "debug_symbols" not in advice


@pytest.mark.parametrize(
    "flags",
    [
        ["--iree-execution-model=inline-dynamic"],
        ["--iree-vm-emit-polyglot-zip=false", "--iree-llvmcpu-debug-symbols=false"],
        ["--output-format=vm-c"],
    ],
)
def test_a_moved_and_renamed_object_is_found_for_any_kind_of_module(flags):
    Path("gone").mkdir()
    compile_static("module", Path("gone/größe.o").absolute(), *flags)
    shutil.move("gone/größe.o", "renamed.o")
    module = facts("module")
    assert module["library_bytes"] == allocated_bytes("renamed.o")
    assert len(module["kernels"]) == 2


def test_one_of_several_libraries_is_not_taken_for_all():
    module = facts(compile_static("m.vmfb", "k.o", "--iree-hal-link-executables=false"))
    assert module["library_bytes"] is None
    assert "of its 2 static libraries" in module["warnings"][0]


def test_run_and_generate_keep_the_object_beside_the_module():
    write("s.toml", f"targets = ['cortex-m4']\nmodels = ['{SOURCES / 'add.mlir'}']")
    cli("generate", "s.toml", "--out", "project")
    build("project")
    next(Path("build").rglob("kernels.o")).unlink()
    build("project")
    runs = [as_data("run", "s.toml", *more) for more in ([], ["--out-dir", "out"], ["--no-cache"])]
    results = [cli("collect", "build", "--strict"), *runs]
    *kept, gone = (entry["module"] for result in results for entry in result.entries.values())
    for module in kept:
        assert Path(module["library"]["path"]).parent == Path(module["path"]).parent
        assert module["library_bytes"] == allocated_bytes(module["library"]["path"])
    assert (gone["library"]["path"], gone["library_bytes"]) == (None, kept[0]["library_bytes"])


def test_inline_kernels_are_said_to_be_in_the_vm_part():
    flags = ("--iree-hal-target-backends=vmvx-inline", "--iree-execution-model=inline-static")
    path = compile_module(SOURCES / "add.mlir", "m.vmfb", *flags)
    module = facts(path)
    assert (module["kernels_inside"], module["kernels"], module["library_bytes"]) == ("vm", None, 0)
    assert "inside the VM part" in cli("module-sizes", path).out
    write("b.toml", DISPATCH_BUDGET.format(1))
    cli("check", path, "--budgets", "b.toml", code=1)
