"""The engine: any number of specs, each with a toolchain of its own."""

import contextlib

import pytest
from msgspec.structs import replace

from collect_stats.compile.cache.store import Cache
from collect_stats.compile.engine import Engine
from collect_stats.compile.pipeline import Settings
from collect_stats.compile.planning import model_specs
from collect_stats.toolchain.compiler import Toolchain
from tests.support.compilers import calls, model, wrapper

STRIP = "--iree-vm-bytecode-module-strip-source-map=true"


def spec_for(compiler, name="add.mlir"):
    [spec] = model_specs([model(name)], ["vmvx"], [], Toolchain.find(wrapper(compiler)))
    return spec


@pytest.fixture
def engine():
    with contextlib.closing(Engine(Settings(cache=Cache(None)), pytest.fail)) as engine:
        yield engine


def size(result):
    return result.entry.module_component_sizes.file_bytes


def test_several_specs_take_turns_and_one_that_fails_spoils_no_other(engine):
    specs = [spec_for("a"), spec_for("b").with_flags([STRIP]), spec_for("c")]
    missing = replace(specs[0], model=replace(specs[0].model, path=model("gone.mlir").absolute()))
    missing.model.path.unlink()
    results = engine.measure_together([missing, *specs, spec_for("d", "crash.mlir")], 2).result()
    gone, a, b, c, crashed = results
    assert "No such file" in gone.problems[0].message
    assert "SIGSEGV" in crashed.problems[0].message
    assert size(a) == size(c) > size(b)
    assert [len(each.entry.measurement.cpu_ms) for each in (a, b, c)] == [2] * 3
    order = [name for name, *_ in calls()]
    assert (sorted(order[:4]), sorted(order[4:])) == ([*"abcd"], [*"abc"])


def test_compared_modules_are_cached_for_their_sizes_and_never_for_their_times(engine):
    specs = [spec_for("a"), spec_for("a").with_flags([STRIP])]
    compared = engine.measure_together(specs).result()
    untimed = engine.submit(specs[1], repeat=0).result()
    assert (size(untimed), len(calls())) == (size(compared[1]), 2)
    assert (untimed.entry.measurement.cpu_ms, untimed.entry.compilation_time_ms) == ((), None)
    timed = engine.submit(specs[1]).result().entry.measurement
    assert (timed.cached, len(calls())) == (False, 3)
    engine.measure_together(specs).result()
    assert engine.submit(specs[1]).result().entry.measurement == replace(timed, cached=True)
    assert len(calls()) == 5
