"""Modules laid out as IREE's schemas of 2021 and 2022 had them, and big-endian ones."""

import struct
import zipfile

import pytest

from collect_stats import CollectStatsError, read_module
from tests.support.builders import embedded_elf, flatbuffer, padded, write_flat_module
from tests.support.files import write

CODE = b"\0" * 8


@pytest.mark.parametrize(
    "content",
    [
        flatbuffer(b"BMOD", {0: b"module", 9: CODE}),
        flatbuffer(b"IREE", {0: b"module", 8: CODE, 9: {}}),
        flatbuffer(b"IREE", {0: b"module", 8: 2 << 16, 9: CODE}, prefixed=True),
        flatbuffer(b"IREE", {0: b"module", 9: 6 << 16, 10: CODE, 11: {}}, prefixed=True),
    ],
    ids=["2021-04", "2022-04", "2022-06", "2022-07"],
)
def test_old_module_is_called_too_old(content):
    with pytest.raises(CollectStatsError, match=r"m\.vmfb: is an IREE module from .* too old"):
        read_module(write("m.vmfb", padded(content, 64)))


def test_old_zip_is_called_too_old():
    with zipfile.ZipFile("m.vmfb", "w") as archive:
        archive.writestr("module.fb", flatbuffer(b"IREE", {0: b"m", 10: CODE}, prefixed=True))
    with pytest.raises(CollectStatsError, match="too old"):
        read_module("m.vmfb")


@pytest.mark.parametrize(("version", "warnings"), [(12, 1), (13, 0)])
def test_old_bytecode_in_a_known_layout_is_warned_of(version, warnings):
    content = flatbuffer(b"IREE", {0: b"module", 11: version << 16, 12: CODE}, prefixed=True)
    module = read_module(write("m.vmfb", padded(content, 64)))
    assert ["too old" in warning for warning in module.warnings] == [True] * warnings


def test_old_vulkan_executable_is_sized_whole():
    executable = flatbuffer(b"SPVE", {0: [b"main"], 1: b"\x03\x02\x23\x07" + bytes(20)})
    executable += bytes(80)  # The builder counts bytes where the format counts words.
    module = read_module(write_flat_module("m.vmfb", executable))
    assert (module.dispatch_bytes_by_target, module.kernels) == ({"vulkan": len(executable)}, None)
    assert "too old" in module.warnings[0]


def test_big_endian_elf_has_its_name():
    image = bytearray(embedded_elf([("main", 16)]))
    image[5], image[18:20] = 2, struct.pack(">H", 183)
    module = read_module(write_flat_module("m.vmfb", bytes(image)))
    assert (module.dispatch_bytes_by_target, module.kernels) == ({"aarch64_be": len(image)}, None)
    assert "big-endian" in module.warnings[0]
