"""Which function of a module to call, and what it takes.

The compiler may change an argument's type, so the module's assertions count most, then its
reflection data. The model adds names, and what the module does not tell.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from collect_stats.errors import CollectStatsError, FormatError
from collect_stats.files import StrPath, as_text
from collect_stats.read.binary.window import open_window
from collect_stats.read.vmfb.assertions import ASSERTS, Asserted, asserted_arguments
from collect_stats.read.vmfb.bytecode import Bytecode
from collect_stats.read.vmfb.container import open_container
from collect_stats.runtime.model_arguments import Arguments, mlir_arguments, onnx_arguments
from collect_stats.runtime.value_types import ValueType, split_list, type_of

__all__ = ["NoSuchFunction", "Signature", "ValueType", "find_signature", "signature_in"]

_USUAL_NAMES = ("main", "forward", "main_graph", "predict", "serving_default", "run")
_ASYNC, _SIZE_QUERY = "$async", "_transients_size"
_SCALARS = {"i": "i32", "I": "i64", "f": "f32", "F": "f64"}  # By the calling convention's letter.
_TRANSIENTS = "iree.abi.transients"
_MOST_NAMED = 20


class Signature(NamedTuple):
    """A function as iree-run-module calls it, so without the fences that it supplies itself."""

    function: str
    arguments: tuple[ValueType | None, ...]  # None where it cannot be told.
    result_count: int


class NoSuchFunction(CollectStatsError):
    """The function that was asked for is not exported."""


def find_signature(module: StrPath, model: StrPath | None, function: str | None) -> Signature:
    """The signature of `function`, or of the likeliest one. An unreadable model adds nothing."""
    with open_window(module) as data:
        bytecode = open_container(data).bytecode
        if bytecode is None:
            raise FormatError("has no IREE bytecode, so nothing in it can be called")
        exports = bytecode.exports()
        entries = _entry_points(exports)
        if not entries and function not in exports:
            raise FormatError("exports no function to call")
        if function is None:
            function = next((name for name in _USUAL_NAMES if name in entries), entries[0])
        if function in exports:
            return signature_in(bytecode, function, model)
    names = ", ".join(entries[:_MOST_NAMED])
    if len(entries) > _MOST_NAMED:
        names += f" and {len(entries) - _MOST_NAMED} more"
    raise NoSuchFunction(f"{as_text(module)}: has no function {function!r}; it exports {names}")


def _entry_points(exports: Mapping[str, int]) -> list[str]:
    """The exports without those that the compiler adds."""
    added = {name + suffix for name in exports for suffix in (_ASYNC, _SIZE_QUERY)}
    added |= {name + _ASYNC + _SIZE_QUERY for name in exports} | {"__init", "__deinit"}
    return [name for name in exports if name not in added]


def signature_in(bytecode: Bytecode, function: str, model: StrPath | None = None) -> Signature:
    exports = bytecode.exports()
    letters, results, attributes = bytecode.convention(exports[function])
    if attributes.get("iree.abi.model") == "coarse-fences":
        letters = letters.removesuffix("rr")
    declared = _declared(attributes, function)
    if declared is None or len(declared) != len(letters):
        declared = [None] * len(letters)
        twin = bytecode.convention(exports.get(function + _ASYNC, exports[function]))
        if letters and f"{_TRANSIENTS}.size" in twin.attributes:  # From torch, it comes last.
            declared[-1] = _scratch(twin.attributes)
        modelled = _modelled(bytecode, function, model) if model else None
        if modelled is not None and len(modelled) == declared.count(None):
            declared[: len(modelled)] = modelled
    asserted = asserted_arguments(bytecode, exports[function])
    arguments = tuple(
        _tensor(asserted.get(position), own) if letter == "r" else _scalar(_SCALARS[letter], own)
        for position, (letter, own) in enumerate(zip(letters, declared, strict=True))
    )
    return Signature(function, arguments, len(results))


def _declared(attributes: Mapping[str, str], function: str) -> Arguments | None:
    """The arguments in the reflection data, which a module that came through torch lacks."""
    declaration = attributes.get("iree.abi.declaration", "")
    if not (listed := split_list(declaration.partition(f"func @{function}(")[2])):
        return None
    results = split_list(listed[1].partition("(")[2])
    return [_declared_type(each, results[0] if results else [], attributes) for each in listed[0]]


def _declared_type(
    argument: str, results: Sequence[str], attributes: Mapping[str, str]
) -> ValueType | None:
    if not re.match(r"[^:]*: !hal\.buffer\b", argument):
        return type_of(argument)
    if _TRANSIENTS in argument:
        return _scratch(attributes)
    output = re.search(r"iree\.abi\.output = (\d{1,9})", argument)
    result = type_of(results[int(output[1])]) if output and int(output[1]) < len(results) else None
    return result._replace(is_storage=True) if result else None


def _scratch(attributes: Mapping[str, str]) -> ValueType:
    size = attributes.get(f"{_TRANSIENTS}.size.constant", "")
    is_known = re.fullmatch(r"[0-9]{1,18}", size)
    return ValueType((int(size) if is_known else None,), "i8", is_storage=True)


def _modelled(bytecode: Bytecode, function: str, model: StrPath) -> Arguments | None:
    if os.fspath(model).lower().endswith(".onnx"):
        is_graph = _entry_points(bytecode.exports()) == [function]
        arguments = onnx_arguments(model) if is_graph else None
    else:
        arguments = mlir_arguments(model, function)
    if arguments is None or any(name in ASSERTS for name in bytecode.imports()):
        return arguments
    # The compiler narrows f64 by default, and without assertions nothing would catch a wrong guess.
    return [None if each and "f64" in each.element else each for each in arguments]


def _scalar(passed_as: str, declared: ValueType | None) -> ValueType | None:
    """A scalar's type. None for a narrow float, whose bits are passed as an integer."""
    if declared is None or declared.shape is not None:
        return ValueType(None, passed_as)
    if "f" in declared.element and "i" in passed_as:
        return None
    is_narrow = passed_as == "i32" and re.fullmatch(r"[su]?i(1|8|16)", declared.element)
    return declared if is_narrow else ValueType(None, passed_as)


def _tensor(asserted: Asserted | None, declared: ValueType | None) -> ValueType | None:
    if declared is None or declared.shape is None:
        return (
            ValueType(asserted.shape, asserted.element) if asserted and asserted.element else None
        )
    if asserted is None:
        return declared
    element = asserted.element
    if element is None:
        return None
    if declared.element == f"u{element}":  # Integers lose their sign in the compiler.
        element = declared.element
    if len(asserted.shape) != len(declared.shape):
        return ValueType(asserted.shape, element, declared.name)
    pairs = zip(asserted.shape, declared.shape, strict=True)
    shape = tuple(other if size is None else size for size, other in pairs)
    return declared._replace(shape=shape, element=element)
