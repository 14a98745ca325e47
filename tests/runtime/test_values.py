"""The arguments of a call, and the comparison of its outputs."""

import numpy as np
import pytest

from collect_stats.errors import FileError, UsageError
from collect_stats.runtime.outputs import difference, tolerance_for
from collect_stats.runtime.signatures import Signature, ValueType
from collect_stats.runtime.values import (
    SEEDINGS,
    InputsDoNotFit,
    InputsNeeded,
    arguments_for,
    parse_input,
)
from tests.support.files import write

NAN, INFINITY = float("nan"), float("inf")


def taking(*types):
    return Signature("f", tuple(ValueType(*each) for each in types), 1)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2xf32=0.5,1", [0.5, 1]),
        (" 2x2xi64=[1 2][3 4] ", [[1, 2], [3, 4]]),
        ("1x3xi32=7", [[7, 7, 7]]),
        ("2xbf16=1.5", [1.5, 1.5]),
        ("f32=2", 2),
        ("-3", -3),
    ],
)
def test_values_are_read_as_iree_writes_them(text, values):
    assert parse_input(text).values.tolist() == values


def test_files_give_values_in_either_byte_order():
    np.save("x.npy", np.array([[1, 2]], ">f4"))
    write("x.bin", np.array([1, 2], "<i2").tobytes())
    assert parse_input("@x.npy")[1:3] == ((1, 2), "f32")
    assert parse_input("@x.npy").values.tobytes() == np.array([1, 2], "<f4").tobytes()
    assert parse_input("2xi16=@x.bin").values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1x128", "is not a shape with an element type"),
        ("?x4xf32", "is not a shape with an element type"),
        ("3xf32=1,2", "has 2 values, where its shape needs 3"),
        ("2xi32=1.5", "not whole numbers"),
        ("2xi8=300", "do not fit in i8"),
        ("2xi64=99999999999999999999999", "do not fit in i64"),
        ("99999x99999xf32", "past the limit"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_input(text)


def test_a_pickle_is_never_loaded():
    np.save("x.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(FileError, match=r"x\.npy: is not an array"):
        parse_input("@x.npy")


@pytest.mark.parametrize("seeding", SEEDINGS)
def test_seeded_values_repeat_and_integers_index_a_table_of_two_rows(seeding):
    signature = taking(((64,), "i64"), ((64,), "f16"), ((64,), "f16"))
    first, again = (arguments_for(signature, (), seeding) for _ in range(2))
    assert [each.values.tolist() for each in first] == [each.values.tolist() for each in again]
    assert set(first[0].values) <= {0, 1}
    assert first[1].values.dtype == "f2"
    assert first[1].values.tolist() != first[2].values.tolist()


def test_a_dynamic_shape_asks_for_inputs_that_then_fit():
    signature = taking(((None, None, 8), "f32"), ((3,), "i64"))
    with pytest.raises(InputsNeeded, match=r"give --input=1x16x8xf32 --input=3xi64$"):
        arguments_for(signature, (), "mixed")
    given = [parse_input("1x16x8xf32"), parse_input("3xi64")]
    assert [str(each.type) for each in arguments_for(signature, given, "mixed")] == [
        "1x16x8xf32",
        "3xi64",
    ]
    for wrong in (given[:1], given[::-1], [parse_input("1x16x9xf32"), given[1]]):
        with pytest.raises(InputsDoNotFit):
            arguments_for(signature, wrong, "mixed")


@pytest.mark.parametrize(
    ("outputs", "reference", "error", "fault"),
    [
        ([[1, -4.5]], [[1, -4]], 0.125, None),
        ([[100], [0.02]], [[100], [0.01]], 1, None),  # A large output hides no small one.
        ([[0.5]], [[0]], 0.5, None),
        ([[NAN, 2]], [[NAN, 2]], 0, None),
        ([[-INFINITY, 2]], [[-INFINITY, 2]], 0, None),
        ([[NAN]], [[NAN]], None, None),
        ([[NAN, 2]], [[1, 2]], None, "a NaN"),
        ([[INFINITY]], [[1]], None, "infinity"),
        ([[1]], [[INFINITY]], None, "infinity"),
        ([[1, 1]], [[1]], None, "shape"),
        ([[1]], [[1], [1]], None, "1 outputs"),
    ],
)
def test_the_error_is_over_the_largest_magnitude(outputs, reference, error, fault):
    found = difference(*([np.array(each, "f4") for each in side] for side in (outputs, reference)))
    assert found.max_error == error
    assert fault in found.fault if fault else found.fault is None


def test_the_coarsest_type_sets_the_tolerance():
    floats, integers = [np.zeros(1, "f4")], [np.zeros(1, "i4")]
    assert tolerance_for(["f32"], floats) == 1e-4
    assert tolerance_for(["f32xf16xf32"], floats) == tolerance_for([], [np.zeros(1, "f2")]) > 1e-4
    assert tolerance_for(["i8xi8xi32"], floats) > tolerance_for(["f16"], floats)
    assert tolerance_for(["i32"], integers) == 0
