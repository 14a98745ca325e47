"""The search for tensors in a pool, on pools that numpy lays out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collect_stats.errors import no_progress
from collect_stats.weights import layouts
from collect_stats.weights.module_pools import WeightPool
from collect_stats.weights.naming import name_weights
from collect_stats.weights.source_tensor import Quantisation, SourceTensor, WeightSource
from tests.support.builders import padded

TYPES = {"float32": "f32", "float16": "f16", "int8": "i8", "uint8": "ui8", "int64": "i64"}


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def tensor(name, array, quantisation=None):
    return SourceTensor(
        name, TYPES[array.dtype.name], array.shape, array.tobytes(), None, quantisation
    )


def found(stored, source):
    """The weights in a pool of the arrays `stored`. `source` has arrays or tensors by name."""
    pool = WeightPool("const", "pool", b"".join(padded(each.tobytes(), 64) for each in stored))
    tensors = [a if isinstance(a, SourceTensor) else tensor(name, a) for name, a in source.items()]
    return tuple(name_weights([pool], {"source": WeightSource(tensors)}, no_progress)[0])


def summary(stored, source):
    return [(each.name, each.bytes, each.form) for each in found(stored, source)]


def tiled(matrix, height, width, order):
    filled = np.pad(matrix, [(0, -matrix.shape[0] % height), (0, -matrix.shape[1] % width)])
    tiles = filled.reshape(filled.shape[0] // height, height, filled.shape[1] // width, width)
    return tiles.transpose(order)


sides = st.sampled_from([1, 2, 4, 7, 8, 16])
orders = st.sampled_from([(0, 2, 1, 3), (2, 0, 1, 3), (0, 2, 3, 1), (2, 0, 3, 1)])


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.integers(33, 70), st.integers(33, 70), sides, sides, orders, st.booleans())
def test_tiled_weight_is_found_between_strangers(rows, columns, height, width, order, half):
    weight = normal(1, rows, columns).astype(np.float16 if half else np.float32)
    stored = tiled(weight, height, width, order)
    [copy] = found([normal(2, 100), stored, normal(3, 50)], {"w": weight})
    # Where only zeros at the very end tell two tilings apart, the smaller is taken.
    last = len(stored.tobytes().rstrip(b"\0"))
    assert (copy.offset, max(last, weight.nbytes) <= copy.bytes <= stored.nbytes) == (448, True)
    assert copy.padding_bytes == copy.bytes - weight.nbytes


def test_zeros_of_the_last_tile_belong_to_the_weight():
    weight = normal(1, 100, 17)
    assert summary([tiled(weight, 2, 8, (2, 0, 3, 1))], {"w": weight}) == [("w", 9600, "reordered")]


@pytest.mark.parametrize("held", [1 << 27, 0], ids=["held", "read in pieces"])
def test_filter_with_its_axes_in_another_order(held, monkeypatch):
    monkeypatch.setattr(layouts, "_MOST_BYTES_HELD", held)
    weight = normal(1, 16, 8, 3, 3)
    stored = [
        normal(2, 9),
        weight.transpose(2, 3, 1, 0),
        tiled(weight.reshape(16, 72), 5, 1, (0, 2, 3, 1)),
    ]
    assert summary(stored, {"w": weight}) == [("w", 4608, "reordered"), ("w", 5760, "reordered")]


def test_weights_that_start_and_end_with_zeros():
    embedding, pruned = normal(1, 40, 64), normal(2, 64, 64)
    embedding[:3] = embedding[-2:] = pruned[:, :20] = pruned[:20] = 0
    stored = [normal(3, 70), embedding, pruned.T, normal(4, 70)]
    weights = found(stored, {"e": embedding, "p": pruned})
    assert [(each.name, each.offset, each.bytes) for each in weights] == [
        ("e", 320, 10240),
        ("p", 10560, 16384),
    ]


def toward_zero_f16(values):
    return (values.view(np.uint32) & 0xFFFFE000).view(np.float32).astype(np.float16)


FLOATS = normal(1, 48, 40) + 8
INTEGERS = np.random.default_rng(1).integers(-128, 128, (48, 40)).astype(np.int8)
SCALES, ZEROS = np.abs(normal(2, 40)), np.arange(40, dtype=np.int8)
CONVERSIONS = {
    "f16 toward zero": (FLOATS, None, toward_zero_f16(FLOATS), "f16"),
    "f16 to nearest, transposed": (FLOATS, None, FLOATS.astype(np.float16).T, "f16"),
    "bf16": (FLOATS, None, (FLOATS.view(np.uint32) >> 16).astype(np.uint16), "bf16"),
    "promoted": (FLOATS.astype("f2"), None, FLOATS.astype("f2").astype("f4"), "f32"),
    "widened": (INTEGERS, None, tiled(INTEGERS.astype(np.int32), 8, 2, (2, 0, 3, 1)), "i32"),
    "shifted": (INTEGERS.view("u1"), None, (INTEGERS.view("u1") - 128).view("i1").T, "i8"),
    "less its zero": (INTEGERS, Quantisation(ZEROS, None, 1), INTEGERS.astype("i4") - ZEROS, "i32"),
    "dequantised by column": (
        INTEGERS,
        Quantisation(ZEROS, SCALES, 1),
        (INTEGERS.astype("i4") - ZEROS).astype("f4") * SCALES,
        "f32",
    ),
    "dequantised by block": (
        INTEGERS,
        Quantisation(np.zeros(1, "i1"), np.abs(normal(3, 3, 40)), 0, 16),
        INTEGERS.astype("f4") * np.abs(normal(3, 3, 40)).repeat(16, axis=0),
        "f32",
    ),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_converted_weight(name):
    source, quantisation, stored, stored_type = CONVERSIONS[name]
    [copy] = found([normal(9, 33), stored], {"w": tensor("w", source, quantisation)})
    assert (copy.form, copy.type) == ("converted", stored_type)
    assert (copy.bytes, copy.source_bytes) == (stored.nbytes, source.nbytes)


def test_same_elements_in_another_order_are_told_apart():
    weight = normal(1, 40, 24)
    shuffled = np.random.default_rng(2).permutation(weight.ravel()).reshape(40, 24)
    source = {"shuffled": shuffled, "w": weight}
    assert summary([weight], source) == [("w", 3840, "verbatim")]
    stored = [tiled(each, 8, 1, (0, 2, 1, 3)) for each in (weight, shuffled)]
    assert [each.name for each in found(stored, source)] == ["w", "shuffled"]
    assert found([weight], {"shuffled": shuffled}) == ()


def test_masks_and_tables_that_only_look_alike_are_not_named():
    weight, mask = normal(1, 64, 64), (normal(2, 64, 64) > 0).astype(np.float32)
    other = mask.copy()
    other[40:] = mask[40:][::-1]
    indices = np.arange(512)
    source = {"w": weight, "mask": mask, "positions": indices}
    stored = [weight, other, np.concatenate([indices[:2], indices[:1:-1]])]
    assert [each.name for each in found(stored, source)] == ["w"]
    assert [each.name for each in found([weight, mask.T, indices], source)] == [*source]


def test_table_that_another_model_shares_names_nothing():
    source = {"positions": np.arange(512), "w": normal(1, 64, 64)}
    assert found([np.arange(512), normal(2, 64, 64)], source) == ()


def test_equal_tensors_say_so_and_each_gets_a_copy():
    weight = normal(1, 300)
    [only] = found([weight], {"a": weight, "b": weight})
    assert (only.name, only.equal_to) == ("a", ("b",))
    assert [each.name for each in found([weight, weight], {"a": weight, "b": weight})] == ["a", "b"]


def test_tiny_and_uniform_tensors_stay_unnamed():
    source = {"w": normal(1, 300), "scale": normal(2, 2), "ones": np.ones(300, np.float32)}
    assert [each.name for each in found(list(source.values()), source)] == ["w"]


def test_slice_of_a_tensor_does_not_take_its_place():
    whole = normal(1, 64, 32)
    assert summary([whole], {"head": whole[:16], "whole": whole}) == [("whole", 8192, "verbatim")]


@pytest.mark.parametrize("layout", [np.array, np.transpose, lambda w: tiled(w, 8, 4, (2, 0, 3, 1))])
def test_tensor_with_two_elements_swapped_is_not_named(layout):
    weight = normal(1, 64, 64)
    other = weight.copy()
    other[40, 3], other[41, 7] = weight[41, 7], weight[40, 3]
    assert found([layout(weight)], {"other": other}) == ()
    assert [each.name for each in found([layout(weight)], {"other": other, "w": weight})] == ["w"]


@pytest.mark.parametrize("held", [1 << 27, 5000], ids=["held", "in passes"])
@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0), (1, 2, 0)])
def test_matrix_that_was_split_into_heads(order, held, monkeypatch):
    monkeypatch.setattr(layouts, "_MOST_BYTES_HELD", held)
    weight = normal(1, 60, 240)
    stored = weight.reshape(60, 3, 80).transpose(order)
    assert summary([stored], {"w": weight}) == [("w", 57600, "reordered")]


def test_work_on_tensors_with_equal_elements_is_linear(monkeypatch):
    random = np.random.default_rng(0)
    tables = {f"t{n}": random.permutation(256).reshape(16, 16) for n in range(300)}
    restored, original = [], layouts.Arrangement.restored
    monkeypatch.setattr(
        layouts.Arrangement, "restored", lambda *both: restored.append(1) or original(*both)
    )
    assert [each.name for each in found([t.T for t in tables.values()], tables)] == [*tables]
    assert len(restored) == len(tables)


def batch_norm(channels):
    rows = [normal(n, channels) for n in (5, 6, 7)] + [np.abs(normal(8, channels))]
    words = ("weight", "bias", "running_mean", "running_var")
    return {f"bn.{word}": row for word, row in zip(words, rows, strict=True)}


@pytest.mark.parametrize(
    "layout",
    [
        np.array,
        lambda w: w.transpose(2, 3, 1, 0),
        lambda w: w.transpose(0, 2, 3, 1),
        lambda w: tiled(w.reshape(20, -1), 8, 1, (0, 2, 1, 3)),
    ],
    ids=["in order", "channels last", "inputs last", "tiled"],
)
def test_folded_filter_is_found_with_its_bias(layout):
    source = {"conv.weight": normal(1, 20, 8, 3, 3), "conv.bias": normal(2, 20), **batch_norm(20)}
    scale = source["bn.weight"] / np.sqrt(source["bn.running_var"] + np.float32(1e-3))
    weight = layout(source["conv.weight"] * scale[:, None, None, None])
    bias = (source["conv.bias"] - source["bn.running_mean"]) * scale + source["bn.bias"]
    assert summary([normal(3, 500), bias, normal(4, 70), weight], source) == [
        ("bn.bias", 80, "folded"),
        ("conv.weight", weight.nbytes, "folded"),
    ]


def test_matrix_scaled_by_column_or_with_a_dead_first_channel():
    weight, bias, scale = normal(1, 40, 48), normal(2, 48), normal(3, 48)
    source = {"fc.weight": weight, "fc.bias": bias}
    assert [each.name for each in found([weight * scale, bias * scale], source)] == [*source]
    scale[0] = 0
    assert summary([weight * scale[:40, None]], {"w": weight}) == [("w", 7680, "folded")]


def test_nearly_scaled_weight_is_not_named():
    weight = normal(1, 40, 48)
    scaled = weight * normal(2, 40, 1)
    scaled[33, 17] *= 1.001
    assert found([scaled, np.zeros(2000, "f4")], {"w": weight}) == ()


def test_checkpoints_name_wins_over_a_generated_one_that_fits_better():
    weight, made_up = normal(1, 40, 48), "__auto.constant_48_40_torch.float32"
    pools = [WeightPool("const", "pool", weight.T.tobytes())]
    sources = {"model": WeightSource([tensor(made_up, weight.T)], is_model=True)}
    [alone], _ = name_weights(pools, sources, no_progress)
    sources["checkpoint"] = WeightSource([tensor("fc.weight", weight)])
    [both], _ = name_weights(pools, sources, no_progress)
    assert [(w.name, w.generated) for w in (alone, both)] == [(made_up, True), ("fc.weight", False)]
