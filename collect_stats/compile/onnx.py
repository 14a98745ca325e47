"""Importing ONNX models with iree-import-onnx."""

import mmap
import os
import re
from pathlib import Path
from typing import NamedTuple

from collect_stats.compile.compiler import find_tool
from collect_stats.errors import FileError, FormatError
from collect_stats.files import as_text, naming, open_regular

IMPORTER = "iree-import-onnx"
# IREE lacks most operators of older opsets, and the importer can convert up to this one.
_OLDEST_OPSET = 17
_OPSET_FIELD = 8
_EXTERNAL_DATA = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


class Import(NamedTuple):
    """`argv` lacks only `-o`. `inputs` are the model and the files that hold its weights."""

    argv: list[str]
    inputs: list[str]
    importer_versions: list[str]


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def plan_import(model: Path, compiler: str) -> Import:
    importer = find_tool(IMPORTER, os.path.dirname(compiler))
    if importer is None:
        cause = f"needs {IMPORTER}; install it with `pip install 'iree-base-compiler[onnx]'`"
        raise FileError(as_text(model), cause)
    with naming(model), open_regular(model) as file:
        if not os.fstat(file.fileno()).st_size:
            raise FormatError("is empty, not an ONNX model")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            opset = _opset(data)
            names = {data[m.end() : m.end() + m[1][0]] for m in _EXTERNAL_DATA.finditer(data)}
    weights = (os.path.join(model.parent, os.fsdecode(name)) for name in sorted(names))
    upgrade = ["--opset-version", str(_OLDEST_OPSET)] if 0 < opset < _OLDEST_OPSET else []
    packages = Path(os.path.realpath(importer)).parent.parent.glob("lib/*/*-packages/*.dist-info")
    return Import(
        [importer, os.path.abspath(model), *upgrade],
        [str(model), *filter(os.path.isfile, weights)],
        sorted(p.name for p in packages if p.name.startswith(("iree_", "onnx-"))),
    )


def _opset(data: mmap.mmap) -> int:
    """The version of the default operator set, or 0. The importer reports damage better."""
    position = 0

    def number() -> int:
        nonlocal position
        value = 0
        for shift, byte in enumerate(data[position : position + 10]):
            position += 1
            value |= (byte & 0x7F) << (7 * shift)
            if byte < 0x80:
                break
        return value

    while position < len(data) and (tag := number()) & 7 in (0, 2):
        size = number()
        if tag & 7 == 2:
            entry = data[position : position + min(size, 16)] if tag >> 3 == _OPSET_FIELD else b""
            if match := re.fullmatch(rb"(?:\x0a\x00|\x0a\x07ai\.onnx)?\x10([\x01-\x7f])", entry):
                return match[1][0]
            position += size
    return 0
