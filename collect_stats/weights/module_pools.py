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
from collect_stats.read.parameters import formats
from collect_stats.read.vmfb.container import open_container
from collect_stats.read.vmfb.segments import read_segments


class WeightPool(NamedTuple):
    part: str  # The component that holds it, or `parameters`.
    name: str
    data: Source
    offset: int = 0  # Of a pool of the const part, in its module.
    file: str | None = None  # Of a parameter, and where it starts there.
    start: int = 0


def pools_of(entry: Entry, file: Source, place: str) -> list[WeightPool]:
    """A module's pools and parameters. `place` is where it lies in a `file` that holds it."""
    return [*_in_module(_module_at(file, place)), *_in_parameter_files(entry)]


def was_compiled_from(file: Source, place: str, model: str) -> bool:
    """Whether a module's messages or source map name this model's file, or one imported from it."""
    bytecode = open_container(_module_at(file, place)).bytecode
    stem = os.fsencode(os.path.splitext(os.path.basename(model))[0])
    name = re.escape(stem) + rb"\.(?:mlir|onnx|pt2|tflite)"
    # A name follows the high byte of its length, a folder, or a quote.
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
    loaded = {(each.file, each.key): each.bytes for each in entry.loaded_parameters}
    for path in dict.fromkeys(file for file, _ in loaded if file):
        for pool in tensors_in_file(path):
            if len(pool.data) <= loaded.pop((path, pool.name), 0):
                yield pool


def tensors_in_file(path: str) -> list[WeightPool]:
    """A pool for each tensor that a parameter file stores."""
    # Late, so that a module without constants is spared importing numpy.
    from collect_stats.weights.source_tensor import reopening_window

    window_of = functools.cache(reopening_window)
    stored = (t for t in formats.read_header(path).tensors if t.stored_bytes)
    return [
        WeightPool(
            parts.PARAMETERS,
            t.key,
            window_of(t.file).within(t.offset, t.length),
            0,
            t.file,
            t.offset,
        )
        for t in stored
    ]
