"""No gate passes on what it does not know."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from collect_stats.analyse import budgets as budget_analysis
from collect_stats.analyse.diff.verdicts import judge
from collect_stats.model.budget import Budget
from collect_stats.model.metrics import METRICS, Threshold, median
from collect_stats.model.report import Measurement, Problem
from collect_stats.read.shapes import shapes_of_model
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli, compile_module
from tests.support.data import DATA, E2E, SOURCES, X86
from tests.support.files import log_of, save, write

GATE = "--fail-on-regression"
STATISTICS = "--iree-scheduling-dump-statistics"
SQUARE = """func.func @main(%x: tensor<{0}x1024xf32>) -> tensor<{0}x1024xf32> {{
  %y = arith.mulf %x, %x : tensor<{0}x1024xf32>
  return %y : tensor<{0}x1024xf32>
}}"""
SIZED_BY_AN_INPUT = """func.func @main(%size: i32, %x: tensor<f32>) -> tensor<f32> {
  %n = arith.index_cast %size : i32 to index
  %one = arith.constant 1.0 : f32
  %ones = flow.tensor.splat %one : tensor<?xf32>{%n}
  %y = linalg.reduce { arith.addf } ins(%ones : tensor<?xf32>) outs(%x : tensor<f32>)
    dimensions = [0]
  return %y : tensor<f32>
}"""
STATEFUL = """util.global private mutable @state = dense<0.0> : tensor<1048576xf32>
func.func @main(%x: tensor<1048576xf32>) {
  %old = util.global.load @state : tensor<1048576xf32>
  %new = arith.addf %old, %x : tensor<1048576xf32>
  util.global.store %new, @state : tensor<1048576xf32>
  return
}"""


def sides(base, new):
    return save("base.json", base), save("new.json", new)


def built(folder, text):
    """A build folder with one module and its statistics, and no trace of the model."""
    Path(folder).mkdir()
    flags = [f"{STATISTICS}-format=json", f"{STATISTICS}-file={folder}/scheduling_stats.json"]
    compile_module(
        write("m.mlir", text), f"{folder}/m.vmfb", "--iree-hal-target-backends=vmvx", *flags
    )
    log_of((0, 9, 0, "m.vmfb", "a")).rename(f"{folder}/.ninja_log")
    return folder


def budget(text):
    return ["--budgets", write("budgets.toml", f"[[budget]]\n{text}\n")]


def test_size_of_variables_is_unknown_where_there_are_any():
    [stateful] = cli("collect", built("a", STATEFUL)).entries.values()
    stats = stateful["stream_stats"]
    assert (stats["variable_count"], stats["variable_size"]) == (1, None)
    cli("check", "a", *budget("variable_size = '1 KiB'"), code=1)
    cli("check", E2E, *budget("variable_size = 0"))


def test_dynamic_shape_makes_transient_memory_unknown_and_not_smaller():
    static, dynamic = built("a", SQUARE.format(1024)), built("b", SQUARE.format("?"))
    result = as_data("diff", static, dynamic)
    change = result.json["modules"][0]["metrics"]["transient_memory_size"]
    assert (change["base"], change["new"], change["verdict"]) == (4 << 20, None, "inconclusive")
    assert "transient_memory_size cannot be judged" in result.err
    limit = budget("transient_memory_size = '4 MiB'")
    assert cli("check", static, *limit).err == ""
    assert as_data("check", dynamic, *limit, code=1).json["results"][0]["status"] == "unknown"


def test_transient_memory_is_a_marked_bound_where_only_the_model_could_tell():
    limit = budget("transient_memory_size = '1 KiB'")
    result = cli("check", built("a", SIZED_BY_AN_INPUT), *limit)
    assert (">= 0 B" in result.out, "only a lower bound" in result.err) == (True, True)
    [ran] = as_data("run", "m.mlir", "--target", "vmvx", *limit, code=1).entries.values()
    assert ran["stream_stats"]["transient_memory_size"] is None
    assert ran["lower_bounds"] == {"transient_memory_size": 0}


def test_statistics_that_the_first_release_stored_are_doubted_too():
    stored = json.loads((DATA / "released" / "report-v1.json").read_text())
    stats = {"variable_count": 1, "variable_size": 0, "transient_memory_size": 0}
    stored["compilation_statistics"][0]["stream_stats"] = stats
    path = write("r.json", json.dumps(stored))
    limits = budget("variable_size = 1\ntransient_memory_size = 1")
    unknown, bounded = as_data("check", path, *limits, code=1).json["results"][:2]
    assert (unknown["status"], bounded["lower_bound"]) == ("unknown", True)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("%0 = foo : tensor<4x?xf32>", "dynamic"),
        ("%0 = foo : tensor<*xf32>", "dynamic"),
        ("%0 = foo : !torch.vtensor<[1,?],f32>", "unsure"),
        ('// was tensor<?xf32>\n%0 = foo {map = "d0 * 4"} : tensor<4xf32> // why?', "static"),
        (b"ML\xefR", None),
    ],
)
def test_shapes_of_a_model(text, shapes):
    assert shapes_of_model(write("m.mlir", text)) == shapes


@pytest.mark.parametrize(("base", "new"), [([5], None), (None, [5]), (None, None)], ids=str)
def test_threshold_that_was_asked_for_and_cannot_be_judged_fails(base, new):
    paths = sides(*(report(entry("m", cpu=cpu), entry("n", cpu=[5])) for cpu in (base, new)))
    result = as_data("diff", *paths, GATE, "--threshold", "cpu_ms=1%", code=1)
    assert [(each["metric"], each["modules"]) for each in result.json["unjudged"]] == [
        ("cpu_ms", ["m"])
    ]
    assert "error: cpu_ms cannot be judged" in result.err
    assert cli("diff", *paths, GATE, "--threshold", "cpu_ms=off").err == ""


def test_default_threshold_whose_metric_was_lost_warns():
    paths = sides(report(entry("m", dispatches=3)), report(entry("m")))
    assert "warning: stream_dispatch_count cannot" in cli("diff", *paths, GATE).err
    cli("diff", *paths, GATE, "--strict", code=3)
    assert cli("diff", *paths[::-1], GATE).err == ""


def test_saved_problems_count_as_they_did_when_collected():
    shutil.copytree(E2E, "build")
    write(next(Path("build").rglob("scheduling_stats.json")), "{")
    cli("collect", "build", "-o", "saved.json", code=3)
    for source in ("build", "saved.json"):
        assert "scheduling_stats.json" in cli("diff", E2E, source, GATE, code=3).err
        cli("diff", source, E2E, GATE, code=3)
        cli("check", source, *budget("file_bytes = '1 MiB'"), code=3)


def test_missing_modules_open_the_headline_and_can_fail_the_gate():
    paths = sides(report(*map(entry, "abcdefghijkl")), report(entry("a")))
    assert cli("diff", *paths, GATE).out.startswith("11 of 12 modules are gone.")
    assert "\N{WHITE HEAVY CHECK MARK}" not in cli("diff", *paths, "--format", "markdown").out
    assert len(as_data("diff", *paths, "--fail-on-missing", code=1).json["missing"]) == 11
    cli("diff", *paths[::-1], "--fail-on-missing")


def test_lone_module_that_another_replaced_is_missing_but_a_renamed_file_is_not():
    paths = sides(report(entry("a", config_id="1")), report(entry("b", config_id="2")))
    cli("diff", *paths, "--fail-on-missing", code=1)
    cli("diff", *sides(report(entry("a")), report(entry("b"))), "--fail-on-missing")
    broken = report(entry("a"), problems=(Problem("b", "is empty", "b"),))
    paths = sides(report(entry("a"), entry("b")), broken)
    assert as_data("diff", *paths, code=3).json["missing"] == ["b"]


def test_two_samples_a_side_fail_where_one_does():
    base, new = (206 << 20, 215 << 20), (675 << 20, 640 << 20)
    assert judge("peak_rss_bytes", base, new, {}).verdict == "regressed"


samples = st.lists(st.integers(1, 5000), min_size=1, max_size=5).map(tuple)
noisy = st.sampled_from([key for key, metric in METRICS.items() if metric.noisy])


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(noisy, samples, samples, st.none() | st.integers(0, 50), st.booleans())
def test_more_evidence_never_weakens_the_gate(metric, base, new, percent, interleaved):
    asked = {} if percent is None else {metric: Threshold(percent)}
    single = judge(metric, (median(base),), (median(new),), asked).verdict
    repeated = judge(metric, base, new, asked, interleaved=interleaved).verdict
    assert repeated == "regressed" or single != "regressed"


@pytest.mark.parametrize(("cpu", "cause"), [(2000, "under load"), (6000, "did more work")])
def test_longer_wall_time_is_put_down_to_load_or_to_work(cpu, cause):
    def ran(name, cpu_ms, wall_ms):
        measurement = Measurement(cpu_ms=(cpu_ms,), wall_ms=(wall_ms,))
        return replace(entry(name, time=wall_ms), measurement=measurement)

    steady = ran("steady", 500, 500)
    paths = sides(report(ran("m", 2000, 2000), steady), report(ran("m", cpu, 6000), steady))
    [note] = as_data("diff", *paths).json["notes"]
    assert cause in note


def test_every_file_of_budgets_and_thresholds_applies():
    tight = write("tight.toml", "[[budget]]\nfile_bytes = 1")
    loose = write("loose.toml", "[[budget]]\nfile_bytes = '1 MiB'")
    for first, second in ((tight, loose), (loose, tight)):
        result = as_data("check", X86, "--budgets", first, "--budgets", second, code=1)
        assert [each["status"] for each in result.json["results"]] == ["exceeded", "ok"]
    both = ["--budgets", tight, "--budgets", loose]
    cli("run", SOURCES / "add.mlir", "--target", "vmvx", *both, code=1)

    paths = sides(report(entry("m", const=1000)), report(entry("m", const=1001)))
    files = [write("a.toml", "file_bytes = '0%'"), write("b.toml", "cpu_ms = 'off'")]
    cli("diff", *paths, GATE, *(f"--thresholds={path}" for path in files), code=1)


@pytest.mark.parametrize(
    "command",
    [
        ["check", X86, "--budgets"],
        ["run", "--budgets"],
        ["diff", X86, X86, "--thresholds"],
        ["run", "--baseline-flag=", "--thresholds"],
        ["run", "--baseline-compiler"],
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_empty_name_is_wrong_usage(command):
    assert "is empty" in cli(*command, "", code=2).err


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("file_bytes = '1 GiB'", "22.99 KiB"),
        ("file_bytes = '2 GB'", "23.541 kB"),
        ("overhead_bytes = '1 MiB'", "630 B"),
    ],
)
def test_update_leaves_a_unit_that_is_too_large(before, after):
    cli("check", X86, *budget(before), "--update", "--headroom", "5%")
    assert f"'{after}'" in Path("budgets.toml").read_text()


def test_budget_for_one_module_is_not_tried_on_every_other(monkeypatch):
    monkeypatch.setattr(budget_analysis, "glob_matches", pytest.fail)
    many = report(*(entry(f"net{n} [x86_64]") for n in range(50)))
    fitted = budget_analysis.refitted(many, None, 0)
    assert len(budget_analysis.check(many, fitted).results) == 100
    assert not budget_analysis.check(many, [Budget("net1", {"file_bytes": 10**6})]).passed
