import os
import signal
import sys
from pathlib import Path

import pytest

from collect_stats.read.commit import CI_BRANCH_VARIABLES, CI_VARIABLES

pytest.register_assert_rewrite("tests.support")
# A shell starts a background job with SIGINT ignored, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own cache, outside any checkout or CI."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in (
        *CI_VARIABLES,
        *CI_BRANCH_VARIABLES,
        "GITHUB_STEP_SUMMARY",
        "COLUMNS",
        "NO_COLOR",
        "COLLECT_STATS_DB",
    ):
        monkeypatch.delenv(name, raising=False)
