"""Where the test data lies, and what is expected of it."""

import json
from pathlib import Path

import pytest

from benchmark_defs.suite import DEFAULT_SUITE

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
MODULES = DATA / "modules"
SOURCES = MODULES / "sources"
X86 = MODULES / "3.14.0" / "x86_64.vmfb"
EXPECTED_MODULES = json.loads((MODULES / "expected.json").read_text())
E2E = DATA / "e2e"
CONFIG = "compilation_benchmark_config.json"
EXPECTED = json.loads((E2E / "expected_report.json").read_text())["compilation_statistics"]
ATTENTION = DEFAULT_SUITE.parent.parent / "models" / "attention.mlir"
each_module = pytest.mark.parametrize("expected", EXPECTED_MODULES, ids=lambda row: row["file"])


def shared(relative):
    path = ROOT.parent / "shared" / "corpus" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/corpus/{relative}, which may not be copied into this project")
    return path
