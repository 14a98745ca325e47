"""`compare`, with the real compiler and runtime."""

import csv
import io
from pathlib import Path

import pytest

import collect_stats
from tests.support.commands import COMPILER, as_data, cli
from tests.support.compilers import script
from tests.support.files import write
from tests.support.running import DROPS_WEIGHTS, LOWERS_PRECISION, dense_onnx, elementwise, matmuls

SMALLER, SAME = "--iree-llvmcpu-debug-symbols=false", "--iree-opt-const-eval=true"
BAD_VALUE = "--iree-opt-level=O9"


def budget(**limits):
    lines = "".join(f"{key} = {value}\n" for key, value in limits.items())
    return write("b.toml", f"[[budget]]\nmatch = '*'\n{lines}")


def test_every_kind_of_variant_is_a_row_and_every_format_shows_them():
    tries = [
        SMALLER,
        SAME,
        " ".join(LOWERS_PRECISION),
        DROPS_WEIGHTS,
        "--iree-no-such-flag",
        BAD_VALUE,
    ]
    files = [f"-oout.{each}" for each in ("json", "csv", "md", "html")]
    arguments = (*(f"--try={each}" for each in tries), *files, "--format", "table")
    shown = cli("compare", matmuls("m.mlir"), *arguments, "--out-dir=out", env={"COLUMNS": "80"})
    found = collect_stats.load_result("out.json")
    default, smaller, same, halved, dropped, unknown, uncompiled = found.trials
    assert [each.flags for each in found.trials] == [(), *(tuple(each.split()) for each in tries)]
    assert [each.status for each in found.trials] == [
        *["ok"] * 3,
        *("wrong", "does not run", "does not compile", "does not compile"),
    ]
    assert (default.model, default.target, found.best, found.steps) == ("m", "x86_64", None, ())
    for key in ("shipped_bytes", "loaded_peak_bytes", "latency_us", "cpu_ms"):
        assert default.metrics[key] > 0
        assert uncompiled.metrics[key] is None
    assert smaller.metrics["file_bytes"] == Path("out/m_x86_64/try_1/module.vmfb").stat().st_size
    assert smaller.changes["file_bytes"].change < 0
    assert (same.same_as, same.metrics["latency_us"]) == ("default", default.metrics["latency_us"])
    assert halved.metrics["max_error"] > 1e-4
    assert dropped.metrics["file_bytes"] < smaller.metrics["file_bytes"]
    assert halved.changes == dropped.changes == {}
    assert unknown.reason == f"{default.compiler} has no --iree-no-such-flag"
    assert "O9" in uncompiled.reason

    headline = " ".join(shown.out.partition("\nLatency")[0].split())
    assert "try 1 is" in headline.lower()
    assert headline.endswith("try 3 is wrong; try 4 does not run; 2 do not compile")
    assert max(map(len, shown.out.splitlines())) <= 80
    assert cli("render", "out.json", env={"COLUMNS": "80"}).out == shown.out
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert [row["status"] for row in rows] == [each.status for each in found.trials]
    assert all(
        SMALLER in Path(name).read_text().replace("\\", "") for name in ("out.md", "out.html")
    )
    assert list(found.to_frame()["file_bytes"][:2]) == [
        t.metrics["file_bytes"] for t in found.trials[:2]
    ]


def test_the_only_variant_within_budget_is_named_with_what_it_costs():
    compare = ("compare", matmuls("m.mlir", 128), "--target=host")
    generic = f"--try=--iree-llvmcpu-target-cpu=generic {SMALLER}"
    default, lean = as_data(*compare, generic).json["trials"]
    limit = lean["metrics"]["file_bytes"]
    assert limit < default["metrics"]["file_bytes"]
    said = " ".join(cli(*compare, generic, "--budgets", budget(file_bytes=limit)).out.split())
    assert said.startswith("Only try 1 keeps the budgets, but is")
    assert "slower" in said.partition("Latency")[0]
    missed = as_data(*compare, "--no-execute", "--budgets", budget(latency_us=10**9), code=1)
    assert missed.json["trials"][0]["reason"] == "latency is not known"


def test_exports_share_a_table_and_other_models_get_their_own():
    models = [dense_onnx("a.onnx"), dense_onnx("b.onnx", scale=1.01), dense_onnx("c.onnx", batch=3)]
    first, export, other = collect_stats.compare_variants(models).trials
    assert [each.status for each in (first, export, other)] == ["ok"] * 3
    assert first.group == export.group != other.group
    assert first.metrics["max_error"] < 1e-5 < export.metrics["max_error"]
    assert "file_bytes" in export.changes
    assert not other.changes
    assert collect_stats.compare_variants(models[:2], tolerance=1e-4).trials[1].status == "wrong"


def test_steps_go_both_ways_and_name_what_is_behind_them():
    def compiler(name, *flags):
        body = (
            f'case "$1" in --*) exec {COMPILER} "$@";; esac\nexec {COMPILER} "$@" {" ".join(flags)}'
        )
        return f"--compiler={script(name, body).absolute()}"

    wide = "--iree-llvmcpu-target-cpu-features=+avx2,+fma"
    compilers = [compiler("a"), compiler("b", wide), compiler("c", wide), compiler("d")]
    found = as_data("compare", matmuls("m.mlir"), *compilers, "--no-execute").json
    code = [each["metrics"]["total_dispatch_component_bytes"] for each in found["trials"]]
    steps = [each for each in found["steps"] if each["metric"] == "total_dispatch_component_bytes"]
    assert [(each["before"], each["after"]) for each in steps] == [(*code[:2],), (*code[2:],)]
    assert [each["compiler"] for each in steps] == [found["trials"][n]["compiler"] for n in (1, 3)]
    assert len({each["compiler"] for each in found["trials"]}) == 4
    assert sum(each["change"] for each in steps[0]["causes"]) == code[1] - code[0]
    assert all("matmul" in each["causes"][0]["name"] for each in steps)


def test_each_release_has_its_own_runtime_and_a_flag_that_it_lacks_is_named(real_releases):
    newer = "--iree-global-opt-data-tiling"
    found = collect_stats.compare_variants(dense_onnx(), newer, compiler=real_releases)
    assert [(each.name, each.status) for each in found.trials] == [
        ("3.5.0", "ok"),
        ("3.5.0, try 1", "does not compile"),
        ("3.10.0", "ok"),
        ("3.10.0, try 1", "ok"),
    ]
    assert found.trials[1].reason == f"3.5.0 has no {newer}"
    assert found.trials[2].metrics["latency_us"] > 0
    [step] = (each for each in found.steps if each.metric == "total_dispatch_component_bytes")
    assert (step.previous_compiler, step.compiler, step.flags) == ("3.5.0", "3.10.0", ())


def test_another_target_is_checked_on_a_stand_in():
    found = collect_stats.compare_variants(matmuls("m.mlir"), [[DROPS_WEIGHTS]], targets="riscv64")
    default, dropped = found.trials
    assert (default.outputs, default.metrics["latency_us"]) == ("checked on a stand-in", None)
    assert (dropped.status, dropped.reason[:13]) == ("does not run", "on a stand-in")
    assert found.passed


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("m.mlir", "--try", "O3"), 2, "'O3' is none"),
        (("m.mlir", "--try", "--a='b"), 2, "No closing quotation"),
        (
            ("m.mlir", "--budgets", "other.toml"),
            3,
            "other.toml: the budget for 'x' matches no module",
        ),
        (("m.mlir", "--tolerance", "0.1"), 3, "--tolerance cannot be applied"),
        (("gone.mlir",), 3, "gone.mlir: "),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, code, message):
    elementwise("m.mlir", "arith.addf %a, %a")
    write("other.toml", "[[budget]]\nmatch = 'x'\nfile_bytes = 1")
    assert message in cli("compare", *arguments, code=code).err
