"""Real releases from pip's index, which are installed once for all tests."""

import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from collect_stats import Runner
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.cluster import worker
from collect_stats.diagnostics import Diagnostics
from collect_stats.toolchain.compiler import Toolchain, identify
from collect_stats.toolchain.programs import wrapped_packages
from collect_stats.toolchain.releases import toolchain_named
from collect_stats.toolchain.runtimes import find_runtime
from tests.support.commands import COMPILER, as_data, build, cli
from tests.support.compilers import model, wrapper
from tests.support.files import write
from tests.support.running import dense_onnx, matmuls

pytestmark = pytest.mark.usefixtures("real_releases")


def named(name):
    return toolchain_named(name, Cache(None).releases, Diagnostics())


@pytest.mark.parametrize("release", ["3.5", "3.10"])
def test_release_imports_compiles_and_runs(release):
    models = dense_onnx(), matmuls("products.mlir")
    entries = as_data("run", *models, "--compiler", release, "--execute").entries.values()
    assert len(entries) == 2
    for entry in entries:
        execution = entry["execution"]
        assert entry["measurement"]["compiler_version"].startswith(f"{release}.0")
        assert (execution["status"], execution["runtime"]) == ("ok", f"{release}.0")
        assert execution["latency_us"] > 0
        assert execution["kernels"]


def test_tools_are_the_releases_own():
    toolchain = named("3.5")
    [package] = wrapped_packages(toolchain.tool("iree-import-onnx"), "iree.compiler")
    assert '"3.5.0' in (package / "version.py").read_text()
    runtime = find_runtime(None, toolchain, ())
    assert runtime.version == toolchain.release == "3.5.0"
    assert Path(runtime.folder) == package.with_name("_runtime_libs")


def test_releases_share_no_cached_import_or_compile():
    def was_cached(release):
        [entry] = as_data(
            "run", dense_onnx(), "--target=vmvx", "--compiler", release
        ).entries.values()
        return entry["measurement"]["cached"]

    assert [was_cached(each) for each in ("3.5", "3.10", "v3.5.0")] == [False, False, True]
    assert as_data("cache", "info").json["entries"] == 4


def test_any_compiler_from_a_wheel_has_a_release():
    found = [Toolchain.find(each).release for each in (None, COMPILER, wrapper())]
    assert found == [version("iree-base-compiler"), version("iree-base-compiler"), None]


def test_flags_that_a_release_lacks():
    newer, unknown = "--iree-dispatch-creation-data-tiling", "--iree-opt=1"
    known = ["--iree-opt-level=O2", "-o", "x", "-1", "--iree-rocm-target=gfx942", "-mlir-timing"]
    assert named("3.5").lacks([*known, newer, unknown]) == [newer, unknown]
    assert named("3.10").lacks([*known, newer, unknown]) == [unknown]
    refused = subprocess.run([named("3.5").compiler, newer, model()], capture_output=True)
    assert b"Unknown command line argument" in refused.stderr


def test_baseline_profile_and_runner_take_a_release():
    compared = cli("run", model(), "--target=vmvx", "--baseline-compiler=3.5", "--compiler=3.10")
    assert "3.5.0" in compared.out
    assert "3.10.0" in compared.out
    assert "Compiler 3.5.0" in cli("profile", model(), "--target=vmvx", "--compiler=3.5").out
    with Runner(compiler="3.10", cache=False) as runner:
        [entry] = runner.submit(model(), "vmvx").result().compilation_statistics
    assert entry.measurement.compiler_version.startswith("3.10.0")


def test_generated_project_builds_with_the_release():
    suite = write("suite.toml", f'targets = ["x86_64"]\n[[models]]\npath = "{dense_onnx()}"\n')
    cli("generate", suite, "--out=project", "--compiler=3.5")
    build("project")
    [entry] = as_data("collect", "build").entries.values()
    assert entry["measurement"]["compiler_version"].startswith("3.5.0")


def test_worker_finds_the_release_in_its_own_cache_or_says_how_to_get_it(monkeypatch):
    wanted = identify(named("3.5").compiler)
    monkeypatch.setenv(worker.COMPILERS_VARIABLE, "nowhere")
    assert worker.objection([wanted]) is None
    monkeypatch.setenv("COLLECT_STATS_CACHE_DIR", "empty")
    assert "compile anything there with --compiler 3.5.0" in worker.objection([wanted])
