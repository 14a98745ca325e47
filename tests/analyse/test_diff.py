"""`diff`: pairing modules, verdicts and explanations."""

import json
import shutil

import pytest

from collect_stats.analyse.diff.verdicts import judge
from collect_stats.model.report import Problem
from collect_stats.read.settings.thresholds import read_thresholds
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.data import DATA, E2E, MODULES, X86
from tests.support.files import save, write

LAYERS = [DATA / "pairs" / "layers" / f"{side}.vmfb" for side in ("base", "new")]
STEADY = (1000, 1004, 996, 1002, 998)


def diff(base, new, *flags, **options):
    return as_data("diff", save("base.json", base), save("new.json", new), *flags, **options).json


@pytest.mark.parametrize(
    ("metric", "base", "new", "rule", "verdict"),
    [
        ("file_bytes", [1000], [1050], None, "unchanged"),
        ("file_bytes", [1000], [1051], None, "regressed"),
        ("file_bytes", [1000], [949], None, "improved"),
        ("file_bytes", [0], [1], None, "regressed"),
        ("file_bytes", [0], [0], None, "unchanged"),
        ("file_bytes", [1000], [1100], "10%", "unchanged"),
        ("file_bytes", [10**6], [10**6 + 4097], "4KiB", "regressed"),
        ("file_bytes", [1000], [3000], "10% and 4kib", "unchanged"),
        ("file_bytes", [1000], [3000], "off", "inconclusive"),
        ("overhead_bytes", [44], [60], None, "unchanged"),
        ("stream_dispatch_count", [500], [501], None, "regressed"),
        ("compilation_time_ms", [], [900], None, "inconclusive"),
        ("compilation_time_ms", [100], [1099], None, "unchanged"),
        ("compilation_time_ms", [100], [1100], None, "regressed"),
        ("compilation_time_ms", [5000], [10000], None, "unchanged"),
        ("cpu_ms", [1000], [1150], None, "unchanged"),
        ("cpu_ms", STEADY, [value + 100 for value in STEADY], None, "regressed"),
        ("cpu_ms", STEADY, [value - 100 for value in STEADY], None, "improved"),
        ("cpu_ms", STEADY, [value + 10 for value in STEADY], None, "unchanged"),
        ("cpu_ms", STEADY, [700, 1600, 1200], None, "inconclusive"),
        ("cpu_ms", [0, 0], [0, 0, 0], None, "unchanged"),
    ],
)
def test_verdicts(metric, base, new, rule, verdict):
    thresholds = read_thresholds([f"{metric}={rule}"] if rule else [], [])
    assert judge(metric, tuple(base), tuple(new), thresholds).verdict == verdict


def test_intervals_are_scipys():
    from numpy import expm1, log
    from scipy import stats

    base, new = (900, 1100, 1000, 1300), (1010, 1190, 1130, 1400)
    tests = {
        True: stats.ttest_rel(log(new), log(base)),
        False: stats.ttest_ind(log(new), log(base), equal_var=False),
    }
    for interleaved, test in tests.items():
        expected = 100 * expm1(test.confidence_interval(0.99))
        found = judge("cpu_ms", base, new, {}, interleaved=interleaved).interval_percent
        assert found == pytest.approx(tuple(expected), abs=0.01)


def test_exit_code_and_thresholds_from_arguments_and_a_file():
    assert as_data("diff", *LAYERS).json["regressed"]
    cli("diff", *LAYERS, "--fail-on-regression", code=1)
    cli("diff", *LAYERS[::-1], "--fail-on-regression")
    write(
        "t.toml",
        '[thresholds]\nfile_bytes = "50%"\ntotal_dispatch_component_bytes = 1\n'
        'vm_component_bytes = "1 MB"',
    )
    lenient = ["--thresholds", "t.toml", "--fail-on-regression"]
    cli("diff", *LAYERS, *lenient, code=1)
    cli("diff", *LAYERS, *lenient, "--threshold", "total_dispatch_component_bytes=8KiB")
    assert (
        "did you mean 'file_bytes'"
        in cli("diff", *LAYERS, "--threshold", "filebytes=1%", code=2).err
    )
    assert "KiB" in cli("diff", *LAYERS, "--threshold", "file_bytes=3s", code=2).err


def test_modules_pair_by_name_then_id_and_the_rest_are_listed():
    base = report(
        *(entry(n) for n in ("same", "gone", "breaks")),
        entry("old", config_id="1"),
        problems=(Problem("p", "was cut", "mended"),),
    )
    new = report(
        entry("new", config_id="1"),
        *(entry(n) for n in ("same", "fresh", "mended")),
        problems=(Problem("p", "is empty", "breaks"),),
    )
    result = diff(base, new, "--fail-on-regression", code=3)
    assert {m["name"]: (m["status"], m["regressed"]) for m in result["modules"]} == {
        "breaks": ("failed", True),
        "mended": ("failed", False),
        "fresh": ("added", False),
        "gone": ("removed", False),
        "new": ("unchanged", False),
        "same": ("unchanged", False),
    }
    assert result["modules"][0]["problem"] == "failed in new: is empty"


def test_gate_does_not_pass_when_nothing_was_compared():
    base, new = report(entry("a"), entry("b")), report(entry("c"))
    assert "nothing was compared" in diff(base, new, "--fail-on-regression", code=1)["notes"][0]


def assert_explained(rows, change):
    assert sum(row["change_bytes"] for row in rows) == change
    assert rows == sorted(rows, key=lambda row: -abs(row["change_bytes"]))
    for row in rows:
        assert row["name"] != "[unexplained]"
        if "children" in row:
            assert_explained(row["children"], row["change_bytes"])


@pytest.mark.parametrize(
    "pair",
    [
        LAYERS,
        [MODULES / "20230524/x86_64.vmfb", X86],
        [MODULES / "3.5.0/x86_64_stripped.vmfb", MODULES / "3.14.0/multi_target_flat.vmfb"],
        [MODULES / "3.14.0/no_dispatch.vmfb", MODULES / "3.14.0/two_x86_variants.vmfb"],
    ],
    ids=["layers", "releases", "stripped", "from-nothing"],
)
def test_explanation_adds_up_at_every_level(pair):
    [module] = as_data("diff", *pair).json["modules"]
    assert_explained(module["explanation"], pair[1].stat().st_size - pair[0].stat().st_size)


def test_kernels_that_cancel_out_are_still_shown():
    sides = (
        report(entry("m", [("a_dispatch_0", a), ("b_dispatch_0", 900 - a)])) for a in (100, 800)
    )
    out = cli("diff", *map(save, ("base.json", "new.json"), sides)).out
    assert "+700 B" in out
    assert "-700 B" in out


def test_commits_are_named_at_the_top_and_a_newer_base_is_pointed_out():
    base = save(
        "base.json", report(entry("m"), commit="aaa111", commit_time="2026-02-01T00:00:00Z")
    )
    new = save("new.json", report(entry("m"), commit="bbb222", commit_time="2026-01-01T00:00:00Z"))
    lines = cli("diff", base, new).out.splitlines()
    assert ["aaa111" in lines[1], "bbb222" in lines[2], "swapped" in lines[3]] == [True] * 3


@pytest.mark.parametrize("absent", [[], ["name"], ["name", "gen_config_id"]], ids=str)
def test_retired_reports_of_each_period_against_a_build_folder(absent):
    retired = json.loads((E2E / "expected_report.json").read_text())
    for each in retired["compilation_statistics"]:
        for key in absent:
            del each["compilation_info"][key]
        if absent:
            each["ir_stats"] = {"stream_dispatch_count": -1}
    result = as_data(
        "diff", write("old.json", json.dumps(retired)), E2E, "--fail-on-regression"
    ).json
    assert [module["status"] for module in result["modules"]] == ["unchanged"] * 8
    count = result["modules"][0]["metrics"]["stream_dispatch_count"]
    assert (count["base"], count["verdict"]) == (
        (None, "inconclusive") if absent else (2, "unchanged")
    )


def test_unreadable_module_in_a_folder_is_listed_and_exits_3():
    for side in ("a", "b"):
        shutil.copytree(DATA / "pairs" / "layers", side)
    write("b/new.vmfb", "")
    modules = as_data("diff", "a", "b", code=3).json["modules"]
    assert [(m["name"], m["status"]) for m in modules] == [
        ("new.vmfb", "failed"),
        ("base.vmfb", "unchanged"),
    ]


def test_report_of_a_later_schema_is_refused():
    write("new.json", '{"schema_version": 2, "compilation_statistics": {}}')
    assert "upgrade collect-stats" in cli("diff", X86, "new.json", code=3).err


MATMUL, ADD = [("main_dispatch_0_matmul", 900)], [("main_dispatch_0_add", 100)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (entry("b.vmfb", ADD), entry("b_v2.vmfb", MATMUL, const=90_000)),
        (entry("x/b.vmfb", ADD), entry("y/b.vmfb", MATMUL, const=90_000)),
        (entry("b.vmfb", ADD), entry("z.vmfb", ADD, const=90_000)),
    ],
    ids=["name", "folder", "kernels"],
)
def test_renamed_module_is_judged_though_a_larger_one_went(before, after):
    base = report(entry("same"), before, entry("huge", const=10**6))
    result = diff(base, report(entry("same"), after), "--fail-on-regression", code=1)
    assert [result["modules"][0][key] for key in ("base_name", "name")] == [before.name, after.name]
    assert before.name in result["missing"]


def test_module_that_is_only_renamed_passes_both_gates():
    sides = (report(entry("same"), entry(name, ADD)) for name in ("old", "new"))
    result = diff(*sides, "--fail-on-regression", "--fail-on-missing")
    assert result["notes"] == ["old is renamed to new."]


def test_modules_that_went_and_came_are_judged_by_their_sums():
    base = report(entry("same"), entry("whole", const=100_000))
    for size, code in ((45_000, 0), (60_000, 1)):
        new = report(entry("same"), entry("encoder", const=size), entry("decoder", const=size))
        result = diff(
            base,
            new,
            "--fail-on-regression",
            "--threshold=vm_component_bytes=off",
            "--threshold=total_dispatch_component_bytes=off",
            "--threshold=overhead_bytes=off",
            code=code,
        )
        change = result["replaced"]["metrics"]["const_component_bytes"]
        assert (change["base"], change["new"], result["regressed"]) == (100_000, 2 * size, code)
    text = " ".join(cli("diff", "base.json", "new.json").out.split())
    assert "const size [2 added for 1 removed]" in text
    assert "no metric regressed" not in text
    grown = report(*base.compilation_statistics, entry("more"))
    assert diff(base, grown, "--fail-on-regression")["replaced"] is None
