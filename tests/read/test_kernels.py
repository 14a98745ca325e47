"""Kernels, the tree, and the views of `module-sizes`."""

import copy
import csv
import dataclasses
import io
import pickle
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from benchmark_defs.suite import PRESETS
from collect_stats import read_module
from collect_stats.read.vmfb import module as module_reader
from tests.support import builders
from tests.support.checks import assert_adds_up
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import ATTENTION, MODULES, SOURCES, X86, each_module
from tests.support.files import write


def descend(part, *names):
    for name in names:
        part = part.child(name) if name else part.children[0]
    return part


@each_module
def test_kernels_match_the_reference_and_the_tree_adds_up(expected):
    module = read_module(MODULES / expected["file"])
    if "library" in expected:  # Its object is not kept with it.
        assert module.kernels is None
        assert_adds_up(module.tree)
        return
    if expected["kernels"] is None:
        assert module.kernels
        assert not any(kernel.exact for kernel in module.kernels)
    else:
        found = sorted((k.name, k.target, k.bytes, k.exact) for k in module.kernels)
        assert found == sorted((*kernel.values(), True) for kernel in expected["kernels"])
    placeholders = [f"[export {ordinal}]" for ordinal in range(len(module.kernels))]
    assert {kernel.name for kernel in module.kernels} == {
        *(expected["kernel_names"] or placeholders)
    }

    assert_adds_up(module.tree)
    keys = ("vm_component", "const_component", "total_dispatch_component", "overhead")
    assert [part.bytes for part in module.tree.children] == [
        expected[f"{key}_bytes"] for key in keys
    ]


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "arm32", "riscv64", "riscv32"])
def test_fresh_elf_agrees_with_dwarf_and_stripping_keeps_the_kernels(target):
    flags = PRESETS[target][0].flags()
    dump = "--iree-hal-dump-executable-binaries-to=dump"
    module = read_module(compile_module(ATTENTION, "m.vmfb", *flags, dump))
    [binary] = Path("dump").glob("*.so")
    with open(binary, "rb") as file:
        elf = ELFFile(file)
        sections = {section.name: section["sh_size"] for section in elf.iter_sections()}
        ranges = {
            die.attributes["DW_AT_name"].value.decode(): die.attributes["DW_AT_high_pc"].value
            for unit in elf.get_dwarf_info().iter_CUs()
            for die in unit.iter_DIEs()
            if die.tag == "DW_TAG_subprogram" and "DW_AT_high_pc" in die.attributes
        }
    assert len(module.kernels) > 3
    assert {kernel.name: kernel.bytes for kernel in module.kernels} == ranges
    executable = descend(module.tree, "dispatch", target, None)
    assert executable.bytes == binary.stat().st_size
    debug = sum(size for name, size in sections.items() if name.startswith(".debug"))
    assert executable.child("debug information").bytes == debug
    code = executable.child("kernels").bytes + executable.child("shared code").bytes
    assert code == sections[".text"]

    stripped = compile_module(ATTENTION, "s.vmfb", *flags, "--iree-llvmcpu-debug-symbols=false")
    pairs = zip(module.kernels, read_module(stripped).kernels, strict=True)
    for ordinal, (kernel, bound) in enumerate(pairs):
        assert bound.name in (kernel.name, f"[export {ordinal}]")  # Older compilers drop names.
        assert not bound.exact

    # The compiler makes other code without debug symbols. So the bounds are held against the true
    # sizes in the first module, with the tables that tell those sizes made unrecognisable.
    data = Path("m.vmfb").read_bytes()
    for table in (b".eh_frame\0", b".debug_frame\0"):
        data = data.replace(table, table.upper())
    bounds = read_module(write("frameless.vmfb", data)).kernels
    assert [bound.name for bound in bounds] == [kernel.name for kernel in module.kernels]
    for bound in bounds:
        assert not bound.exact
        assert bound.bytes >= ranges[bound.name]
    assert sum(bound.bytes for bound in bounds) <= sections[".text"]


def test_upper_bound_is_the_true_size_and_the_padding_after_it():
    code = builders.embedded_elf([("a", 1), ("b", 112), ("c", 113), ("d", 70_001)])
    frameless = code.replace(b".eh_frame", b".EH_FRAME")
    kernels = read_module(builders.write_flat_module("m.vmfb", frameless)).kernels
    assert [kernel.bytes for kernel in kernels] == [16, 112, 128, 70_016]
    assert not any(kernel.exact for kernel in kernels)


def test_vm_functions_are_named_only_where_the_source_map_can_be_trusted():
    def functions(path):
        return [part.name for part in descend(read_module(path).tree, "vm", "bytecode").children]

    assert functions(MODULES / "3.5.0" / "parameters.vmfb")[:3] == [
        "__main_memoize_apply",
        "main",
        "__init",
    ]
    assert functions(X86) == ["[function 0]", "main", "__init", "[other]"]


def test_folded_kernels_are_both_listed_but_counted_once():
    code = builders.embedded_elf([("a_dispatch_0", 100), ("b_dispatch_0", None)])
    module = read_module(builders.write_flat_module("m.vmfb", code))
    assert [(k.bytes, k.shares_code_with) for k in module.kernels] == [
        (100, None),
        (100, "a_dispatch_0"),
    ]
    assert descend(module.tree, "dispatch", "x86_64", None, "kernels").bytes == 100
    assert_adds_up(module.tree)


def test_executable_that_will_not_open_is_sized_whole_beside_one_that_does():
    future, known = (builders.embedded_elf([("k", 64)], version) for version in (7, 6))
    module = read_module(builders.write_flat_module("m.vmfb", future, known))
    assert module.dispatch_bytes_by_target == {"x86_64": len(future) + len(known)}
    assert [kernel.name for kernel in module.kernels] == ["k"]
    assert "[segment 0] is sized whole" in module.warnings[0]
    assert_adds_up(module.tree)


def test_damaged_section_table_does_not_turn_code_into_constants():
    with zipfile.ZipFile(X86) as archive:
        code = archive.read("mlp_linked_embedded_elf_x86_64.so")
    damaged = code[:40] + b"\xff" * 8 + code[48:]
    module = read_module(write("m.vmfb", X86.read_bytes().replace(code, damaged)))
    assert (module.sizes, module.kernels) == (read_module(X86).sizes, None)


@pytest.mark.parametrize(
    ("by", "total"),
    [("component", 50997), ("section", 50997), ("target", 27868), ("kernel", 27868)],
)
def test_every_grouping_adds_up_with_and_without_top(by, total):
    path = MODULES / "3.14.0" / "multi_target.vmfb"
    whole = as_data("module-sizes", path, "--by", by).json["breakdown"]["rows"]
    text = cli("module-sizes", path, "--by", by, "--top", 2, "--format", "csv").out
    top = list(csv.DictReader(io.StringIO(text)))
    assert sum(row["bytes"] for row in whole) == sum(int(row["bytes"]) for row in top) == total
    assert [row["name"] for row in top[:2]] == [row["name"] for row in whole[:2]]
    assert top[2]["name"].endswith(" more]")
    for name in ("table", "markdown", "html"):
        assert (
            top[2]["name"]
            in cli("module-sizes", path, "--by", by, "--top", 2, "--format", name).out
        )


def test_pruned_tree_still_adds_up():
    rows = as_data("module-sizes", X86, "--tree", "--top", 1).json["breakdown"]["rows"]
    assert sum(row["bytes"] for row in rows if row["leaf"]) == 22420


class TestLazyViews:
    @pytest.fixture
    def dissections(self, monkeypatch):
        calls, real = [], module_reader.dissect

        def slowly(*arguments):
            calls.append(arguments)
            time.sleep(0.05)
            return real(*arguments)

        monkeypatch.setattr(module_reader, "dissect", slowly)
        return calls

    def test_computed_on_first_use_and_kept(self, dissections):
        path = write("m.vmfb", (SOURCES.parent / "3.14.0" / "cuda.vmfb").read_bytes())
        module = read_module(path)
        assert (module.sizes.file_bytes, dissections) == (81490, [])
        path.unlink()
        assert module.kernels is module.kernels
        assert module.tree is module.tree
        assert len(dissections) == 1

    def test_not_shared_between_instances(self, dissections):
        first = read_module(X86)
        for other in (read_module(X86), copy.copy(first), dataclasses.replace(first)):
            assert other.tree == first.tree
            assert other.tree is not first.tree
        assert len(dissections) == 4

    def test_record_is_frozen_and_not_visibly_changed(self):
        module = read_module(X86)

        def appearance():
            return repr(module), hash(module), dataclasses.asdict(module), dir(module)

        before = appearance()
        assert module.kernels
        assert (appearance(), module) == (before, read_module(X86))
        with pytest.raises(dataclasses.FrozenInstanceError):
            module.name = "other"

    def test_threads_get_one_answer(self, dissections):
        module, barrier = read_module(X86), threading.Barrier(8)
        with ThreadPoolExecutor(8) as pool:
            trees = list(pool.map(lambda _: (barrier.wait(), module.tree)[1], range(8)))
        assert len({id(tree) for tree in trees}) == len(dissections) == 1

    def test_kept_value_is_not_pickled(self, dissections):
        module = read_module(X86)
        before = pickle.dumps(module)
        assert module.kernels
        assert pickle.dumps(module) == before
        assert pickle.loads(before).kernels == module.kernels
        assert len(dissections) == 2
