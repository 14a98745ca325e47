"""Modules that hold their kernels once for each of several processors."""

import csv
import io
from pathlib import Path

import msgspec
import pytest

from collect_stats import read_module
from collect_stats.analyse.diff.kernel_matching import match_kernels
from collect_stats.analyse.sizes.advice import advise
from collect_stats.model.advice import Evidence
from collect_stats.model.parts import Kernel
from collect_stats.model.report import CompilationInfo, Entry
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import MODULES, SOURCES
from tests.support.files import write

TWO = MODULES / "3.14.0" / "two_x86_variants.vmfb"
SOURCE = (SOURCES / "two_x86.mlir").read_text()


def compiled(name, targets, *flags, source=SOURCE):
    text = source.replace("[#avx2, #base]", targets)
    return compile_module(write(f"{name}.mlir", text), f"{name}.vmfb", *flags)


def sizes(path):
    return {(kernel.variant, kernel.name): kernel.bytes for kernel in read_module(path).kernels}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("3.14.0/two_x86_variants", {"haswell", "generic"}),
        ("3.14.0/multi_target_flat", {"generic", "gfx942", "vp_android_baseline_2022"}),
        ("3.14.0/rocm_raw_hsaco", {"gfx942"}),
        ("3.14.0/riscv32", {"generic-rv32+f+m"}),
        ("20240410/rocm", {"gfx90a:sramecc+:xnack-"}),
        ("20230524/vulkan_cuda", {None, "sm_35"}),
        ("20230209/x86_64_stripped", {None}),
    ],
)
def test_variant_is_what_the_module_tells(file, expected):
    assert {kernel.variant for kernel in read_module(MODULES / f"{file}.vmfb").kernels} == expected


@pytest.mark.parametrize(
    "flag", ["--iree-vm-emit-polyglot-zip=false", "--iree-hal-link-executables=false"]
)
def test_each_variant_has_the_sizes_that_it_has_alone(flag):
    alone = sizes(compiled("a", "[#avx2]")) | sizes(compiled("b", "[#base]"))
    assert sizes(compiled("both", "[#base, #avx2]", flag)) == alone
    assert len(alone) == 6


def test_variants_of_one_cpu_are_told_by_their_features():
    source = SOURCE.replace('"haswell"', '"generic"')
    found = sizes(compiled("a", "[#avx2, #base]", source=source))
    assert {variant for variant, _ in found} == {"generic+avx+avx2+fma", "generic"}


def test_added_variant_leaves_the_other_unchanged_in_every_view():
    one, two = compiled("one", "[#base]"), compiled("two", "[#avx2, #base]")
    pairs = as_data("diff", one, two).json["modules"][0]["kernels"]
    found = {(p["variant"], p["match"], p["base_bytes"] == p["new_bytes"]) for p in pairs}
    assert found == {("generic", "exact", True), ("haswell", "added", False)}
    assert "elementwise_16_f32 (haswell)" in cli("diff", one, two, "--full-names").out
    assert "x86_64 haswell" in cli("module-sizes", two, "--by", "kernel").out
    rows = cli("module-sizes", two, "--by", "kernel", "--format", "csv").out
    header, *rows = csv.reader(io.StringIO(rows))
    assert header[:7] == ["name", "bytes", "module", "target", "exact", "depth", "leaf"]
    assert {row[header.index("variant")] for row in rows} == {"generic", "haswell", ""}
    for commit, module in (("a", one), ("b", two)):
        Path("m.vmfb").write_bytes(module.read_bytes())
        cli("module-sizes", "m.vmfb", "-o", "r.json")
        cli("history", "add", "r.json", "--db", "h.db", "--commit", commit)
    assert "for haswell (added)" in cli("history", "changes", "--db", "h.db").out


def test_same_code_in_two_variants_is_no_twin_and_hides_no_dominant_kernel():
    module = read_module(compiled("same", "[#avx2, #base]", source=SOURCE.replace("16x", "1x")))
    assert module.waste()[1] == []
    kernels = [*variant("gfx942", 900, 10, 10), *variant("gfx90a", 800, 800, 800)]
    advice = advise(
        [(Entry(CompilationInfo("m"), module.sizes), Evidence(*module.waste(), kernels))]
    )
    [finding] = [each.finding for each in advice if each.kind == "dominant_kernel"]
    assert "most of the rocm gfx942 code" in finding


def variant(name, *sizes):
    return [
        Kernel(f"f_dispatch_{i}_add_{i + 2}_f32", "rocm", size, True, variant=name)
        for i, size in enumerate(sizes)
    ]


def matched(base, new):
    found = [(a and a.bytes, b and b.bytes, match) for a, b, match in match_kernels(base, new)]
    return sorted(found, key=lambda row: (row[0] or 0, row[1] or 0))


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        ([("a", 1), ("b", 2)], [("b", 1), ("a", 2)], [(1, 2, "exact"), (2, 1, "exact")]),
        ([("a", 1), ("b", 2)], [("b", 3)], [(1, None, "removed"), (2, 3, "exact")]),
        ([("a", 1)], [("b", 2)], [(1, 2, "exact")]),
        (
            [("a", 1), ("b", 2)],
            [("a", 1), ("c", 2)],
            [(None, 2, "added"), (1, 1, "exact"), (2, None, "removed")],
        ),
        ([(None, 1)], [("a", 5), ("b", 1)], [(None, 5, "added"), (1, 1, "exact")]),
        ([(None, 1)], [(None, 5), (None, 1)], [(None, 5, "added"), (1, 1, "exact")]),
        ([(None, 1)], [(None, 9), (None, 2)], [(None, 9, "added"), (1, 2, "ambiguous")]),
        ([(None, 1), (None, 5)], [(None, 6), (None, 1)], [(1, 1, "exact"), (5, 6, "ambiguous")]),
        ([("a", 1)], [("a plain", 4), ("a +x", 1)], [(None, 4, "added"), (1, 1, "exact")]),
    ],
)
def test_variants_pair_by_name_or_else_by_their_sizes(base, new, expected):
    sides = ([k for each in side for k in variant(*each)] for side in (base, new))
    assert matched(*sides) == expected


def test_kernel_that_two_variants_come_to_share_is_unchanged():
    new = [*variant("a", 1), *variant("b", 3), variant(None, 0, 7)[1]]
    assert matched(variant("a", 1, 7), new) == [
        (None, 3, "added"),
        (1, 1, "exact"),
        (7, 7, "exact"),
    ]


def test_report_without_variants_equals_its_module():
    kernels = read_module(TWO).kernels
    stored = [msgspec.structs.replace(kernel, variant=None) for kernel in kernels]
    for new in (kernels, kernels[3:] + kernels[:3]):
        assert matched(stored, new) == sorted((each.bytes, each.bytes, "exact") for each in kernels)
