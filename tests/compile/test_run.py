"""`run`: measuring, failing, stopping and comparing."""

import json
import os
import platform
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from collect_stats import Runner
from collect_stats.compile.pass_timing import slowest_passes
from collect_stats.toolchain.compiler import Toolchain
from tests.support.commands import COMPILER, TOOL, as_data, cli, compile_module, on_terminal
from tests.support.compilers import (
    EXPORT,
    calls,
    hanging_children,
    linker,
    model,
    release_waiting,
    script,
    wait_until,
    weighty_model,
    wrapper,
)
from tests.support.data import SOURCES
from tests.support.files import write

VMVX = ["--target", "vmvx"]
USUAL_OUTPUTS = ["module.vmfb", "scheduling_stats.json"]
STRIP = "--iree-vm-bytecode-module-strip-source-map=true"


@pytest.mark.quick
def test_measurement_with_repeats_passes_and_an_out_dir():
    argv = ["run", model(), "--repeat", 3, "--passes", "--out-dir", "out", f"--flag={STRIP}", *VMVX]
    entry = as_data(*argv).entries["add.mlir [vmvx]"]
    measured = entry["measurement"]
    assert measured["compiler_version"].split()[0] in subprocess.getoutput(
        f"{shlex.quote(COMPILER)} --version"
    )
    assert measured["flags"] == ["--iree-hal-target-backends=vmvx", STRIP]
    assert [len(measured[key]) for key in ("cpu_ms", "wall_ms", "peak_rss_bytes")] == [3] * 3
    assert min(measured["cpu_ms"]) > 0
    assert min(measured["peak_rss_bytes"]) > 30 << 20
    assert entry["compilation_time_ms"] == sorted(measured["wall_ms"])[1]
    assert entry["ir_stats"] == {"stream_dispatch_count": 1}
    assert len(measured["passes"]) == 10
    direct = compile_module("add.mlir", "direct.vmfb", *measured["flags"])
    assert Path(entry["module"]["path"]).read_bytes() == direct.read_bytes()
    assert re.search(r"s ±\d+% .* cached", cli(*argv).out)


def test_cost_is_that_of_the_whole_tree():
    measured = as_data("run", model("hungry.mlir"), "--compiler", wrapper(), *VMVX).entries[
        "hungry.mlir [vmvx]"
    ]["measurement"]
    assert measured["peak_rss_bytes"][0] > 600_000_000
    assert measured["cpu_ms"][0] > 1000


def test_sizes_do_not_depend_on_where_things_lie():
    paths = [model("a/net.mlir"), model(Path("a much/longer/folder/net.mlir").absolute())]
    entries = as_data("run", *paths, "--no-cache").entries
    assert [name.split()[0] for name in entries] == ["a/net.mlir", "folder/net.mlir"]
    first, second = (entry["module_component_sizes"] for entry in entries.values())
    assert first == second
    assert not Path("cache").exists()


def test_each_kind_of_failure_is_a_result_and_the_others_go_on():
    causes = {
        write("bad.mlir", "func.func @f( {"): "bad.mlir:1:14: error:",
        model("crash.mlir"): "crashed (SIGSEGV)",
        model("killed.mlir"): "memory runs out",
        model("hang.mlir"): "timed out after 8 s",
        model("silent.mlir"): "wrote no module",
    }
    argv = [
        "run",
        *causes,
        "gone.mlir",
        model("$(touch pwned) good.mlir"),
        "--compiler",
        wrapper(),
        *VMVX,
    ]
    result = as_data(*argv, "--timeout", 8, code=3)
    assert list(result.entries) == ["$(touch pwned) good.mlir [vmvx]"]
    *failures, missing = result.json["problems"]
    for problem, cause in zip(failures, causes.values(), strict=True):
        assert cause in problem["message"]
        assert Path(problem["log"]).exists()
    assert "No such file" in missing["message"]
    again = subprocess.run(shlex.split(failures[0]["command"]), capture_output=True, text=True)
    assert "error:" in again.stderr
    assert (hanging_children(), list(Path().rglob("pwned"))) == ([], [])
    assert cli("cache", "info", "--format", "json").json["entries"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_signal_leaves_no_compiler_and_keeps_finished_results(number):
    models = [model(), model("hang.mlir"), model("later.mlir")]
    argv = ["run", "--compiler", wrapper(), *VMVX, "--jobs", "1", "-o", "r.json"]
    with subprocess.Popen([*TOOL, *argv, *models], stderr=subprocess.DEVNULL) as process:
        wait_until(hanging_children)
        process.send_signal(number)
    if number == signal.SIGKILL:
        wait_until(lambda: not hanging_children())
    else:
        assert (process.returncode, hanging_children()) == (128 + number, [])
        report = json.loads(Path("r.json").read_text())
        assert len(report["compilation_statistics"]) == 1
        assert [problem["message"] for problem in report["problems"]] == ["interrupted"] * 2
    assert "cached" in cli(*argv, models[0]).err


def test_futures_and_cached_results_do_not_wait_for_a_running_compile():
    compiler = wrapper()
    cli("run", model(), "--compiler", compiler, *VMVX)
    with Runner(compiler=compiler, jobs=1) as runner:
        slow, cached = runner.submit(model("wait.mlir"), "vmvx"), runner.submit("add.mlir", "vmvx")
        dropped = runner.submit(model("dropped.mlir"), "vmvx")
        assert cached.result(60).compilation_statistics[0].measurement.cached
        assert (slow.done(), dropped.cancel()) == (False, True)
        release_waiting()
    assert not slow.result(0).compilation_statistics[0].measurement.cached
    assert [call[1] for call in calls()] == ["add.mlir", "wait.mlir"]


def test_progress_bar_on_a_terminal():
    shown = on_terminal(
        "run", model(), model("hang.mlir"), "--compiler", wrapper(), *VMVX, "--timeout", "5"
    )
    assert re.search(r"compiled .* CPU  add.*\[#+-+\] +1/2.*failed +hang", shown, re.DOTALL)


def test_baseline_is_interleaved_fresh_and_gates():
    old, new = wrapper("old"), wrapper("new")
    argv = ["run", model(), "--compiler", new, *VMVX]
    cli(*argv)
    diff = as_data(*argv, "--baseline-compiler", old, "--repeat", 3, "--out-dir", "out").json
    assert [{call[0] for call in calls()[i : i + 2]} for i in (1, 3, 5)] == [{"old", "new"}] * 3
    [module] = diff["modules"]
    assert module["metrics"]["file_bytes"]["verdict"] == "unchanged"
    assert len(module["metrics"]["cpu_ms"]["interval_percent"]) == 2
    assert (module["kernels"][0]["match"], len(diff["base"]["compilers"])) == ("exact", 1)
    assert sorted(os.listdir("out")) == ["base", "new"]

    out = cli(*argv, f"--baseline-flag={STRIP}", "--fail-on-regression", code=1).out
    assert f"Flags only in base: {STRIP}" in out
    assert "debug database" in out
    cli(*argv, "--fail-on-regression", code=2)
    cli(*argv, "--baseline-compiler", old, "--passes", code=2)


def test_unwritable_out_dir_loses_no_measurement():
    result = as_data("run", model(), *VMVX, "--out-dir", write("file", ""), code=3)
    assert (len(result.entries), "cannot be written" in result.err) == (1, True)


def test_budgets_gate_a_run():
    for limit, code in (("1 MiB", 0), ("1 KiB", 1)):
        write("b.toml", f"[[budget]]\nfile_bytes = '{limit}'\ncpu_ms = '10 min'")
        result = as_data("run", model(), *VMVX, "--budgets", "b.toml", code=code)
        assert (len(result.entries), result.json["budgets"]["passed"]) == (1, code == 0)


def test_flags_override_a_preset_or_stand_in_for_one():
    [entry] = as_data(
        "run", model(), "--target", "x86_64", "--flag=--iree-llvmcpu-target-cpu=znver3"
    ).entries.values()
    assert [flag for flag in entry["measurement"]["flags"] if "-cpu=" in flag] == [
        "--iree-llvmcpu-target-cpu=znver3"
    ]
    entries = as_data("run", "add.mlir", "--flag=--iree-hal-target-backends=cuda").entries
    assert list(entries["add.mlir [custom]"]["module"]["dispatch_bytes_by_target"]) == ["cuda"]
    assert "did you mean 'riscv64'" in cli("run", "add.mlir", "--target", "riscv_64", code=2).err


@pytest.mark.parametrize("flag", ["--iree-llvmcpu-target-cpu-features=host", "@host.flags"])
def test_host_features_take_the_place_of_the_presets_cpu(flag):
    write("host.flags", "--iree-llvmcpu-target-cpu-features host")
    target = "aarch64" if platform.machine() in ("arm64", "aarch64") else "x86_64"
    write("s.toml", f"models = ['{model()}']\ntargets = ['{target}']\nflags = ['{flag}']")
    for argv in (["s.toml"], ["add.mlir", f"--flag={flag}"]):
        [entry] = as_data("run", *argv).entries.values()
        assert "generic" not in str(entry["measurement"]["flags"])


def test_linker_in_the_current_folder():
    linker()
    flag = "--flag=--iree-llvmcpu-embedded-linker-path=./mylld"
    cli("run", model(), flag, "--out-dir", "out", "--repeat", 2)
    assert sorted(path.name for path in Path("out").glob("*/[!.]*")) == USUAL_OUTPUTS
    assert Path("mylld").exists()


def test_out_dir_has_this_runs_outputs_and_none_of_an_earlier_one():
    def delivered(*flags, code=0):
        cli("run", "net.mlir", *VMVX, "--out-dir", "out", *flags, code=code)
        return sorted(path.name for path in Path("out/net_vmvx").glob("[!.]*"))

    weighty_model("net.mlir", 1)
    write("weights.irpa", "mine")
    write("out/net_vmvx/a note", "")
    for _ in ("compiled", "cached"):
        assert delivered(f"--flag={EXPORT}") == ["a note", *USUAL_OUTPUTS, "weights.irpa"]
        assert Path("out/net_vmvx/weights.irpa").read_bytes().startswith(b"IRPA")
        assert delivered() == ["a note", *USUAL_OUTPUTS]
    assert Path("weights.irpa").read_text() == "mine"
    Path("net.mlir").unlink()
    assert delivered(code=3) == ["a note"]


def test_out_dir_spares_what_no_run_put_there():
    def problems(name="add.mlir"):
        with Runner(out_dir="out") as runner:
            return [each.message for each in runner.submit(name, "vmvx").result().problems]

    model()
    assert not problems()
    Path("out/add_vmvx/.collect-stats-files").unlink()  # As from a run that kept no list.
    weighty_model("add.mlir", 1)
    assert not problems()
    mine = [write(f"out/add_vmvx/{name}", "mine") for name in ("module.vmfb", "compile.log")]
    for _ in range(2):
        assert "not ours" in problems()[0]
    write("add.mlir", "broken")
    assert problems()
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_each_model_and_set_of_flags_has_its_own_folder():
    for name in ("模型.mlir", "网络.mlir"):
        model(name)
        with Runner(out_dir="out") as runner:
            futures = [runner.submit(name, "vmvx", flags) for flags in ([], [STRIP], [])]
        for future in futures:
            [entry] = future.result().compilation_statistics
            assert os.path.getsize(entry.module.path) == entry.module_component_sizes.file_bytes
    assert sorted(os.listdir("out")) == ["模型_vmvx", "模型_vmvx_2", "网络_vmvx", "网络_vmvx_2"]


def test_preset_keeps_its_back_end_for_the_local_device():
    flag = "--iree-hal-target-device=local"
    write("s.toml", f"models = ['{model()}']\ntargets = ['riscv64']\nflags = ['{flag}']")
    for argv in (["s.toml"], ["add.mlir", "--target=riscv64", f"--flag={flag}"]):
        [entry] = as_data("run", *argv).entries.values()
        assert list(entry["module"]["dispatch_bytes_by_target"]) == ["riscv64"]


def test_existing_file_that_an_unknown_flag_writes_is_an_output():
    body = '[ $1 = --version ] || echo new > "${3#*=}"\n'
    body += f"exec {shlex.quote(COMPILER)} $1 $2 -o module.vmfb"
    compiler = script(Path("future").absolute(), body)
    write("notes.txt", "mine")
    cli("run", model(), *VMVX, "--compiler", compiler, "--flag=--jot=notes.txt", "--out-dir", "out")
    assert Path("out/add_vmvx/notes.txt").read_text() == "new\n"
    assert Path("notes.txt").read_text() == "mine"


def test_next_run_removes_a_killed_runs_scratch_folder_and_spares_a_live_ones(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))
    argv = [*TOOL, "run", "--compiler", wrapper(), *VMVX]
    with subprocess.Popen([*argv, model("hang.mlir")]) as process:
        wait_until(hanging_children)
        subprocess.run([*argv, model()], check=True)
        process.kill()
    wait_until(lambda: not hanging_children())
    assert len(os.listdir("temporary")) == 1
    subprocess.run([*argv, "add.mlir"], check=True)
    assert os.listdir("temporary") == []


def test_hit_knows_of_a_dynamic_shape_inside_the_model():
    write(
        "net.mlir",
        """func.func @f(%n: index, %all: tensor<64xf32>) -> tensor<64xf32> {
          %part = tensor.extract_slice %all[0] [%n] [1] : tensor<64xf32> to tensor<?xf32>
          %sum = arith.addf %part, %part : tensor<?xf32>
          %r = tensor.insert_slice %sum into %all[0] [%n] [1] : tensor<?xf32> into tensor<64xf32>
          return %r : tensor<64xf32>
        }""",
    )
    [fresh], [hit] = (as_data("run", "net.mlir", *VMVX).entries.values() for _ in range(2))
    assert fresh["stream_stats"]["transient_memory_size"] is None
    assert hit == fresh | {"measurement": fresh["measurement"] | {"cached": True}}


def test_values_that_are_words_of_their_own_may_repeat():
    flags = ["--iree-hal-executable-debug-level", "0"]
    flags += ["--iree-opt-const-expr-max-size-increase-threshold", "0"]
    write("s.toml", f"models = ['{model()}']\ntargets = ['vmvx']\nflags = {flags}")
    [entry] = as_data("run", "s.toml").entries.values()
    assert entry["measurement"]["flags"][1:] == flags


def test_rocm_flag_is_spelt_as_the_compiler_knows_it():
    older = write(Path("older").absolute(), "#!/bin/sh\necho '  --iree-hip-target=<string>'")
    older.chmod(0o755)
    assert Toolchain(str(older)).spelt(["--iree-rocm-target=gfx942"]) == [
        "--iree-hip-target=gfx942"
    ]
    newer = script(Path("newer").absolute(), "echo --iree-rocm-target=")
    assert Toolchain(str(newer)).spelt(["--iree-hip-target", "x"]) == ["--iree-rocm-target", "x"]


def test_mlir_bytecode():
    compile_module(SOURCES / "add.mlir", "m.mlirbc", "--compile-to=input", "--emit-mlir-bytecode")
    assert (
        len(as_data("run", "m.mlirbc", *VMVX).entries["m.mlirbc [vmvx]"]["module"]["kernels"]) == 1
    )


def test_standard_input_is_refused_plainly():
    assert "cannot be read from standard input" in cli("run", "-", code=2).err


def test_each_finished_compile_has_a_line_that_fits_and_tells_it_apart():
    stem = "a_model_with_a_very_long_name_" * 2
    models = [model(f"{stem}{size}_{stem}.mlir") for size in ("small", "large")]
    err = cli("run", *models, write(f"{stem}bad_{stem}.mlir", "nonsense"), *VMVX, code=3).err
    lines = [line for line in err.splitlines() if line.startswith(("compiled", "failed"))]
    assert max(map(len, lines)) <= 80
    assert len({line.rpartition("  ")[2] for line in lines}) == 3
    assert sorted(line.split()[0] for line in lines) == ["compiled", "compiled", "failed"]


def test_main_pipeline_is_picked_from_among_warnings_and_nested_compiles():
    def row(name, seconds, *children):
        return {"name": name, "wall": {"duration": seconds}, "passes": [*children, {}]}

    def array(*rows):
        closing = [row("Rest", -1), row("Total", 9)]
        return "[\n" + ",\n".join(map(json.dumps, [*rows, *closing])) + "\n]\n"

    main = array(row("CSE", 0.1), row("'func.func' Pipeline", 3, row("CSE", 0.2), row("Tile", 2)))
    text = f"warning: [unused]\n{array(row('Nested', 8))}{main}{array()}"
    assert [(p.name, p.time_ms) for p in slowest_passes(text)] == [("Tile", 2000), ("CSE", 300)]
    assert slowest_passes("no timing") is None
