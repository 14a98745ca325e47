"""`profile`, with the real compiler. No test here asserts how long anything takes."""

import io
import json
import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

import collect_stats
from collect_stats.profile import times
from collect_stats.profile.banners import read_turns
from collect_stats.profile.clock import Clock, Tick, read_clock
from collect_stats.profile.failures import confirmed_culprits, failure_site
from collect_stats.profile.observation import Observation
from collect_stats.profile.pass_banners import read_self_times
from collect_stats.read.shapes import shapes_of_model
from collect_stats.toolchain.compiler import Toolchain
from collect_stats.toolchain.importers import plan_source
from tests.support.commands import COMPILER, as_data, cli
from tests.support.compilers import calls, model, script, wrapper
from tests.support.data import DATA, SOURCES
from tests.support.files import write

MODELS = DATA / "compile"
MLP = SOURCES / "mlp.mlir"
X86 = ("--target", "x86_64")
VMVX = ("--target", "vmvx")


def only_entry(*arguments, **options):
    [entry] = as_data(*arguments, **options).entries.values()
    return entry


def only_problem(*arguments):
    result = as_data(*arguments, code=3)
    [problem] = result.json["problems"]
    return problem, result.err


def total(rows):
    return sum(row["cpu_ms"] for row in rows)


def without(word):
    """A compiler that is never given the flags with `word` in them."""
    drop = f'for a; do shift; case "$a" in *{word}*) ;; *) set -- "$@" "$a";; esac; done'
    return script("odd/iree-compile", f'{drop}\nexec {COMPILER} "$@"')


@pytest.mark.parametrize("target", ["x86_64", "vulkan", "cuda"])
def test_times_add_up_and_the_module_is_that_of_run(target):
    entry = only_entry("profile", MLP, "--target", target, "--out-dir", "watched")
    plain = only_entry("run", MLP, "--target", target, "--out-dir", "plain")
    assert not plain["measurement"]["cached"]
    assert Path(entry["module"]["path"]).read_bytes() == Path(plain["module"]["path"]).read_bytes()

    profile = entry["profile"]
    assert profile["notes"] == []
    assert total(profile["phases"]) == profile["cpu_ms"]
    assert total(profile["kernels"] + profile["outside_kernels"]) == profile["cpu_ms"]
    assert {"input", "flow", "executable-targets", "hal"} < {p["name"] for p in profile["phases"]}
    sizes = {kernel["name"]: kernel["bytes"] for kernel in entry["module"]["kernels"]}
    assert {kernel["name"]: kernel["bytes"] for kernel in profile["kernels"]} == sizes
    assert all(kernel["cpu_ms"] > 0 for kernel in profile["kernels"])
    assert {kernel["source"]["path"] for kernel in profile["kernels"]} == {str(MLP)}
    assert entry["memory"]["device_peak_bytes"] > 0

    phases = [span for span in profile["spans"] if span["kind"] == "phase"]
    assert [span["name"] for span in phases] == [each["name"] for each in profile["phases"]]
    assert all(a["start_ms"] + a["cpu_ms"] == b["start_ms"] for a, b in pairwise(phases))
    for span in profile["spans"]:
        start, end = span["start_ms"], span["start_ms"] + span["cpu_ms"]
        assert not any(start < phase["start_ms"] < end for phase in phases)


def test_flags_that_print_ir_into_the_module_still_give_that_of_run():
    flags = (*X86, "--flag=--iree-hal-executable-debug-level=3")
    entries = [only_entry(command, model(), *flags) for command in ("profile", "run")]
    watched, plain = (Path(entry["module"]["path"]).read_bytes() for entry in entries)
    assert watched == plain


def test_its_times_are_cached_apart_from_those_of_run():
    arguments = (model(), *VMVX, "--compiler", wrapper())
    assert only_entry("run", *arguments).get("profile") is None
    first = only_entry("profile", *arguments, "--repeat", 2)
    assert first["compilation_time_ms"] is None
    measurement = first["measurement"]
    assert measurement["cpu_ms"] == measurement["wall_ms"] == measurement["peak_rss_bytes"] == []
    assert measurement["compiler_version"]
    assert not measurement["cached"]
    samples = zip(*(each["cpu_ms_samples"] for each in first["profile"]["phases"]), strict=True)
    assert list(map(sum, samples)) == first["profile"]["cpu_ms_samples"]

    again = only_entry("profile", *arguments, "--repeat", 2)
    assert again["measurement"]["cached"]
    assert (again["profile"], again["memory"]) == (first["profile"], first["memory"])
    assert len(only_entry("run", *arguments)["measurement"]["cpu_ms"]) == 1
    assert len(calls()) == 3


def test_the_slow_kernel_comes_first_and_is_slow_alone():
    arguments = (MODELS / "slow_in_mlir.mlir", *X86, "--reproducers", "out", "--slowest", 2)
    slow, usual, *others = only_entry("profile", *arguments)["profile"]["kernels"]
    assert slow["name"].startswith("long_chain")
    assert not any(each["reproducer"] for each in others)

    def alone(kernel):
        source = shlex.split(kernel["reproducer"])[1]
        assert Path(source).read_text().startswith(f"// {kernel['reproducer']}\n")
        trace = "--profile-actions-to=trace.json"
        command = [*shlex.split(kernel["reproducer"]), "--mlir-disable-threading", trace]
        subprocess.run(command, check=True, capture_output=True)
        return Path("trace.json").stat().st_size  # The compiler's work, without a clock.

    assert alone(slow) > 3 * alone(usual)


def test_llvm_s_share_is_given_to_the_kernel_that_caused_it():
    text = (MODELS / "slow_kernel.mlir").read_text().replace("trunci %x22", "trunci %x6")
    profile = only_entry("profile", write("slow.mlir", text), *X86)["profile"]
    slow, second = profile["kernels"][:2]
    assert slow["name"].startswith("wide_multiply")
    [hal] = (span for span in profile["spans"] if span["name"] == "hal")
    in_llvm = [s for s in profile["spans"] if s["start_ms"] >= hal["start_ms"]]
    assert total(s for s in in_llvm if s["name"] == slow["name"]) > second["cpu_ms"]


@pytest.mark.parametrize(
    ("name", "kernel", "phase", "diagnostic"),
    [
        ("failing_kernel.mlir", "big_tile_dispatch_0", "executable-targets", "large vector sizes"),
        ("link_failure.mlir", "wide_divide_dispatch_0", "hal", "undefined symbol: __udivti3"),
    ],
)
def test_a_failure_names_its_kernel_which_fails_alone(name, kernel, phase, diagnostic):
    problem, shown = only_problem("profile", MODELS / name, *X86, "--reproducers", "my kernels")
    assert problem["kernel"].startswith(kernel)
    assert problem["phase"] == phase
    assert f"{name}:{problem['source']['line']}" in shown
    assert problem["cpu_ms"] > 0
    assert problem["peak_rss_bytes"] > 10**7
    assert all(text in shown for text in (kernel, phase, diagnostic, "of CPU time"))
    log = Path(problem["log"]).read_text()
    assert diagnostic in log
    assert "IR Dump" not in log
    assert "Executing Pass" not in log
    alone = subprocess.run(problem["reproducer"], shell=True, capture_output=True, text=True)
    assert alone.returncode == 1
    assert diagnostic in alone.stderr


def test_a_failure_before_any_kernel_names_only_the_phase():
    problem, _ = only_problem("profile", write("bad.mlir", "func.func @f("), *VMVX)
    assert (problem["phase"], problem.get("kernel")) == ("input", None)
    problem, _ = only_problem("profile", model(), *VMVX, "--flag=--no-such-flag")
    assert "phase" not in problem


@pytest.mark.parametrize(("ending", "cause"), [("kill -SEGV $$", "SIGSEGV"), ("sleep 60", "timed")])
def test_a_crash_or_a_hang_names_the_kernel_that_had_begun(ending, cause):
    begun = banner("Before", "translate-all", "stuck", "stuck_matmul").decode()
    body = f"""[ "$1" = --version ] && exit\ncat <<'END' >&2\n{begun}END\n{ending}"""
    compiler = script("odd/iree-compile", body)
    problem, _ = only_problem("profile", model(), "--compiler", compiler, "--timeout", 2)
    assert (problem["kernel"], problem["phase"]) == ("stuck_matmul", "executable-targets")
    assert cause in problem["message"]


def test_run_says_what_a_failure_had_used_and_points_to_profile():
    problem, shown = only_problem("run", MODELS / "failing_kernel.mlir", *X86)
    assert problem["cpu_ms"] > 0
    assert problem["peak_rss_bytes"] > 10**7
    assert "collect-stats profile" in shown


@pytest.mark.parametrize("command", ["run", "profile"])
def test_a_compile_over_the_memory_limit_is_a_result(command):
    models = (model("hungry.mlir"), model(), *VMVX, "--compiler", wrapper())
    result = as_data(command, *models, "--memory-limit", "400MB", code=3)
    [problem] = result.json["problems"]
    assert "went over the memory limit" in problem["message"]
    assert problem["peak_rss_bytes"] > 400 * 10**6
    assert list(result.entries) == ["add.mlir [vmvx]"]
    # What the cache has is no answer under a limit that it went over.
    cli(command, *models[1:], "--memory-limit", "20MB", code=3)


def test_the_runner_has_a_memory_limit():
    with collect_stats.Runner(memory_limit=20 << 20) as runner:
        [problem] = runner.submit(model(), "vmvx").result().problems
    assert "memory limit of 20.0 MiB" in problem.message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--memory-limit", "8"], "is a unit missing"),
        (["--memory-limit", "much"], "'much' is not a plain number"),
        (["--slowest", "2"], "--slowest needs --reproducers"),
        (["--reproducers", ""], "name is empty"),
        (["--baseline-flag=", "--format", "trace"], "a comparison has no trace"),
    ],
)
def test_wrong_usage_is_named_before_anything_is_compiled(arguments, cause):
    assert cause in cli("profile", model(), "--compiler", wrapper(), *arguments, code=2).err
    assert not calls()


def test_reproducers_that_cannot_be_written_lose_nothing_else():
    result = as_data("profile", model(), *VMVX, "--reproducers", write("file", ""), code=3)
    assert [entry["profile"]["kernels"][0]["reproducer"] for entry in result.entries.values()] == [
        None
    ]


@pytest.mark.quick
def test_passes_add_up():
    profile = only_entry("profile", model(), *VMVX, "--passes")["profile"]
    assert total(profile["passes"]) == profile["cpu_ms"]
    assert "Canonicalizer" in [each["name"] for each in profile["passes"]]
    assert only_entry("profile", model(), *VMVX)["profile"]["passes"] is None


def test_passes_are_timed_without_the_statistics_and_compared():
    # IREE 3.14 dies of the statistics' banner only in most compiles; this one always does.
    dies = 'case "$*" in *statistics*before-all*) exit 1;; esac'
    compiler = script("odd/iree-compile", f'{dies}\nexec {COMPILER} "$@"')
    argv = ["profile", model(), *X86, "--passes", "--baseline-compiler", compiler]
    out = cli(
        *argv, "--threshold=profile_cpu_ms=off", "-o", "diff.json", "-o", "-", "--format=table"
    ).out
    change = json.loads(Path("diff.json").read_text())["modules"][0]["profile"]
    assert sum(each["change_ms"] for each in change["passes"]) == change["change_ms"]
    [llvm] = (each for each in change["passes"] if each["name"] == "SerializeTargetExecutables")
    assert llvm["base_ms"] > 0 < llvm["new_ms"]
    assert "by pass" in out


def test_a_failed_timing_of_passes_quotes_the_error_and_no_banner():
    banners = r"yes '// -----// IR Dump Before A: a //----- //\nassertion {...}' | head -n 99999"
    dies = f'case "$*" in *before-all*) {banners}; echo "LLVM ERROR: no"; exit 1;; esac'
    compiler = script("odd/iree-compile", f'{dies}\nexec {COMPILER} "$@"'.replace(r"\n", "\n"))
    err = cli("profile", model(), *VMVX, "--passes", "--compiler", compiler).err
    assert "the compiler failed with exit code 1: LLVM ERROR: no\n" in err


def test_a_crash_in_printing_broken_ir_does_not_stand_for_the_failure():
    banner = "// -----// IR Dump {} (iree-hal-configure-executables) //----- //"
    lines = [
        banner.format("Before C"),
        "hal.executable @k",
        "error: no",
        banner.format("After C Failed"),
    ]
    crash = 'case "$*" in *assume-verified*) kill -SEGV $$;; esac'
    body = f'[ "$1" = --version ] && exit\nprintf "%s\\n" {shlex.join(lines)}\n{crash}\nexit 1'
    problem, _ = only_problem("profile", model(), "--compiler", script("odd/cc", body))
    assert "failed with exit code 1: error: no" in problem["message"]


def test_an_error_in_the_host_function_is_no_kernels():
    kind = "!torch.vtensor<[4,8],f32>"
    body = f"%y = torch.aten.tanh %a : {kind} -> {kind}\nreturn %y : {kind}"
    host = write("host.mlir", f"func.func @main(%a: {kind}) -> {kind} {{\n{body}\n}}")
    problem, _ = only_problem("profile", host, *X86, "--flag=--iree-execution-model=inline-dynamic")
    assert "hal.devices.get" in problem["message"]
    assert (problem["phase"], problem.get("kernel"), problem.get("source")) == ("hal", None, None)


def test_kernels_are_timed_in_an_execution_model_that_serializes_none():
    inline = (
        "--flag=--iree-hal-target-backends=vmvx-inline",
        "--flag=--iree-execution-model=inline-static",
    )
    profile = only_entry("profile", model(), *inline)["profile"]
    assert len(profile["kernels"]) == 1
    assert total(profile["kernels"] + profile["outside_kernels"]) == profile["cpu_ms"]


@pytest.mark.parametrize(
    ("word", "unknown", "known"),
    [("print-ir", "kernels", "phases"), ("phases-to", "phases", "kernels")],
)
def test_output_that_is_not_understood_gives_no_split(word, unknown, known):
    profile = only_entry("profile", model(), *VMVX, "--compiler", without(word))["profile"]
    assert profile[unknown] is None
    assert profile[known]
    assert any(f"no time by {unknown[:-1]}" in note for note in profile["notes"])


def test_a_compiler_that_lacks_a_flag_is_run_without_it():
    refuse = """echo "Unknown command line argument '--debug-pass=Executions'."; exit 1"""
    body = f'case "$*" in *debug-pass*) {refuse};; esac\nexec {COMPILER} "$@"'
    profile = only_entry("profile", MLP, *X86, "--compiler", script("odd/cc", body))["profile"]
    assert profile["notes"] == [
        "the compiler does not know --debug-pass",
        "kernels lack their share of the back end, which named no functions",
    ]


def test_a_trace_is_offered():
    events = json.loads(cli("profile", model(), *VMVX, "--format", "trace").out)["traceEvents"]
    assert "executable-targets" in [event["name"] for event in events]


def banner(when, step, executable, *exports, old=False):
    name = f"iree-hal-{step}-executables"
    title = f"SomePass ({name})" if old else f"SomePass: {name}{{a=1}}"
    lines = [f"// -----// IR Dump {when} {title} //----- //", f"hal.executable @{executable} {{"]
    lines += [f"    hal.executable.export public @{export} ordinal(0)" for export in exports]
    return "\n".join([*lines, "}", "", ""]).encode()


def in_llvm(function):
    start = "[2026-01-01 10:00:00.000000001] 0x1c6c4390     Executing Pass 'Some Pass'"
    return f"{start} on Function '{function}'...\n".encode()


def observed(*events, total_ms, phases=None):
    """Each event is a time and what the compiler printed then."""
    log, ticks = b"", []
    for clock_ms, text in events:
        log += text
        ticks.append(Tick(clock_ms, len(log), 0))
    clock = Clock([*ticks, Tick(total_ms, len(log) + 1, 99)], is_cpu=True)
    return Observation(clock, phases, read_turns(io.BytesIO(log), io.BytesIO())[0])


def linked_compile(old=False):
    return [
        (10, banner("Before", "translate-all", "jit_eval_0", "jit_eval_0_fill", old=old)),
        (15, banner("Before", "serialize-all", "jit_eval_0", old=old)),
        (20, banner("After", "serialize-all", "jit_eval_0", old=old)),
        (100, banner("Before", "translate-all", "f$async_1", "f$async_1_add", old=old)),
        (130, banner("Before", "translate-all", "f$async_10", '"f$async_10_\\C3\\A9"', old=old)),
        (200, banner("Before", "serialize-all", "net_linked", old=old)),
        (600, in_llvm("f_async_1_add")),
        (900, in_llvm("expf")),
        (950, banner("After", "serialize-all", "net_linked", old=old)),
    ]


@pytest.mark.parametrize("old", [False, True])
def test_each_stretch_goes_to_its_owner(old):
    profile = times.profile_of(observed(*linked_compile(old), total_ms=1000), 1)
    kernels = {kernel.name: kernel.cpu_ms for kernel in profile.kernels}
    assert kernels == {"f$async_1_add": 330, "f$async_10_é": 70}
    assert {each.name: each.cpu_ms for each in profile.outside_kernels} == {
        times.LLVM_OPTIMIZER: 400,
        "the whole program, before its kernels": 90,
        "the whole program, after its kernels": 50,
        "linking and packing kernels": 50,
        "evaluating constants": 10,
    }

    shared = times.with_optimizer_shared(profile, {"f$async_1": 0, "f$async_10": 900})
    assert [(k.cpu_ms, k.estimated) for k in shared.kernels] == [(470, True), (330, True)]
    assert sum(each.cpu_ms for each in (*shared.kernels, *shared.outside_kernels)) == 1000


def test_a_kernel_that_goes_on_in_the_next_phase_has_a_span_in_each():
    configure = b"".join(banner(when, "configure", "k", "k_add") for when in ("Before", "After"))
    start = len(banner("Before", "configure", "k", "k_add"))
    log = configure + b"".join(
        banner(w, "translate-all", "k", "k_add") for w in ("Before", "After")
    )
    translating = len(configure + banner("Before", "translate-all", "k", "k_add"))
    ticks = [Tick(10, start, 1), Tick(20, translating, 2), Tick(50, len(log), 3)]
    clock = Clock([*ticks, Tick(60, len(log) + 1, 99)], is_cpu=True)
    phases = ["flow", "executable-configurations", "executable-targets"]
    seen = Observation(clock, phases, read_turns(io.BytesIO(log), io.BytesIO())[0])
    spans = times.profile_of(seen, 1).spans
    assert [(s.start_ms, s.cpu_ms) for s in spans if s.kind == "kernel"] == [(10, 10), (20, 30)]


def test_a_hang_in_llvm_is_laid_only_on_a_kernel_that_is_known():
    [culprit] = failure_site(observed(*linked_compile()[:7], total_ms=5000)).culprits
    assert (culprit.kernel, culprit.cpu_ms) == ("f$async_1_add", 4400)
    assert failure_site(observed(*linked_compile()[:6], total_ms=5000)).among_linked

    unlinked = [
        *linked_compile()[3:5],
        (200, banner("Before", "serialize-all", "f$async_10")),
        (400, banner("After", "serialize-all", "f$async_10")),
        (400, banner("Before", "serialize-all", "f$async_1")),
    ]
    assert confirmed_culprits(observed(*unlinked, total_ms=5000), was_stopped=True)
    assert not confirmed_culprits(observed(*unlinked, total_ms=450), was_stopped=True)


def test_a_log_that_is_cut_anywhere_adds_up_or_gives_no_kernels():
    log, totals = b"".join(text for _, text in linked_compile()), set()
    for size in range(len(log)):
        seen = observed((5, log[: size // 2]), (9, log[size // 2 : size]), total_ms=20)
        failure_site(seen)
        if (profile := times.profile_of(seen, 1)).kernels is not None:
            totals.add(sum(each.cpu_ms for each in (*profile.kernels, *profile.outside_kernels)))
    assert totals == {20}


def test_wall_time_stands_in_where_there_is_no_cpu_clock_and_is_marked():
    clock = read_clock(write("ticks", "wall\n500 0 1\n"), cpu_ms=100, wall_ms=2000)
    profile = times.profile_of(Observation(clock, ["input"], []), 1)
    assert [(each.cpu_ms, each.estimated) for each in profile.phases] == [(25, True), (75, True)]
    assert "wall time" in profile.notes[0]


def test_a_pass_does_not_own_the_passes_that_it_runs():
    def around(when, title):
        return f"// -----// IR Dump {when} {title} //----- //\nmodule {{...}}\n\n".encode()

    outer, inner = "(anonymous namespace)::OuterPass (outer)", "CSE: cse{a=1}"
    events = [
        (5, "Before", outer),
        (15, "Before", inner),
        (45, "After", inner),
        (50, "After", outer),
    ]
    log, ticks = b"", []
    for clock_ms, *words in events:
        log += around(*words)
        ticks.append(Tick(clock_ms, len(log), 0))
    clock = Clock([*ticks, Tick(60, len(log) + 1, 0)], is_cpu=True)
    assert read_self_times(clock, io.BytesIO(log), io.BytesIO()) == {
        "Outer": 15,
        "CSE": 30,
        None: 15,
    }
    for broken in (b"", log + around("After", inner), log + around("Before", inner)):
        assert read_self_times(clock, io.BytesIO(broken), io.BytesIO()) is None


@pytest.mark.parametrize("before_the_edge", [1, 5, 12, 40])
def test_a_model_is_searched_across_the_pieces_that_it_is_read_in(before_the_edge):
    text = 'tensor<4x?xf32> #hal.executable.object<{path = "kernel.o"}>'
    path = write("large.mlir", "\n" * ((1 << 20) - before_the_edge) + text)
    assert shapes_of_model(path) == "dynamic"
    assert plan_source(path.absolute(), Toolchain(COMPILER)).objects == ("kernel.o",)
