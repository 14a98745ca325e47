"""The real exporters and importers, which `scripts/install-exporters` puts into `.venv-torch`."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.data import DATA, ROOT

PYTHON = ROOT / ".venv-torch" / "bin" / "python3"
TFLITE = DATA / "models" / "net.tflite"


def use_exporters():
    """Skips the test without them. They come last on PATH, which the tests' fixture restores."""
    if not PYTHON.exists():
        pytest.skip("needs PyTorch and the TFLite converter; run scripts/install-exporters")
    os.environ["PATH"] += f"{os.pathsep}{PYTHON.parent}"


def exported(name, script="export.py"):
    """Copies a file that a script in `tests/data/models` writes into the current folder."""
    use_exporters()
    for path in Path(_exports(script).name).glob(f"{name}*"):
        shutil.copy(path, path.name)
    return Path(name)


@functools.cache
def _exports(script):
    folder = tempfile.TemporaryDirectory()
    argv = [PYTHON, DATA / "models" / script]
    done = subprocess.run(argv, cwd=folder.name, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder
