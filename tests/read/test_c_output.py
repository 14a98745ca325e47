"""`--output-format=vm-c`, against the .vmfb of the same compile."""

import re
from pathlib import Path

import pytest

from collect_stats.errors import FileError
from collect_stats.read.artifacts import read_artifacts
from collect_stats.read.embedded.c_source import arrays_and_strings
from collect_stats.read.vmfb.module import open_module
from tests.support.commands import as_data, cli, compile_module
from tests.support.compilers import EXPORT, weighty_model
from tests.support.data import MODULES
from tests.support.files import write

TO_C = "--output-format=vm-c"
VMVX = ["--iree-hal-target-backends=vmvx"]
CPU = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic"]
STATIC = [
    "--iree-llvmcpu-link-embedded=false",
    "--iree-llvmcpu-link-static",
    "--iree-llvmcpu-static-library-output-path=kernels.o",
]


def as_c(flags, output="m.c"):
    return compile_module(weighty_model("m.mlir", 1), output, *flags, TO_C)


def essence(artifact):
    sizes = artifact.sizes
    known = sizes.const_component_bytes, sizes.total_dispatch_component_bytes
    return *known, artifact.facts(detail=True).kernels


def read(path):
    [artifact] = read_artifacts(path, "m")
    return artifact


@pytest.mark.parametrize("flags", [CPU, VMVX, ["--iree-hal-target-backends=vulkan-spirv"]])
def test_constants_and_kernels_are_those_of_the_vmfb(flags):
    artifact = read(as_c(flags))
    assert essence(artifact) == essence(open_module(compile_module("m.mlir", "m.vmfb", *flags)))
    assert artifact.sizes.const_component_bytes == 8192
    assert artifact.facts(detail=True).kernels


def test_saved_another_way_it_is_the_same_and_cut_short_it_is_refused():
    text = as_c(CPU).read_bytes()
    expected = essence(read("m.c"))
    wrapped = re.sub(rb"(\d, \d+,) ", rb"\1\n    ", text).replace(b"] = {", b"] =\n  {\n")
    wrapped = wrapped.replace(b"not found or ", b'not found "\n   "or ')
    marked = b"\xef\xbb\xbf// Generated.\n" + text
    for content in (wrapped, marked.replace(b"\n", b"\r\n"), marked.replace(b"\n", b"\r")):
        assert essence(read(write("m.vmfb", content))) == expected
    for size in range(1000, len(text) - 40, len(text) // 25):
        with pytest.raises(FileError, match="truncated"):
            read(write("cut.h", text[:size]))


def test_an_array_of_many_runs_reads_the_same_at_any_offset():
    content = bytes(range(251)) * 2000
    source = b"char a[] = {" + b", /* }, */ ".join(b"%d" % byte for byte in content) + b"};"
    [array] = arrays_and_strings(source)
    assert array.data[400_000:400_100] == content[400_000:400_100]
    assert array.data[:] == content


def test_what_is_unknown_is_null_in_every_command_and_passes_no_gate():
    as_c(CPU)
    entry = as_data("module-sizes", "m.c").entries["m.c"]
    sizes, module = entry["module_component_sizes"], entry["module"]
    assert sizes["file_bytes"] is sizes["vm_component_bytes"] is None
    assert module["overhead_bytes"] is module["shipped_bytes"] is None
    assert entry["lower_bounds"]["shipped_bytes"] >= 8192 + sizes["total_dispatch_component_bytes"]
    assert module["tree"]["lower_bound"]
    for metric, code in (("file_bytes", 1), ("shipped_bytes", 1), ("const_component_bytes", 0)):
        write("b.toml", f'[[budget]]\n{metric} = "1M"\n')
        cli("check", "m.c", "--budgets", "b.toml", code=code)
    for form in ("table", "markdown", "html"):
        assert re.search(
            r"(>=|&gt;=|&#61;</code>) 1\d\.\d KiB", cli("module-sizes", "m.c", "--format", form).out
        )


def test_a_library_or_parameters_are_never_taken_for_nothing():
    as_c([*CPU, *STATIC], "static.c")
    compile_module("m.mlir", "static.vmfb", *CPU, *STATIC)
    entries = as_data("module-sizes", "static.c", "static.vmfb").entries
    c, vmfb = (each["module"] for each in entries.values())
    assert c["library_bytes"] == vmfb["library_bytes"] > 0
    assert c["kernels"] == vmfb["kernels"]
    Path("kernels.o").unlink()
    as_c([*VMVX, EXPORT], "exported.c")
    entries = as_data("module-sizes", "static.c", "exported.c").entries
    assert entries["static.c"]["module"]["library_bytes"] is None
    assert entries["static.c"]["module"]["kernels"] is None
    assert entries["exported.c"]["module"]["parameter_bytes"] == 8192


@pytest.mark.parametrize("source", ["scopes", "computed"])
def test_parameter_keys_are_those_of_the_vmfb(source):
    model = MODULES.parent / "parameters" / "calls" / f"{source}.mlir"
    c = read(compile_module(model, "m.c", *VMVX, TO_C)).facts(detail=False)
    vmfb = read(compile_module(model, "m.vmfb", *VMVX)).facts(detail=False)
    assert (c.parameter_bytes, c.parameters) == (vmfb.parameter_bytes, vmfb.parameters)


def test_run():
    result = as_data("run", weighty_model("m.mlir", 1), f"--flag={TO_C}")
    [entry] = result.entries.values()
    assert entry["module"]["container"] == "c"
    assert entry["module_component_sizes"]["const_component_bytes"] == 8192
    assert re.search(r"compiled +>= 1\d\.\d KiB", result.err)
    table = cli("run", "m.mlir", f"--flag={TO_C}").out
    assert re.search(r"(?m)^>= 1\d\.\d KiB .* 8\.0 KiB .* total$", table)
