"""A model as the pipeline sees it: the files that it consists of, and how they become MLIR.

A format that is imported is one entry in `IMPORTERS`.
"""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from collect_stats.digests import file_digest, recall, remember, stamp
from collect_stats.errors import FileError, FormatError
from collect_stats.extras import how_to_install
from collect_stats.files import as_text, naming, require_regular
from collect_stats.read import unrecognised
from collect_stats.read.binary.window import open_window
from collect_stats.read.text import overlapping_pieces
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.import_flags import NO_IMPORT_FLAGS, ImportFlags
from collect_stats.toolchain.import_tools import ImportTool, onnx_tool, script_tool
from collect_stats.weights.onnx import OnnxOutline, read_outline

T = TypeVar("T")

# IREE lacks most operators of older opsets, and the importer can convert up to this one.
_OLDEST_OPSET = 17
# Bytecode holds this attribute as text too.
_OBJECT_PATH = re.compile(rb'executable\.object<\s*\{[^"]{0,200}?path\s*=\s*"([^"\n]{1,4096})"')
_LONGEST_OBJECT_BYTES = 8192
_LOG_BYTES_SEARCHED = 1 << 20


class Source(NamedTuple):
    """A model's files and the tool that imports it, which is None if it is MLIR already."""

    path: Path
    mlir_name: str  # What the compiler is given, and stores in the module.
    stamps: dict[str, str]  # Of the model, and then of the files that hold its weights.
    importer: ImportTool | None = None
    importer_flags: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()  # The files that the MLIR names, as it spells them.
    parameter_file: str | None = None  # What the importer writes beside the MLIR.

    @property
    def import_argv(self) -> list[str]:
        """The importer's command line, without `-o`."""
        assert self.importer
        return [*self.importer.argv, os.path.abspath(self.path), *self.importer_flags]


class Importer(NamedTuple):
    """How the models with one suffix become MLIR."""

    name: str  # For messages.
    kind: str  # What `unrecognised` calls such a model.
    extra: str  # Of this project, that installs it.
    find: Callable[[Toolchain], ImportTool | None]
    writes: str = ".mlir"
    takes_flags: bool = True
    # Adds the other files and the flags that this very model needs.
    complete: Callable[[Source, ImportFlags, Path | None], Source] = lambda source, *_: source
    # What to tell the user, by a pattern in the output of a failed import or compile.
    advice: tuple[tuple[str, str], ...] = ()


def _complete_onnx(source: Source, chosen: ImportFlags, memo_dir: Path | None) -> Source:
    model, flags = source.path, source.importer_flags
    own_stamp = source.stamps[str(model)]
    outline = _remembered("outline", read_outline, OnnxOutline, model, own_stamp, memo_dir)
    data_dir = chosen.data_dir or model.parent
    weights = (os.path.join(data_dir, os.fsdecode(name)) for name in outline.weight_files)
    stamps = source.stamps | {path: stamp(path) for path in filter(os.path.isfile, weights)}
    # The importer refuses to convert a model under --large-model.
    if outline.opset and outline.opset < _OLDEST_OPSET and not chosen.is_large_model:
        flags = ("--opset-version", str(_OLDEST_OPSET), *flags)
    return source._replace(stamps=stamps, importer_flags=flags)


IMPORTERS = {
    ".onnx": Importer(
        "iree-import-onnx",
        unrecognised.ONNX,
        "compile",
        onnx_tool,
        complete=_complete_onnx,
        advice=(
            (
                "onnx` Python package|named 'onnx'",
                "it needs the onnx package in its own environment: `pip install onnx`",
            ),
        ),
    ),
    ".pt2": Importer(
        "iree-turbine",
        unrecognised.TORCH_EXPORT,
        "torch",
        script_tool("from_pt2.py", "iree-turbine", "torch", "iree-base-compiler"),
        advice=(
            (
                "in pytree is not registered",
                "export a model that takes and returns only tensors, tuples, lists and dicts; "
                "for one from transformers, pass return_dict=False and use_cache=False",
            ),
        ),
    ),
    ".tflite": Importer(
        "tosa-converter-for-tflite",
        unrecognised.TFLITE,
        "tflite",
        script_tool("from_tflite.py", "tosa-converter-for-tflite"),
        writes=".mlirbc",
        takes_flags=False,
        advice=(
            ("tosa.custom", "the model has a custom TFLite operator, which IREE cannot compile"),
            (
                "in bytecode version \\d+ produced by",
                "this compiler cannot read the converter's version of TOSA; try a newer one",
            ),
        ),
    ),
}


def importer_of(model: Path) -> Importer | None:
    return IMPORTERS.get(model.suffix.lower())


def advice_on(model: Path, log: Path) -> str | None:
    """What is known about the failure that `log` tells of, in a model's import or compile."""
    importer = importer_of(model)
    with open(log, "rb") as file:
        text = file.read(_LOG_BYTES_SEARCHED).decode(errors="replace")
    known = importer.advice if importer else ()
    return next((advice for pattern, advice in known if re.search(pattern, text)), None)


def plan_source(
    model: Path,
    toolchain: Toolchain,
    memo_dir: Path | None = None,
    chosen: ImportFlags = NO_IMPORT_FLAGS,
) -> Source:
    """Finds a model's files, and the command that imports it."""
    importer = importer_of(model)
    with naming(model):
        require_regular(model)
        stamps = {str(model): stamp(model)}
    _require_model(model, importer)
    if importer is None:
        found = _remembered("objects", _read_objects, _Objects, model, stamps[str(model)], memo_dir)
        return Source(model, model.name, stamps, objects=tuple(map(os.fsdecode, found.paths)))

    if (tool := importer.find(toolchain)) is None:
        cause = f"needs {importer.name}; {how_to_install(importer.extra)}"
        raise FileError(as_text(model), cause)
    chosen = chosen if importer.takes_flags else NO_IMPORT_FLAGS
    name = model.stem + importer.writes
    source = Source(model, name, stamps, tool, chosen.words, parameter_file=chosen.parameter_file)
    return importer.complete(source, chosen, memo_dir)


def _require_model(model: Path, importer: Importer | None) -> None:
    """Refuses a file whose content is not what its suffix makes it."""
    suffixes = {each.kind: suffix for suffix, each in IMPORTERS.items()}
    with open_window(model) as data:
        if cause := unrecognised.describe_non_model(data, importer and importer.kind, suffixes):
            raise FormatError(cause)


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
