"""`compile_models` and `profile_models`, with the real compiler."""

import pytest

import collect_stats as cs
from collect_stats.errors import UsageError
from tests.support.compilers import model

NO_SYMBOLS = "--iree-llvmcpu-debug-symbols=false"


def test_compile_models_measures_a_model_and_then_has_it_cached():
    source = model()
    first, again = (cs.compile_models(source, targets="x86_64") for _ in range(2))
    [compiled], [cached] = first.compilation_statistics, again.compilation_statistics
    assert first.passed
    assert [kernel.target for kernel in compiled.kernels] == ["x86_64"]
    assert (compiled.measurement.cached, cached.measurement.cached) == (False, True)
    assert cached.module_component_sizes == compiled.module_component_sizes


def test_compile_models_with_a_baseline_fails_on_a_regression():
    diff = cs.compile_models(model(), targets="x86_64", baseline_flags=[NO_SYMBOLS])
    [module] = diff.modules
    assert module.metrics["file_bytes"].verdict == "regressed"
    assert (diff.passed, diff.exit_code) == (False, 1)


def test_profile_models_splits_the_time_and_finds_the_source_line():
    [entry] = cs.profile_models(model(), targets="x86_64").compilation_statistics
    [kernel] = entry.profile.kernels
    assert sum(phase.cpu_ms for phase in entry.profile.phases) == entry.profile.cpu_ms
    assert kernel.name == entry.kernels[0].name
    assert kernel.source.path.endswith("add.mlir")


def test_profile_models_refuses_slowest_without_reproducers():
    with pytest.raises(UsageError, match="needs --reproducers"):
        cs.profile_models(model(), slowest=2)
