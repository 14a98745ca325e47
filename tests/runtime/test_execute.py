"""Running modules with IREE's own runtime."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import collect_stats
from tests.support.commands import as_data, build, cli, compile_module
from tests.support.compilers import EXPORT, weighty_model
from tests.support.data import DATA
from tests.support.files import write
from tests.support.running import (
    DROPS_WEIGHTS,
    HALVES_FLOATS,
    LOWERS_PRECISION,
    dense_onnx,
    elementwise,
    executed,
    launcher,
    matmuls,
    onnx_model,
)

HOST = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host")
GENERIC = "--iree-llvmcpu-target-cpu=generic"


def bare(name, operation="arith.addf %a, %a", kind="4xf32"):
    """A module whose model is gone."""
    module = compile_module(model := elementwise("gone.mlir", operation, kind), name, *HOST)
    model.unlink()
    return module


def test_a_bare_module_runs_and_its_kernels_add_up_to_the_call():
    compile_module(matmuls("m.mlir", 256, 3), "m.vmfb", *HOST)
    [entry] = as_data("module-sizes", "m.vmfb", "--execute").entries.values()
    ran = entry["execution"]
    assert (ran["status"], ran["function"], ran["inputs"]) == ("ok", "main", ["256x256xf32"])
    assert (ran["clock"], ran["threads"], ran["reference"], ran["max_error"]) == (
        "cpu",
        1,
        None,
        None,
    )
    assert ran["latency_us"] > 0
    assert ran["resident_bytes"] > 256 * 256 * 4
    assert len(ran["latency_us_samples"]) >= 3
    assert {k["name"] for k in ran["kernels"]} == {k["name"] for k in entry["module"]["kernels"]}
    assert sum(each["calls"] for each in ran["kernels"]) == 3
    inside = sum(each["time_us"] for each in ran["kernels"])
    assert inside + ran["outside_kernels_us"] == pytest.approx(ran["latency_us"], rel=0.05)
    assert inside > ran["outside_kernels_us"]


def test_a_long_call_is_sampled():
    generic = compile_module(matmuls("m.mlir", 384, 3), "m.vmfb", HOST[0], GENERIC)
    ran = executed("module-sizes", generic)
    assert ran["kernel_samples"] >= 30
    assert sum(each["calls"] for each in ran["kernels"]) == 3
    assert min(each["time_us"] for each in ran["kernels"]) > ran["outside_kernels_us"]


def test_reading_a_file_never_runs_it():
    spy, module = launcher("touch /no/such/file"), bare("m.vmfb")
    write("b.toml", "[[budget]]\nmatch = '*'\nlatency_us = 1000000")
    assert as_data("module-sizes", module).entries["m.vmfb"]["execution"] is None
    assert (
        as_data("check", module, "--budgets", "b.toml", code=1).json["results"][0]["used"] is None
    )
    assert as_data("check", module, "--budgets", "b.toml", "--execute").json["passed"]
    assert "goes with --execute" in cli("module-sizes", module, "--launcher", spy, code=2).err


def test_a_saved_report_runs_nothing_that_it_names():
    cli("module-sizes", bare("m.vmfb"), "-o", "m.json")
    said = cli("diff", "m.json", "m.json", "--execute").err
    assert "m.vmfb: is not run: it is in a report that was saved without --execute" in said


def test_an_onnx_model_is_held_against_onnx_runtime():
    ran = executed("run", dense_onnx())
    assert (ran["status"], ran["function"], ran["reference"]) == ("ok", "net", "onnxruntime")
    assert 0 < ran["max_error"] < 1e-5
    strict = executed("run", "net.onnx", "--tolerance", "0", code=3)
    assert (strict["status"], strict["max_error"]) == ("wrong", ran["max_error"])
    assert "differs from ONNX Runtime's" in strict["reason"]


def test_a_build_is_held_against_the_model_that_it_was_made_from():
    write("s.toml", f"models = ['{dense_onnx()}']\ntargets = ['x86_64']")
    cli("generate", "s.toml", "--out", "project")
    build("project")
    assert executed("collect", "build")["reference"] == "onnxruntime"


@pytest.mark.parametrize(("make", "flag"), [(dense_onnx, HALVES_FLOATS), (matmuls, DROPS_WEIGHTS)])
def test_a_smaller_module_that_does_not_work_has_failed(make, flag):
    model = make("net.onnx" if make is dense_onnx else "net.mlir")
    ran = executed("run", model, f"--flag={flag}", code=3)
    assert (ran["status"], ran["latency_us"]) == ("failed", None)
    assert ran["reason"]
    cli("run", model, f"--flag={flag}", "--baseline-flag=", code=3)
    cli("run", model, f"--flag={flag}", "--baseline-flag=", "--no-execute")


def test_lost_precision_is_wrong_against_the_baseline_unless_tolerated():
    comparison = ("run", matmuls("m.mlir"), "--baseline-flag=")
    comparison += tuple(f"--flag={each}" for each in LOWERS_PRECISION)
    assert "differs from the baseline's" in cli(*comparison, code=3).out.replace("\n", " ")
    cli(*comparison, "--tolerance", "0.05")


def test_other_models_differ_without_a_verdict_but_a_new_nan_is_wrong():
    bare("double.vmfb"), bare("square.vmfb", "arith.mulf %a, %a"), bare("nan.vmfb", "math.log %a")
    assert '"max_error"' in as_data("diff", "double.vmfb", "square.vmfb", "--execute").out
    cli("diff", "double.vmfb", "square.vmfb", "--execute", "--tolerance", "0.01", code=3)
    assert "NaN" in cli("diff", "double.vmfb", "nan.vmfb", "--execute", code=3).out


def test_a_tolerance_without_a_reference_does_not_pass():
    said = cli("module-sizes", bare("m.vmfb"), "--execute", "--tolerance", "1", code=3).err
    assert "m.vmfb: --tolerance cannot be applied" in said


@pytest.mark.parametrize(
    ("misdeed", "limit", "reason"),
    [
        ("kill -SEGV $$", (), "crashed (SIGSEGV)"),
        ("sleep 60", ("--timeout", "0.5"), "timed out after 0.5 s"),
        (
            "python -c 'import time; x = b\"x\" * 200_000_000; time.sleep(60)'",
            ("--memory-limit", "100MiB"),
            "went over the memory limit of 100.0 MiB",
        ),
    ],
)
def test_a_crash_or_a_hang_is_a_result(misdeed, limit, reason):
    ran = executed("module-sizes", bare("m.vmfb"), "--launcher", launcher(misdeed), *limit, code=3)
    assert (ran["status"], ran["reason"]) == ("failed", reason)


def test_a_dynamic_shape_asks_for_an_input_that_can_be_pasted():
    ran = executed("run", dense_onnx(batch="batch"))
    assert (ran["status"], ran["latency_us"]) == ("not run", None)
    ran = executed("run", "net.onnx", *ran["reason"].partition("; give ")[2].split())
    assert (ran["status"], ran["inputs"]) == ("ok", ["1x64xf32"])
    np.save("x.npy", np.ones((3, 64), "f4"))
    assert executed("run", "net.onnx", "--input", "@x.npy")["inputs"] == ["3x64xf32"]
    assert "argument 1 of net is ?x64xf32" in cli("run", "net.onnx", "--input=3xf32", code=3).err
    assert "it exports net" in cli("run", "net.onnx", "--function=main", code=3).err


def test_seeded_integers_neither_index_past_a_table_nor_divide_by_zero():
    graph = "net (int64[8] i) => (float[8,4] y) {y = Gather(table, i)}"
    one_row = onnx_model("one_row.onnx", graph, table=np.ones((1, 4), "f4"))
    assert executed("run", one_row)["max_error"] == 0
    divides = write(
        "divides.mlir",
        "func.func @main(%a: tensor<64xi32>, %b: tensor<64xi32>) -> tensor<64xi32> {\n"
        "%r = arith.divsi %a, %b : tensor<64xi32>\nreturn %r : tensor<64xi32>\n}",
    )
    assert executed("run", divides)["status"] == "ok"


def test_outputs_that_numpy_lacks_are_still_compared():
    model = elementwise("m.mlir", "arith.addf %a, %a", "4xbf16")
    [module] = as_data("run", model, "--baseline-flag=").json["modules"]
    assert module["metrics"]["max_error"]["new"] == 0


def test_parameter_files_are_passed():
    model = weighty_model("m.mlir", 1)
    assert executed("run", model, f"--flag={EXPORT}", "--out-dir", "out")["status"] == "ok"
    shutil.copy(next(Path("out").glob("*/module.vmfb")), "alone.vmfb")
    assert "give that with --parameters" in executed("module-sizes", "alone.vmfb")["reason"]
    weights = next(Path("out").glob("*/weights.irpa"))
    assert executed("module-sizes", "alone.vmfb", "--parameters", weights)["status"] == "ok"


def test_a_budget_on_latency_runs_even_a_cached_module_afresh():
    model = matmuls("m.mlir")
    write("b.toml", "[[budget]]\nmatch = '*'\nlatency_us = 1")
    first = executed("run", model)
    [gated] = as_data("run", model, "--budgets", "b.toml", code=1).entries.values()
    assert (gated["measurement"]["cached"], gated["execution"]["status"]) == (True, "ok")
    assert gated["execution"]["load_us_samples"] != first["load_us_samples"]
    [plain] = as_data("run", model).entries.values()
    assert (plain["measurement"]["cached"], plain["execution"]) == (True, None)


def test_several_threads_are_timed_by_the_wall():
    ran = executed("run", matmuls("m.mlir"), "--threads", "2")
    assert (ran["status"], ran["threads"], ran["clock"], ran["load_us"]) == ("ok", 2, "wall", None)


def test_a_runtime_of_another_release_does_not_blame_the_module():
    ran = executed("module-sizes", DATA / "modules" / "20241104" / "x86_64.vmfb")
    assert ran["status"] == "not run"
    assert "is of another release" in ran["reason"]


def test_python_runs_modules_too():
    [entry] = collect_stats.size_modules(bare("m.vmfb"), execute=True).compilation_statistics
    assert entry.execution.status == "ok"
    with pytest.raises(collect_stats.CollectStatsError, match="did you mean 'execute'"):
        collect_stats.size_modules("m.vmfb", exceute=True)
    with pytest.raises(collect_stats.CollectStatsError, match="has no iree-run-module"):
        collect_stats.size_modules("m.vmfb", execute=True, runtime=".")
