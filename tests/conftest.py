import os
import signal
import sys
from pathlib import Path

import pytest

from collect_stats.read.commit import CI_BRANCH_VARIABLES, CI_VARIABLES

pytest.register_assert_rewrite("tests.support")

from tests.support.quick import skipping_programs, watch_for_programs  # noqa: E402
from tests.support.releases import local_index, real_releases  # noqa: E402, F401

# A shell starts a background job with SIGINT ignored, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that start a program")


def pytest_configure(config):
    if config.option.quick:
        watch_for_programs()
        config.option.reportchars = "fE"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with skipping_programs(item.config.option.quick and not item.get_closest_marker("quick")):
        return (yield)


pytest_runtest_call = pytest_runtest_setup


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
