"""Pairing kernels whose names have changed."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collect_stats.analyse.diff.kernel_matching import _matched, match_kernels
from collect_stats.model.parts import Kernel, with_repeats_numbered
from tests.support.commands import as_data
from tests.support.data import DATA, shared


def kernels(*descriptions, function="main", target="x86_64"):
    """A description may end in `=size`."""
    rows = ((*text.split("="), 100)[:2] for text in descriptions)
    return [
        Kernel(f"{function}_dispatch_{i}_{text}", target, int(size), True)
        for i, (text, size) in enumerate(rows)
    ]


def matched(base, new):
    return [
        (a and base.index(a), b and new.index(b), match) for a, b, match in match_kernels(base, new)
    ]


@pytest.mark.parametrize("name", ["layers", "squeezenet"])
def test_reference_pairs(name):
    folder = DATA / "pairs" / name if name == "layers" else shared(f"pairs/{name}")
    expected = json.loads((folder / "expected.json").read_text())
    rows = as_data("diff", folder / "base.vmfb", folder / "new.vmfb").json["modules"][0]["kernels"]
    assert [[r["base"], r["new"]] for r in rows if r["match"] == "renamed"] == expected["pairs"]
    for match, side in (("added", "new"), ("removed", "base")):
        assert {row[side] for row in rows if row["match"] == match} >= set(expected[match])


def test_same_name_is_no_evidence_once_ordinals_have_shifted():
    base = kernels("elementwise_16_f32=10", "elementwise_16_f32=20")
    new = kernels("matmul_4x4x4_f32", "elementwise_16_f32=10", "elementwise_16_f32=20")
    assert matched(base, new) == [(None, 0, "added"), (0, 1, "renamed"), (1, 2, "renamed")]


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ("conv_2d_1x8x5x5_f32", "conv_8x5x5_f32", True),
        ("batch_matmul_DxDx64x32_f32", "matmul_like_Dx64x32_f32", True),
        ("matmul_4x32x64", "matmul_4x32x64_f32", True),
        ("softmax_1x10xf32_generic", "reduction_10_f32", True),
        ("matmul_4x32x64_f32", "matmul_4x64x32_f32", False),
        ("elementwise_DxD_f32", "transpose_D_i8", False),
        ("transpose_1000x2048_f32_pack", "matmul_1x1000x2048_f32", False),
        ("elementwise_8x9_f32", "reduction_8x9_f32", False),
        ("pooling_nchw_max_1x8x5x5_f32", "matmul_8x5x5_f32", False),
        ("sort_8x9_f32", "softmax_8x9_f32", False),
        ("pooling_nchw_max_1x8x5x5_f32", "conv_8x5x5_f32", True),
        ("conv_2d_nchw_fchw_1x8x5x5x4x1x1_f32", "reduction_8x5x5x4_f32", True),
        ("generic_8x9_f32", "transpose_8x9_f32", True),
        ("pack_f32", "unpack_f32", False),
    ],
)
def test_tiers(before, after, pairs):
    assert (matched(kernels(before), kernels(after)) == [(0, 0, "renamed")]) == pairs


def test_operation_settles_a_tie_of_shapes():
    base = kernels("transpose_8x9_f32_pack", "matvec_8x9_f32")
    new = kernels("matmul_1x8x9_f32", "elementwise_transpose_8x9_f32")
    assert matched(base, new) == [(1, 0, "renamed"), (0, 1, "renamed")]


def test_only_within_one_function_and_target():
    base = kernels("add_8_f32")
    for new in (kernels("add_8_f32", function="other"), kernels("add_8_f32", target="cuda")):
        assert {match for _, _, match in matched(base, new)} == {"added", "removed"}
    assert matched(*(kernels("add_8_f32", function=f"_initializer_{n}") for n in (3, 5))) == [
        (0, 0, "renamed")
    ]


def test_neighbours_or_sizes_break_a_tie_and_otherwise_it_is_ambiguous():
    base = kernels("conv_9x9_f32", "add_8_f32")
    new = kernels("add_8_f32", "conv_9x9_f32", "add_8_f32")
    assert matched(base, new) == [(None, 0, "added"), (0, 1, "renamed"), (1, 2, "renamed")]
    new = kernels("add_8_f32=70", "add_8_f32=50")
    assert matched(kernels("add_8_f32=50"), new) == [(None, 0, "added"), (0, 1, "renamed")]
    assert matched(kernels("add_8_f32=60"), new) == [(0, 0, "ambiguous"), (None, 1, "added")]


def test_uneven_tie_that_is_even_in_a_looser_tier_keeps_its_order():
    base = kernels(*["batch_matmul_DxDx8x8_f32"] * 3)
    new = kernels("matmul_like_Dx8x8_f32", "batch_matmul_DxDx8x8_f32", "matmul_like_Dx8x8_f32")
    assert [pair[:2] for pair in matched(base, new)] == [(0, 0), (1, 1), (2, 2)]


def test_kernels_without_names_are_never_paired_with_confidence():
    base, new = (
        [Kernel(f"[export {i}]", "x86_64", size, False) for i, size in enumerate(sizes)]
        for sizes in ([16, 32], [48, 16, 32])
    )
    assert [match for _, _, match in matched(base, new)] == ["ambiguous", "ambiguous", "added"]


some_kernels = st.lists(
    st.builds(
        Kernel,
        st.from_regex(
            r"[fg]_dispatch_[0-4]_(add|conv|transpose)_(1x|Dx)?[89](_f32)?|\[export 0\]|odd",
            fullmatch=True,
        ),
        st.sampled_from(["x86_64", "cuda"]),
        st.integers(1, 3),
        st.just(True),
        variant=st.sampled_from([None, "a", "b"]),
    ),
    max_size=12,
)


@settings(derandomize=True, deadline=None, database=None)
@given(some_kernels, some_kernels)
def test_every_kernel_appears_exactly_once(base, new):
    pairs = match_kernels(base, new)
    for index, side in enumerate((base, new)):
        listed = Counter(pair[index] for pair in pairs if pair[index])
        assert listed == Counter(with_repeats_numbered(side))


_NAMES = ("f_dispatch_1_add", "f_dispatch_0_add", "g_dispatch_0_conv_4xf32", "own", "[export 0]")
_IDENTITIES = st.tuples(
    st.sampled_from(_NAMES), st.sampled_from(["cuda", "rocm"]), st.sampled_from([None, "a", "b"])
)


@given(st.lists(st.tuples(_IDENTITIES, st.integers(1, 3), st.integers(1, 3)), max_size=8))
@settings(max_examples=300, derandomize=True, deadline=None)
def test_kernels_that_keep_their_names_pair_as_without_the_shortcut(rows):
    base, new = (
        [Kernel(*identity[:2], sizes[side], True, None, identity[2]) for identity, *sizes in rows]
        for side in (0, 1)
    )
    pairs, expected = match_kernels(base, new), _matched(*map(with_repeats_numbered, (base, new)))
    assert pairs == expected if base != new else Counter(pairs) == Counter(expected)
