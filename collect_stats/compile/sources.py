"""A model as the pipeline sees it: the files that it consists of, and how they become MLIR."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

from collect_stats.compile.compiler import find_tool
from collect_stats.compile.digests import file_digest, recall, remember, stamp
from collect_stats.errors import FileError
from collect_stats.files import as_text, naming, require_regular
from collect_stats.read.weights.onnx import OnnxOutline, read_outline

_ONNX_IMPORTER = "iree-import-onnx"
# IREE lacks most operators of older opsets, and the importer can convert up to this one.
_OLDEST_OPSET = 17


class Source(NamedTuple):
    """A model that is MLIR already has no importer."""

    path: Path
    mlir_name: str  # What the compiler is given, and stores in the module.
    stamps: dict[str, str]  # Of the model, and then of the files that hold its weights.
    importer: str | None = None
    importer_flags: tuple[str, ...] = ()

    @property
    def import_argv(self) -> list[str]:
        """It lacks only `-o`."""
        assert self.importer
        return [self.importer, os.path.abspath(self.path), *self.importer_flags]


def plan_source(model: Path, compiler: str, memo_dir: Path | None = None) -> Source:
    """An importer is looked for beside `compiler` first."""
    with naming(model):
        require_regular(model)
        stamps = {str(model): stamp(model)}
    if model.suffix.lower() != ".onnx":
        return Source(model, model.name, stamps)

    importer = find_tool(_ONNX_IMPORTER, os.path.dirname(compiler))
    if importer is None:
        cause = f"needs {_ONNX_IMPORTER}; install it with `pip install iree-base-compiler`"
        raise FileError(as_text(model), cause)
    outline = _outline(model, stamps[str(model)], memo_dir)
    weights = (os.path.join(model.parent, os.fsdecode(name)) for name in outline.weight_files)
    stamps |= {path: stamp(path) for path in filter(os.path.isfile, weights)}
    flags: tuple[str, ...] = ()
    if outline.opset and outline.opset < _OLDEST_OPSET:
        flags = ("--opset-version", str(_OLDEST_OPSET))
    return Source(model, f"{model.stem}.mlir", stamps, importer, flags)


@functools.lru_cache
def _outline(model: Path, model_stamp: str, memo_dir: Path | None) -> OnnxOutline:
    """Remembered by the model's digest, so that a cached run never imports the onnx package."""
    if memo_dir is None:
        return read_outline(model)
    memo = memo_dir / f"outline-{file_digest(model, memo_dir)}"
    if known := recall(memo, OnnxOutline):
        return known
    outline = read_outline(model)
    if stamp(model) == model_stamp:
        remember(memo, outline)
    return outline
