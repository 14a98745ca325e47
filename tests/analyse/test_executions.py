"""Judging and showing modules that were run, from saved reports."""

import csv
import io
import math
import random
from pathlib import Path

import pytest
from msgspec.structs import replace

import collect_stats
from collect_stats.analyse.diff.compare import compare
from collect_stats.errors import FormatError
from collect_stats.model.execution import Execution, KernelRun
from collect_stats.model.metrics import Threshold, median
from collect_stats.model.profile import KernelTime, Profile, SourceLine
from collect_stats.model.quantities import parse_limit
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.data import DATA
from tests.support.files import save, write

MATMUL, SOFTMAX = "main_dispatch_0_matmul_8x8x8_f32", "main_dispatch_1_softmax_8x8xf32"
FAILED = Execution("failed", "INVALID_ARGUMENT; element type mismatch")
WRONG = Execution("wrong", "output 1 has a NaN", latency_us=10, reference="onnxruntime")
UNRUN = Execution("not run", "there is no cuda device here")
NARROW = {"COLUMNS": "80"}


def timed(*samples, **fields):
    facts = {"clock": "cpu", "threads": 1, "host": "a", "runtime": "3.14.0"} | fields
    return Execution("ok", latency_us=median(samples), latency_us_samples=samples, **facts)


def split(matmul_us, softmax_us, names=(MATMUL, SOFTMAX), **fields):
    kernels = tuple(map(KernelRun, names, (matmul_us, softmax_us)))
    whole = matmul_us + softmax_us + 10
    return timed(whole - 1, whole, whole + 1, kernels=kernels, outside_kernels_us=10, **fields)


def ran(execution, const=9000, name="net", names=(MATMUL, SOFTMAX)):
    return replace(
        entry(name, list(zip(names, (500, 300), strict=True)), const=const), execution=execution
    )


def diffed(base, new, **thresholds):
    [module] = compare(report(ran(base)), report(ran(new)), thresholds).modules
    return module


def headline(result):
    return result.to_text("markdown").partition("\n")[0].replace("`", "")[6:]


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        *((text, "us", 1500) for text in ("1500", "1.5ms", "1500 us", "1500 µs", "0.0015 S")),
        ("1e-05", "ratio", 1e-5),
        (".5", "ratio", 0.5),
    ],
)
def test_limits_as_people_type_them(text, unit, expected):
    assert parse_limit(text, unit) == expected


@pytest.mark.parametrize("text", ["nan", "inf", "-1", "1e999", "5%", "1 ms", ""])
def test_an_error_limit_that_could_never_fail_is_refused(text):
    with pytest.raises(FormatError):
        parse_limit(text, "ratio")


def test_turns_find_a_tenth_although_the_machine_jumps_by_a_third():
    chance = random.Random(0)

    def verdict(factor):
        speeds = [chance.choice([1000, 1300]) for _ in range(8)]
        base, new = (
            timed(*(round(s * f * math.exp(chance.gauss(0, 0.025))) for s in speeds), turns="t")
            for f in (1, factor)
        )
        return diffed(base, new).metrics["latency_us"].verdict

    assert [verdict(1.1) for _ in range(100)].count("regressed") >= 95
    assert not {verdict(1) for _ in range(100)} & {"regressed", "improved"}


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        (timed(100, 101, 102, turns="t"), timed(130, 131, 133, turns="t"), "regressed"),
        (timed(100, 101, 102, turns="t"), timed(130, 131, 133, turns="u"), "unchanged"),
        (timed(100, 101, 102), timed(130, 131, 133), "unchanged"),
        (timed(100, 101, 102), timed(200, 201, 202), "regressed"),
        (timed(7, 7, 7, turns="t"), timed(8, 8, 8, turns="t"), "unchanged"),
        (timed(7, 7, 7, turns="t"), timed(9, 9, 9, turns="t"), "regressed"),
    ],
)
def test_only_turns_get_the_narrow_threshold(base, new, verdict):
    sides = report(ran(base)), report(ran(new))
    assert compare(*sides, {}, interleaved=True).modules[0].metrics["latency_us"].verdict == verdict


def test_load_time_and_error_count_only_if_asked():
    base, new = timed(9, load_us=100, max_error=1e-7), timed(9, load_us=900, max_error=3e-6)
    assert not diffed(base, new).regressed
    change = diffed(base, new, max_error=Threshold(amount=1e-6)).metrics["max_error"]
    assert (change.verdict, change.change) == ("regressed", 2.9e-6)


@pytest.mark.parametrize(
    ("base", "new", "code", "said"),
    [
        (timed(90), FAILED, 3, "net fails to run: INVALID_ARGUMENT"),
        (None, WRONG, 3, "net gives wrong outputs: output 1 has a NaN"),
        (WRONG, FAILED, 3, "In the baseline, net gives wrong outputs"),
        (FAILED, FAILED, 0, "The baseline was already broken"),
        (WRONG, WRONG, 0, "The baseline was already broken"),
    ],
)
def test_a_broken_module_is_never_improved(base, new, code, said):
    result = collect_stats.diff_reports(report(ran(base)), report(ran(new, const=10)))
    assert (result.exit_code, result.passed) == (code, code == 0)
    assert headline(result).startswith(("net fails", "net gives"))
    assert said in headline(result)
    assert not {"improved", "smaller", "passed"} & {*result.to_text().split()}
    assert "improved" not in result.to_text("json")
    result.save("d.json")
    assert collect_stats.load_result("d.json").to_text() == result.to_text()


def test_broken_modules_that_replace_others_do_not_improve_the_sum():
    kept = ran(timed(9), name="kept")
    came = [ran(FAILED, 10, name, ("x" + name, "y")) for name in "ab"]
    result = collect_stats.diff_reports(
        report(kept, ran(None, 90_000, "gone")), report(kept, *came)
    )
    assert result.exit_code == 3
    assert result.replaced.metrics["file_bytes"].verdict == "inconclusive"
    assert headline(result).startswith("2 modules are broken. a fails to run")


def test_a_broken_module_is_within_no_budget():
    save("r.json", report(ran(FAILED), ran(timed(9), name="fine")))
    budgets = write(
        "b.toml", "[[budget]]\nfile_bytes = '1M'\n[[budget]]\nsum = true\nfile_bytes = '1M'"
    )
    before = budgets.read_text()
    checked = as_data("check", "r.json", "--budgets", budgets, code=3)
    assert {each["name"]: each["status"] for each in checked.json["results"]} == {
        "net": "broken",
        "fine": "ok",
        "[sum of 2 modules]": "broken",
    }
    assert "net: fails to run: INVALID_ARGUMENT" in checked.err
    assert headline(collect_stats.check_budgets("r.json", budgets)).startswith("net fails to run")
    assert "not updated" in cli("check", "r.json", "--budgets", budgets, "--update", code=3).err
    assert budgets.read_text() == before
    loaded = collect_stats.load_report("r.json")
    assert not loaded.passed
    assert '"net' not in loaded.to_text("bencher") + loaded.to_text("github-benchmark")


@pytest.mark.parametrize(
    ("execution", "said"),
    [(UNRUN, "nothing could be run"), (timed(9, stand_in=True), "only a stand-in was run")],
)
def test_without_a_run_no_limit_on_latency_passes(execution, said):
    side, budgets = report(ran(execution)), write("b.toml", "[[budget]]\nlatency_us = '1 s'")
    for result in (
        collect_stats.check_budgets(side, budgets),
        collect_stats.diff_reports(side, side, thresholds={"latency_us": "5%"}),
    ):
        assert result.exit_code == 1
        assert said in headline(result)


def test_update_keeps_the_units_of_run_time_budgets():
    budgets = write("b.toml", "[[budget]]\nlatency_us = '9 ms'\nmax_error = 1e-3\n")
    side = report(ran(timed(2000, max_error=6.8e-7)))
    assert collect_stats.check_budgets(side, budgets, update=True, headroom="10%").passed
    assert budgets.read_text() == "[[budget]]\nlatency_us = '2.2 ms'\nmax_error = 7.48e-07\n"


def test_a_slowdown_is_in_the_headline_and_its_kernel_is_named():
    names = ("main_dispatch_1_matmul_8x8x8_f32", "main_dispatch_2_softmax_8x8xf32")
    base = ran(split(690, 300, kernel_samples=800, turns="t"))
    new = ran(split(6600, 390, names, kernel_samples=800, turns="t"), 6000, names=names)
    result = collect_stats.diff_reports(report(base), report(new))
    assert "smaller (15.9 KiB to 13.0 KiB), but 7.0 times slower" in headline(result)
    found = [(k.base, k.new, k.change_us) for k in result.modules[0].kernel_times if k.finding]
    assert found == [(MATMUL, names[0], 5910)]
    assert result.to_frame("kernel_times")["change_us"].tolist() == [5910, 90]
    for form in ("table", "markdown", "html"):
        assert "Latency change of" in result.to_text(form)


def test_noise_in_sampled_shares_names_no_kernel():
    chance = random.Random(0)

    def sampled():
        hits = sum(chance.random() < 0.1 for _ in range(200))
        return split(5 * hits, 1000 - 5 * hits, kernel_samples=200)

    assert not any(k.finding for _ in range(100) for k in diffed(sampled(), sampled()).kernel_times)


def test_unlike_conditions_are_said():
    new = timed(9, host="b", launcher="qemu", device="llvmpipe (LLVM 15)", inputs=("2xf32",))
    result = collect_stats.diff_reports(report(ran(timed(9))), report(ran(new)))
    notes = " ".join(result.notes)
    for words in ("host (a to b)", "inputs (none to 2xf32)", "launcher qemu", "software device"):
        assert words in notes
    assert result.to_frame()["unlike_conditions"].item() == "host,device,launcher,inputs"


@pytest.mark.parametrize(
    ("base", "new", "steps"),
    [
        (("17.0", 6), ("17.0", 7), "hal 6 to 7"),
        (("17.0", 7), ("16.0", 6), "bytecode 17.0 to 16.0"),
        (("17.9", 9), ("17.10", 10), "bytecode 17.9 to 17.10, hal 9 to 10"),
        (("17.1", 7), ("17.0", 6), None),
    ],
)
def test_a_diff_says_first_that_the_runtime_must_change(base, new, steps):
    def side(bytecode, hal):
        own = entry("net")
        module = replace(own.module, requires={"bytecode": bytecode, "hal": hal})
        return report(replace(own, module=module))

    start = f"The deployed runtime must change too ({steps})" if steps else "net is unchanged"
    assert headline(collect_stats.diff_reports(side(*base), side(*new))).startswith(start)


def test_real_modules_show_what_they_require():
    old, new = (DATA / "signatures" / f"{release}.vmfb" for release in ("3.5.0", "3.10.0"))
    assert cli("diff", old, new).out.startswith("The deployed runtime must change too")
    assert "bytecode 16.0, hal 6" in cli("module-sizes", new).out


def test_one_row_has_a_kernels_share_size_compile_time_and_source():
    source = SourceLine(path="net.mlir", line=9, operation=None)
    profile = Profile(900, kernels=(KernelTime(MATMUL, 420, source),))
    save("r.json", report(replace(ran(split(750, 240)), profile=profile)))
    lines = cli("render", "r.json", env=NARROW).out.splitlines()
    assert f"75.0% 750 µs 500 B 0.42 s net.mlir:9 {MATMUL}" in [" ".join(x.split()) for x in lines]
    assert max(map(len, lines)) <= 80
    row = collect_stats.load_report("r.json").to_frame("kernels").iloc[0]
    columns = ["call_share", "bytes", "compile_cpu_ms", "source"]
    assert row[columns].tolist() == [0.75, 500, 420, "net.mlir:9"]
    by_kernel = collect_stats.load_result("r.json", by="kernel")
    assert "75.0%" in by_kernel.to_text()
    rows = csv.DictReader(io.StringIO(by_kernel.to_text("csv")))
    assert {row["name"]: row["time_us"] for row in rows}[MATMUL] == "750"


def test_a_history_holds_calls_and_takes_a_broken_module_for_a_failure():
    entries = [
        ran(timed(100, max_error=1e-7)),
        ran(FAILED, 10),
        ran(timed(100, host="b", max_error=3e-7)),
    ]
    paths = [save(f"{n}.json", report(each, commit=f"c{n}")) for n, each in enumerate(entries)]
    assert "has 1 broken module" in cli("history", "add", *paths).err
    found = as_data("history", "changes")
    assert found.json["changes"] == []
    [failure] = found.json["failures"]
    assert (failure["commits"], failure["fixed_commit"]) == (["c1"], "c2")
    assert "the calls differ in host" in found.err
    shown = as_data("history", "show", "--metric", "max_error")
    assert [point["value"] for point in shown.json["series"][0]["points"]] == [1e-7, 3e-7]
    Path("h.json").write_text(shown.out)
    assert "3e-07" in cli("render", "h.json").out
    exported = as_data("history", "export", "c1")
    assert exported.entries["net"]["execution"]["status"] == "failed"
