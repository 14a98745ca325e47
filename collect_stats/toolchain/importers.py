"""A model as the pipeline sees it: the files that it consists of, and how they become MLIR."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from collect_stats.digests import file_digest, recall, remember, stamp
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming, require_regular
from collect_stats.read.text import overlapping_pieces
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.import_flags import NO_IMPORT_FLAGS, ImportFlags
from collect_stats.weights.onnx import OnnxOutline, read_outline

T = TypeVar("T")

_ONNX_IMPORTER = "iree-import-onnx"
# IREE lacks most operators of older opsets, and the importer can convert up to this one.
_OLDEST_OPSET = 17
# Bytecode holds this attribute as text too.
_OBJECT_PATH = re.compile(rb'executable\.object<\s*\{[^"]{0,200}?path\s*=\s*"([^"\n]{1,4096})"')
_LONGEST_OBJECT_BYTES = 8192


class Source(NamedTuple):
    """A model's files and its importer, which is None if it is MLIR already."""

    path: Path
    mlir_name: str  # What the compiler is given, and stores in the module.
    stamps: dict[str, str]  # Of the model, and then of the files that hold its weights.
    importer: str | None = None
    importer_flags: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()  # The files that the MLIR names, as it spells them.
    parameter_file: str | None = None  # What the importer writes beside the MLIR.

    @property
    def import_argv(self) -> list[str]:
        """The importer's command line, without `-o`."""
        assert self.importer
        return [self.importer, os.path.abspath(self.path), *self.importer_flags]


def plan_source(
    model: Path,
    toolchain: Toolchain,
    memo_dir: Path | None = None,
    chosen: ImportFlags = NO_IMPORT_FLAGS,
) -> Source:
    """Finds a model's files, and the command that imports it."""
    with naming(model):
        require_regular(model)
        stamps = {str(model): stamp(model)}
    if model.suffix.lower() != ".onnx":
        found = _remembered("objects", _read_objects, _Objects, model, stamps[str(model)], memo_dir)
        return Source(model, model.name, stamps, objects=tuple(map(os.fsdecode, found.paths)))

    importer = toolchain.tool(_ONNX_IMPORTER)
    if importer is None:
        cause = f"needs {_ONNX_IMPORTER}; install it with `pip install iree-base-compiler`"
        raise FileError(as_text(model), cause)
    outline = _remembered("outline", read_outline, OnnxOutline, model, stamps[str(model)], memo_dir)
    data_dir = chosen.data_dir or model.parent
    weights = (os.path.join(data_dir, os.fsdecode(name)) for name in outline.weight_files)
    stamps |= {path: stamp(path) for path in filter(os.path.isfile, weights)}
    flags: tuple[str, ...] = ()
    # The importer refuses to convert a model under --large-model.
    if outline.opset and outline.opset < _OLDEST_OPSET and not chosen.is_large_model:
        flags = ("--opset-version", str(_OLDEST_OPSET))
    flags += chosen.words
    name = f"{model.stem}.mlir"
    return Source(model, name, stamps, importer, flags, parameter_file=chosen.parameter_file)


class _Objects(NamedTuple):
    paths: tuple[bytes, ...]


def _read_objects(model: Path) -> _Objects:
    with naming(model), open(model, "rb") as file:
        pieces = overlapping_pieces(file, _LONGEST_OBJECT_BYTES)
        spelt = sorted({path for piece, _ in pieces for path in _OBJECT_PATH.findall(piece)})
    return _Objects(tuple(re.sub(rb"\\([0-9A-F]{2})", _escaped_byte, path) for path in spelt))


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    return bytes.fromhex(escape[1].decode())


@functools.lru_cache
def _remembered(
    name: str,
    read: Callable[[Path], T],
    kind: type[T],
    model: Path,
    model_stamp: str,
    memo_dir: Path | None,
) -> T:
    """What `read` finds in a model, kept by its digest so that a cached run never parses it."""
    if memo_dir is None:
        return read(model)
    memo = memo_dir / f"{name}-{file_digest(model, memo_dir)}"
    if known := recall(memo, kind):
        return known
    value = read(model)
    if stamp(model) == model_stamp:
        remember(memo, value)
    return value
