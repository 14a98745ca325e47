"""The wheel, the extras, the help and the docs."""

import subprocess
import sys
import zipfile

import pytest

import benchmark_defs
import collect_stats
from collect_stats.model.metrics import METRICS
from tests.support.commands import cli
from tests.support.compilers import model
from tests.support.data import E2E, ROOT
from tests.support.manual import commands


def modules_after(*arguments):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    script += "; from collect_stats.__main__ import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_wheel_holds_all_that_the_commands_need(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    [wheel] = tmp_path.glob("collect_stats-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info" not in name}
    packages = [ROOT / "collect_stats", ROOT / "benchmark_defs"]
    files = (
        p for package in packages for p in package.rglob("*") if p.is_file() and p.suffix != ".pyc"
    )
    assert shipped == {path.relative_to(ROOT).as_posix() for path in files}
    assert {"collect_stats/py.typed", "benchmark_defs/models/mlp.mlir"} <= shipped


def test_every_command_is_tried_on_every_python():
    script = (ROOT / "scripts" / "try-installs").read_text()
    assert [
        path for path, _ in commands() if " ".join(["collect-stats", *path]) not in script
    ] == []


def test_missing_extras_say_what_to_install():
    def without(setup, *arguments):
        script = f"import os, sys; {setup}; from collect_stats.__main__ import main; main()"
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        )
        assert done.returncode == 3
        return done.stderr

    no_compiler = "sys.executable = '/nowhere/python'; os.environ['PATH'] = ''"
    assert f"{ROOT}[compile]" in without(no_compiler, "run")
    assert f"{ROOT}[compile]" in without(no_compiler, "generate", "--out", "project")
    no_dask = "sys.modules['distributed'] = None"
    assert f"{ROOT}[cluster]" in without(
        no_dask, "run", model(), "--scheduler", "tcp://127.0.0.1:1"
    )


def test_heavy_libraries_stay_off_the_quick_paths():
    assert not modules_after("--help") & {"msgspec", "collect_stats.collect"}
    assert not modules_after("collect", E2E) & {
        "numpy",
        "pandas",
        "scipy",
        "jinja2",
        "sqlite3",
        "filelock",
    }


def test_version_and_completion():
    assert cli("--version").out == f"collect-stats, version {collect_stats.__version__}\n"
    env = {
        "_COLLECT_STATS_COMPLETE": "bash_complete",
        "COMP_WORDS": "collect-stats history ch",
        "COMP_CWORD": "2",
    }
    assert cli(env=env).out == "plain,changes\n"


@pytest.mark.parametrize("path", [path for path, _ in commands()], ids=" ".join)
def test_help_opens_with_an_example(path):
    lines = cli(*path, "--help").out.splitlines()
    assert lines[2].strip() == "Example:"
    assert lines[3].strip().startswith(" ".join(["collect-stats", *path]))


def test_docs_list_the_whole_api_and_every_metric():
    for name in (*collect_stats.__all__, *benchmark_defs.__all__):
        assert f"`{name}" in (ROOT / "docs" / "python.md").read_text()
    assert all(getattr(collect_stats, name) for name in collect_stats.__all__)
    for key, metric in METRICS.items():
        assert f"| `{key}` | {metric.title} |" in (ROOT / "docs" / "report.md").read_text()
