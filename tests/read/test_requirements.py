"""What a module requires of a runtime."""

import re
import subprocess

import pytest

from collect_stats import read_module
from collect_stats.read.binary.flatbuffer import FlatTable
from tests.support.commands import as_data
from tests.support.data import DATA, MODULES, X86
from tests.support.files import write


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("modules/20230209/vulkan.vmfb", {"bytecode": "13.0", "hal": 0}),
        ("signatures/3.5.0.vmfb", {"bytecode": "15.0", "hal": 6}),
        ("signatures/3.10.0.vmfb", {"bytecode": "16.0", "hal": 6}),
        ("modules/3.14.0/no_dispatch.vmfb", {"bytecode": "17.0"}),
    ],
)
def test_each_release_has_its_own(path, expected):
    assert read_module(DATA / path).facts(detail=True).requires == expected


@pytest.mark.parametrize("path", [X86, DATA / "parameters" / "x86_64.vmfb"])
def test_dependencies_are_those_that_iree_lists_even_without_detail(path):
    dump = subprocess.check_output(["iree-dump-module", path], text=True)
    listed = {name: int(n) for name, n in re.findall(r"(\w+), version >= (\d+), required", dump)}
    (entry,) = as_data("module-sizes", path, "--no-detail").entries.values()
    assert entry["module"]["requires"] == {"bytecode": "17.0", **listed}


def test_a_damaged_table_loses_nothing_else():
    path = MODULES / "3.14.0" / "x86_64_flat.vmfb"
    data = bytearray(path.read_bytes())
    table = FlatTable.root(bytes(data), 4).target(5)
    data[table : table + 4] = b"\xff" * 4
    sound, damaged = read_module(path), read_module(write("m.vmfb", bytes(data)))
    assert damaged.facts(detail=False).requires is None
    assert "requires of a runtime is not known" in damaged.warnings[0]
    assert (damaged.sizes, damaged.kernels) == (sound.sizes, sound.kernels)
