"""What the kinds of advice share: lists of names, and the command that checks a change."""

import os
import re
import shlex
from collections.abc import Sequence

from collect_stats.model.report import Entry

MODEL_SUFFIXES = (".onnx", ".pt2", ".tflite", ".mlir", ".mlirbc")
_TARGET_IN_NAME = re.compile(r" \[([\w-]+)\]$")  # As `run` names a model's module.


def first_few(names: Sequence[str], count: int = 3) -> str:
    return ", ".join([*names[:count], "..."] if names[count:] else names)


def model_among(sources: Sequence[str]) -> str | None:
    """The first of a module's sources that can be compiled."""
    return next((path for path in sources if path.lower().endswith(MODEL_SUFFIXES)), None)


def renamed(path: str, addition: str, suffix: str | None = None) -> str:
    """The name for a changed copy of a file, in the current folder."""
    stem, own = os.path.splitext(os.path.basename(path))
    return f"{stem}{addition}{suffix or own}"


def comparison(entry: Entry, models: Sequence[str | None], flag: str | None = None) -> str:
    """The command that compiles and runs each of `models`, and with `flag` too."""
    words = ["collect-stats", "compare", *(model or "MODEL" for model in models)]
    chosen = _TARGET_IN_NAME.search(entry.name)
    words += ["--target", chosen[1] if chosen else next(iter(entry.targets), "TARGET")]
    return shlex.join([*words, f"--try={flag}"] if flag else words)
