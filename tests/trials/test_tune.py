"""`tune`, with the real compiler and runtime. A short table keeps the searches quick."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

import collect_stats
from collect_stats.trials.tunables import Tunable
from tests.support.commands import COMPILER, TOOL, as_data, cli, compile_module
from tests.support.compilers import script
from tests.support.running import DROPS_WEIGHTS, HALVES_FLOATS, dense_onnx, matmuls
from tests.trials.test_compare import SAME, SMALLER, budget

WIDE = "--iree-llvmcpu-target-cpu=host"
ALL_GOALS = frozenset({"latency", "size", "ram", "compile time"})


@pytest.fixture
def table(monkeypatch):
    entries = []
    monkeypatch.setattr("collect_stats.api.tuning.tunables_for", lambda *_: entries)
    return entries


def test_the_winner_works_is_lean_and_its_flags_give_the_same_module(table):
    tries = [DROPS_WEIGHTS, f"{SAME} {SMALLER}", "--iree-no-such-flag"]
    options = {"tries": tries, "save_flags": "best.flags", "out_dir": "out"}
    found = collect_stats.tune_flags(matmuls("m.mlir"), "file_bytes", **options)
    assert (found.passed, found.best.flags, found.best.status) == (True, (SMALLER,), "ok")
    assert (found.tuning.is_proved, found.tuning.ending) == (True, "converged")
    by_flags = {each.flags: each for each in found.trials}
    assert by_flags[DROPS_WEIGHTS,].status == "does not run"
    assert by_flags[DROPS_WEIGHTS,].metrics["file_bytes"] < found.best.metrics["file_bytes"]
    [gain] = found.tuning.gains
    assert (gain.flags, gain.change.base) == ((SMALLER,), by_flags[()].metrics["file_bytes"])
    assert all(each.status == "ok" for each in found.front)
    assert min(each.metrics["file_bytes"] for each in found.front) == gain.change.new
    by_hand = compile_module("m.mlir", "by_hand.vmfb", "@best.flags")
    assert by_hand.read_bytes() == Path("out/m_x86_64/module.vmfb").read_bytes()
    [entry] = as_data("run", "m.mlir", "--flag=@best.flags").entries.values()
    assert entry["module_component_sizes"]["file_bytes"] == gain.change.new

    again = collect_stats.tune_flags("m.mlir", "file_bytes", tries=tries[:2])
    assert (again.best.flags, again.tuning.compiles) == ((SMALLER,), 0)


def test_flags_that_only_help_together_are_found(table):
    pair = ("--iree-opt-const-eval=true", "--iree-opt-const-expr-hoisting=true")
    both = (
        f'case "$*" in *eval=true*hoisting=true*|*hoisting=true*eval=true*) more={SMALLER};; esac'
    )
    compiler = script("compiler", f'{both}\nexec {COMPILER} "$@" $more').absolute()
    found = collect_stats.tune_flags(matmuls("m.mlir"), "file_bytes", tries=pair, compiler=compiler)
    assert {*found.best.flags} == {*pair}


def test_hardware_and_precision_need_leave_and_their_gain_is_told(table):
    table.append(Tunable(((WIDE,),), "Wider vectors.", ALL_GOALS, frozenset(), "hardware"))
    table.append(Tunable(((HALVES_FLOATS,),), "Halves.", ALL_GOALS, frozenset(), "precision"))
    found = collect_stats.tune_flags(matmuls("m.mlir", 128), "latency_us")
    assert [each.flags for each in found.trials] == [()]
    assert found.to_text().startswith("Nothing beats the default")
    hardware, _ = found.tuning.allowing
    assert (hardware.allow, hardware.flags, hardware.change.percent < 0) == (
        "hardware",
        (WIDE,),
        True,
    )
    allowed = collect_stats.tune_flags("m.mlir", "latency_us", allow="hardware")
    assert (allowed.best.flags, allowed.best.is_rough) == ((WIDE,), False)
    assert allowed.best.changes["latency_us"].interval_percent[1] < 0


def test_a_missed_budget_shows_the_nearest_miss_and_saves_nothing(table):
    options = {"tries": SMALLER, "budgets": budget(file_bytes=1000), "save_flags": "best.flags"}
    found = collect_stats.tune_flags(matmuls("m.mlir"), "latency_us", **options)
    assert (found.exit_code, found.best, found.tuning.nearest.flags) == (1, None, (SMALLER,))
    assert "file size is" in found.tuning.nearest.reason
    assert not Path("best.flags").exists()

    options["budgets"] = budget(file_bytes=found.tuning.nearest.metrics["file_bytes"])
    kept = collect_stats.tune_flags("m.mlir", "latency_us", **options)
    assert (kept.passed, kept.best.flags) == (True, (SMALLER,))
    assert kept.tuning.gains[0].without.status == "over budget"


def test_a_compile_that_hangs_is_given_up(table):
    compiler = script("compiler", f'case "$*" in *{SAME}*) sleep 600;; esac\nexec {COMPILER} "$@"')
    found = collect_stats.tune_flags(
        matmuls("m.mlir"), "file_bytes", tries=SAME, compiler=compiler.absolute()
    )
    assert (found.best.flags, found.trials[1].status) == ((), "does not compile")
    assert "timed out" in found.trials[1].reason


def test_compile_time_is_compared_in_turns(table):
    spin = "python3 -c 'import time\nwhile time.process_time() < 0.5: pass'"
    body = f'case "$*" in --*|*{SAME}*) ;; *) {spin};; esac\nexec {COMPILER} "$@"'
    compiler = script("compiler", body).absolute()
    found = collect_stats.tune_flags(matmuls("m.mlir", 8), "cpu_ms", tries=SAME, compiler=compiler)
    assert found.best.flags == (SAME,)
    assert found.best.changes["cpu_ms"].interval_percent[1] < 0


def test_another_target_is_tuned_for_size_but_not_for_latency(table):
    options = {"targets": "riscv64", "tries": [SMALLER, DROPS_WEIGHTS]}
    found = collect_stats.tune_flags(matmuls("m.mlir"), "file_bytes", **options)
    assert (found.best.flags, found.best.outputs) == ((SMALLER,), "checked on a stand-in")
    assert (
        "--launcher"
        in cli("tune", "m.mlir", "--target=riscv64", "--minimize=latency_us", code=2).err
    )


def test_ctrl_c_gives_the_best_so_far():
    argv = [*TOOL, "tune", matmuls("m.mlir"), "--minimize=file_bytes", f"--try={SMALLER}"]
    argv += ["--time-limit=600", "--save-flags=best.flags", "-o", "out.json"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as tuning:
        assert "file size" in next(line for line in tuning.stderr if line.startswith("after"))
        tuning.send_signal(signal.SIGINT)
        assert tuning.wait(120) == 130
    found = json.loads(Path("out.json").read_text())
    assert (found["tuning"]["ending"], found["tuning"]["is_proved"]) == ("interrupted", False)
    assert {*found["best"]["flags"]} <= {*Path("best.flags").read_text().split()}
    assert found["best"]["changes"]["file_bytes"]["change"] < 0
    assert "not proved" in cli("render", "out.json").out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("--minimize=latency",), 2, "did you mean 'latency_us'"),
        (("--minimize=file_bytes", "--no-execute"), 2, "a broken one cannot win"),
        (
            ("--minimize=file_bytes", "--target=vmvx", "--target=host"),
            2,
            "one model for one target",
        ),
        (("--minimize=file_bytes",), 2, "give --input=1x64xf32"),
        (("--minimize=file_bytes", "--save-flags=net.onnx"), 2, "net.onnx"),
        (("--minimize=file_bytes", "--time-limit=0.01"), 3, "raise --time-limit"),
        (("--minimize=file_bytes", "--input=1x64xf32", f"--flag={HALVES_FLOATS}"), 3, "is failed"),
    ],
)
def test_what_cannot_be_tuned_is_refused(arguments, code, message):
    assert message in cli("tune", dense_onnx(batch="n"), *arguments, code=code).err
