"""Every place in which a module keeps constants."""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from collect_stats.errors import FormatError
from collect_stats.model import parts
from collect_stats.model.report import Entry
from collect_stats.read.binary.window import Source, narrow
from collect_stats.read.embedded.hosts import places
from collect_stats.read.executables import recognise
from collect_stats.read.parameters.formats import read_header
from collect_stats.read.vmfb.container import open_container
from collect_stats.read.vmfb.segments import read_segments


class WeightPool(NamedTuple):
    part: str  # The component that holds it, or `parameters`.
    name: str
    data: Source
    offset: int = 0  # Of a pool of the const part, in its module.


def pools_of(entry: Entry, file: Source, place: str) -> list[WeightPool]:
    """A module's pools and parameters. `place` is where it lies in a `file` that holds it."""
    return [*_in_module(_module_at(file, place)), *_in_parameter_files(entry)]


def was_compiled_from(file: Source, place: str, model: str) -> bool:
    """Whether a module's messages or source map name this model's file, or one imported from it."""
    bytecode = open_container(_module_at(file, place)).bytecode
    stem = os.fsencode(os.path.splitext(os.path.basename(model))[0])
    name = re.escape(stem) + rb"\.(?:mlir|onnx|pt2|tflite)"
    # A string of the FlatBuffer follows its length, and one of the bytecode its length or a quote.
    return bytecode is not None and bool(re.search(rb"[\0/\\\"]" + name, bytecode.data))


def _module_at(file: Source, place: str) -> Source:
    module = next((each.module for each in places(file) if each.name == place), None)
    if module is None or isinstance(module, FormatError):
        raise FormatError("changed while it was being read")
    return module


def _in_module(module: Source) -> Iterator[WeightPool]:
    for pool in read_segments(module).constants:
        if pool.kind == "pool" and pool.offset is not None:
            yield WeightPool(
                parts.CONST, pool.name, narrow(module, pool.offset, pool.bytes), pool.offset
            )
    container = open_container(module)
    if container.bytecode:
        for index, (start, size) in enumerate(container.embedded):
            segment = container.bytecode.data[start : start + size]
            if not _is_string(segment) and not recognise(segment):
                yield WeightPool(parts.VM, f"[embedded {index}]", segment)


def _is_string(segment: bytes) -> bool:
    """Whether a segment is a name or a message, as most embedded ones are."""
    return segment.isascii() and segment.decode().isprintable()


def _in_parameter_files(entry: Entry) -> Iterator[WeightPool]:
    """A pool for each key that the module loads whole."""
    if not entry.loaded_parameters:
        return  # A module without constants is thus spared importing numpy.
    from collect_stats.weights.source_tensor import reopening_window

    window_of = functools.cache(reopening_window)
    loaded = {(each.file, each.key): each.bytes for each in entry.loaded_parameters}
    for path in dict.fromkeys(file for file, _ in loaded if file):
        for each in read_header(path).tensors:
            if each.stored_bytes and each.length <= loaded.pop((path, each.key), 0):
                data = window_of(each.file).within(each.offset, each.length)
                yield WeightPool(parts.PARAMETERS, each.key, data)
