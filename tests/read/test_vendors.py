"""Executables of a format that a module declares and we do not know."""

import zipfile
from pathlib import Path

from collect_stats import read_module
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import DATA, SOURCES
from tests.support.files import write

VENDOR = DATA / "static" / "vendor.vmfb"
FLAT = ("--iree-hal-target-backends=vulkan-spirv", "--iree-vm-emit-polyglot-zip=false")


def as_vendors(path, identifier):
    content = Path(path).read_bytes().replace(b"vulkan-spirv-fb", b"vendor-mynpu-fb")
    write("vendor.vmfb", content.replace(b"VKE1", identifier))
    return "vendor.vmfb"


def test_they_are_dispatch_under_the_formats_name_with_one_warning():
    members = zipfile.ZipFile(VENDOR).infolist()[1:]
    module = read_module(VENDOR)
    assert module.dispatch_bytes_by_target == {"vendor-mynpu-fb": sum(m.file_size for m in members)}
    assert (module.sizes.const_component_bytes, module.kernels) == (0, None)
    assert len(module.warnings) == 1


def test_older_modules_declare_the_format_without_a_message():
    write(
        "old.vmfb",
        VENDOR.read_bytes().replace(b"HAL device", b"-" * 10).replace(b"any v", b"-----"),
    )
    assert read_module("old.vmfb").sizes == read_module(VENDOR).sizes


def test_a_constant_that_is_named_like_one_stays_const():
    content = VENDOR.read_bytes()
    for new in (b"lookup_table_00_vendor_mynpu_fb.fb", b"main_dispatch_0_vendor_other_fb.fb"):
        write("m.vmfb", content.replace(b"main_dispatch_0_vendor_mynpu_fb.fb", new))
        assert read_module("m.vmfb").sizes.const_component_bytes == 8712


def test_a_flat_module_tells_them_from_its_weights():
    path = compile_module(SOURCES / "mlp.mlir", "m.vmfb", *FLAT)
    known, vendors = read_module(path), read_module(as_vendors(path, b"NPU1"))
    assert vendors.sizes == known.sizes
    assert known.sizes.const_component_bytes
    assert list(vendors.dispatch_bytes_by_target) == ["vendor-mynpu-fb"]


def test_code_that_cannot_be_told_from_weights_passes_no_budget():
    path = compile_module(SOURCES / "mlp.mlir", "m.vmfb", *FLAT)
    # Without its identifier in both places, the header is none.
    write(path, path.read_bytes().replace(b"VKE1\0\0\0\0", bytes(8)))
    [entry] = as_data("module-sizes", as_vendors(path, b"\0\0\0\2")).entries.values()
    assert entry["module"]["kernels_inside"] == "const"
    write("b.toml", "[[budget]]\ntotal_dispatch_component_bytes = 1")
    cli("check", "vendor.vmfb", "--budgets", "b.toml", code=1)
