import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from collect_stats.compile.compiler import find_compiler, unwrapped
from collect_stats.read.commit import CI_VARIABLES
from collect_stats.render.formats import as_json

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
MODULES = DATA / "modules"
SOURCES = MODULES / "sources"
X86 = MODULES / "3.14.0" / "x86_64.vmfb"
EXPECTED_MODULES = json.loads((MODULES / "expected.json").read_text())
TOOL = [sys.executable, "-m", "collect_stats"]
COMPILER = unwrapped(find_compiler(None))


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def entries(self):
        entries = self.json["compilation_statistics"]
        return {entry["compilation_info"]["name"]: entry for entry in entries}


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own cache, outside any checkout or CI."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in (*CI_VARIABLES, "GITHUB_STEP_SUMMARY", "COLUMNS", "NO_COLOR", "COLLECT_STATS_DB"):
        monkeypatch.delenv(name, raising=False)


def cli(*arguments, code=0, env=None, **options):
    """Runs the real command line, and checks its exit code and that it did not crash."""
    done = subprocess.run(
        [*TOOL, *map(str, arguments)],
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=600,
        **options,
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "a fault in collect-stats" not in result.err
    assert "Traceback" not in result.err or "--debug" in arguments
    assert result.code == code, result.err
    return result


def as_data(*arguments, **options):
    return cli(*arguments, "--format", "json", **options)


def save(path, report):
    Path(path).write_bytes(as_json(report))
    return path


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def compile_module(source, output, *flags):
    subprocess.run([COMPILER, source, *flags, "-o", output], check=True, capture_output=True)
    return Path(output)


def shared(relative):
    path = ROOT.parent / "shared" / "corpus" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/corpus/{relative}, which may not be copied into this project")
    return path


def assert_adds_up(part):
    assert part.bytes >= 0
    if part.children:
        assert sum(child.bytes for child in part.children) == part.bytes, part.name
    for child in part.children:
        assert_adds_up(child)
