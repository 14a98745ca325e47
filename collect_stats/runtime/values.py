"""The arguments of a call: those that the user gives, and seeded ones for the rest."""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from collect_stats import limits
from collect_stats.errors import CollectStatsError, FormatError, UsageError
from collect_stats.files import naming, require_regular
from collect_stats.model.quantities import plural
from collect_stats.runtime.signatures import Signature, ValueType

Array = NDArray[Any]
# How values are seeded. A later way is for a model that the earlier ones divide by zero, index
# past a table of one row, or fill with NaN.
Seeding = Literal["mixed", "ones", "zeros"]
SEEDINGS: tuple[Seeding, ...] = ("mixed", "ones", "zeros")

_DTYPES: dict[str, Any] = {
    "i1": np.bool_,
    **{f"{sign}i{bits}": f"i{bits // 8}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
_TYPE = re.compile(r"((?:\d{1,12}x)*)([A-Za-z][\w<>]*)")
_FORMS = "write it as 1x128xi64, 1x128xi64=1, 2xf32=0.5,1 or @file.npy"
_EXAMPLE_DIMENSION = 16


class InputsNeeded(CollectStatsError):
    """The call's arguments cannot be made up."""


class InputsDoNotFit(CollectStatsError):
    """The user's arguments are not those of this function."""


class GivenInput(NamedTuple):
    """One `--input`. A bare number has no element type, and a bare shape no values."""

    text: str
    shape: tuple[int, ...]
    element: str | None
    values: Array | None


class Argument(NamedTuple):
    type: ValueType
    values: Array
    is_seeded: bool


def dtype_of(element: str) -> np.dtype[Any]:
    if element not in _DTYPES:
        raise FormatError(f"values of the type {element} cannot be made or read here")
    found: np.dtype[Any] = np.dtype(_DTYPES[element])
    return found


def element_of(dtype: np.dtype[Any]) -> str:
    if found := next((name for name in _DTYPES if dtype_of(name) == dtype), None):
        return found
    raise FormatError(f"IREE has no type for values of {dtype}")


def is_integer(element: str) -> bool:
    return re.match(r"[su]?i\d", element) is not None


def parse_input(text: str) -> GivenInput:
    """Reads a value as IREE's tools write it. Raises UsageError, or FileError for its file."""
    try:
        return _parsed(text.strip())
    except FormatError as error:
        raise UsageError(f"--input {text[:80]}: {error}") from None


def _parsed(text: str) -> GivenInput:
    if text.startswith("@"):
        values = _loaded(text[1:])
        return GivenInput(text, values.shape, element_of(values.dtype), values)
    head, equals, tail = text.partition("=")
    if not equals and re.fullmatch(r"[-+]?[\d.]+(?:e[-+]?\d+)?", text):
        return GivenInput(text, (), None, _numbers(text, is_whole=text.lstrip("+-").isdigit())[0])
    if not (found := _TYPE.fullmatch(head.strip())) or found[2] not in _DTYPES:
        raise FormatError(f"is not a shape with an element type; {_FORMS}")
    shape, element = tuple(map(int, found[1].split("x")[:-1])), found[2]
    dtype, count = dtype_of(element), math.prod(shape)
    limits.check(count * dtype.itemsize, limits.INPUT_BYTES, "bytes")
    if not equals:
        return GivenInput(text, shape, element, None)
    if tail.startswith("@"):
        values = _loaded(tail[1:], dtype).reshape(-1)
    else:
        numbers = _numbers(tail or "0", is_whole=is_integer(element))
        if dtype.kind in "iu" and len(numbers):
            bits = 8 * dtype.itemsize  # IREE's integers have no sign, so either reading serves.
            if not -(1 << bits - 1) <= int(numbers.min()) <= int(numbers.max()) < 1 << bits:
                raise FormatError(f"its values do not fit in {element}")
        values = np.repeat(numbers, count) if len(numbers) == 1 else numbers
    if len(values) != count:
        raise FormatError(f"has {plural(len(values), 'value')}, where its shape needs {count:,}")
    return GivenInput(text, shape, element, values.astype(dtype).reshape(shape))


def _numbers(text: str, *, is_whole: bool) -> Array:
    words = re.findall(r"[^\s,\[\]]+", text)
    try:
        return np.array([int(each) if is_whole else float(each) for each in words], None)
    except ValueError:
        raise FormatError(f"its values are not {'whole ' if is_whole else ''}numbers") from None


def _loaded(path: str, dtype: np.dtype[Any] | None = None) -> Array:
    """The array in a `.npy` file or, where its type is given, in a file of raw bytes."""
    with naming(path):
        require_regular(path)
        try:
            if dtype is not None and not path.lower().endswith(".npy"):
                return np.fromfile(path, np.uint8).view(dtype)
            with open(path, "rb") as file:
                values: Array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise FormatError(f"is not an array as numpy.save or tofile writes: {error}") from None
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def arguments_for(
    signature: Signature, given: Sequence[GivenInput], seeding: Seeding
) -> list[Argument]:
    """The function's arguments. Those of one shape get the same values in any module."""
    wanted = signature.arguments
    if not given and not all(each and None not in (each.shape or ()) for each in wanted):
        known = None not in wanted
        cause = "has a dynamic shape" if known else "has an argument whose type is not known"
        raise InputsNeeded(f"{signature.function} {cause}; give {example_for(signature)}")
    if given and len(given) != len(wanted):
        raise InputsDoNotFit(
            f"{signature.function} takes {plural(len(wanted), 'argument')}, and --input gives "
            f"{len(given)}; give {example_for(signature) or 'none'}"
        )
    return [
        _argument(signature, index, given[index] if given else None, seeding)
        for index in range(len(wanted))
    ]


def _argument(
    signature: Signature, index: int, given: GivenInput | None, seeding: Seeding
) -> Argument:
    kind = signature.arguments[index]
    if kind is None:
        assert given
        kind = ValueType(given.shape, given.element or "i32")
    elif given:
        if not _fits(given, kind):
            raise InputsDoNotFit(
                f"argument {index + 1} of {signature.function} is {kind}, not {given.text[:40]}; "
                f"give {example_for(signature)}"
            )
        kind = kind._replace(shape=None if kind.shape is None else given.shape)
    dtype = dtype_of(kind.element)
    if given and given.values is not None:
        # The compiler narrows some types, as f64 to f32, so the module's own type is passed.
        return Argument(kind, np.asarray(given.values).astype(dtype), is_seeded=False)
    shape = tuple(each or 0 for each in kind.shape or ())
    limits.check(math.prod(shape) * dtype.itemsize, limits.INPUT_BYTES, "bytes in an argument")
    return Argument(kind, _seeded(shape, kind.element, index, seeding).astype(dtype), True)


def _fits(given: GivenInput, kind: ValueType) -> bool:
    shape = kind.shape or ()
    if len(given.shape) != len(shape):
        return False
    if given.element and is_integer(given.element) != is_integer(kind.element):
        return False
    return all(own in (None, theirs) for own, theirs in zip(shape, given.shape, strict=True))


def _seeded(shape: tuple[int, ...], element: str, index: int, seeding: Seeding) -> Array:
    """Integers are 0 or 1, and so index any table. Floats lie within 1 of 0."""
    random = np.random.default_rng(index)
    if is_integer(element):
        if seeding == "mixed":
            return np.asarray(random.integers(0, 2, shape, np.int8))
        return np.full(shape, seeding == "ones")
    unit = np.asarray(random.random(shape, np.float32))
    return np.asarray(2 * unit - 1 if seeding == "mixed" else 0.5 * unit + 0.25)


def example_for(signature: Signature) -> str:
    """Options that give the function's arguments, to be pasted and then edited."""

    def example(kind: ValueType | None) -> str:
        if kind is None:
            return "SHAPExTYPE"
        shape = kind.shape or ()
        # The first dimension is mostly the batch.
        usual = [
            1 if at == 0 and len(shape) > 1 else _EXAMPLE_DIMENSION for at in range(len(shape))
        ]
        sizes = [usual[at] if size is None else size for at, size in enumerate(shape)]
        text = "x".join([*map(str, sizes), kind.element])
        return f"'{text}'" if "<" in text else text

    return " ".join(f"--input={example(each)}" for each in signature.arguments)
