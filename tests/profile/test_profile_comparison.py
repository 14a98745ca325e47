"""Which phase and which kernels a change in a profile's time comes from."""

import re

import pytest
from msgspec.structs import replace

from collect_stats.analyse.diff.compare import compare
from tests.support.builders import entry, report
from tests.support.commands import as_data, cli
from tests.support.files import save, write
from tests.support.profiles import MATMUL, SOFTMAX, profiled, timed


def layers(*times, front_ms=500):
    kernels = [timed(f"main_dispatch_{n}_matmul_{n + 2}x8_f32", ms) for n, ms in enumerate(times)]
    return profiled("net", kernels, front_ms)


def change_of(base, new):
    change = compare(report(base), report(new), {}).modules[0].profile
    splits = [change.phases, change.kernels and change.kernels + change.outside_kernels]
    for deltas in filter(None, splits):
        assert sum(delta.base_ms or 0 for delta in deltas) == base.profile.cpu_ms
        assert sum(delta.new_ms or 0 for delta in deltas) == new.profile.cpu_ms
        assert sum(delta.change_ms for delta in deltas) == change.change_ms
    return change


def findings(deltas):
    return [(delta.name, delta.change_ms) for delta in deltas if delta.finding]


def shown(base, new, *arguments, code=0):
    sides = save("base.json", report(base)), save("new.json", report(new))
    return cli("diff", *sides, *arguments, env={"COLUMNS": "80"}, code=code).out


def test_one_slow_kernel_and_its_phase_are_named():
    base, new = layers(100, 100, 100, 100), layers(104, 900, 96, 112)
    change, slow = change_of(base, new), "main_dispatch_1_matmul_3x8_f32"
    assert findings(change.kernels) == [(slow, 800)]
    assert findings(change.phases) == [("executable-targets", 812)]
    text = shown(base, new, "--fail-on-regression", code=1)
    assert max(map(len, text.splitlines())) <= 80
    headline = " ".join(text.split("\nBase:")[0].split())
    assert f"phase executable-targets (+0.81 s) and kernel {slow} (+0.80 s)" in headline
    table = text.split("by kernel\n")[1].split("\n\n")[0]
    assert re.findall(r" ([-+]?\d\.\d\d) s  ( *[a-z[]\w*)", table) == [
        ("+0.81", "kernels"),
        ("+0.80", f"  {slow}"),
        ("+0.01", "  [3"),
        ("0.00", "outside"),
        ("+0.81", "total"),
    ]
    assert f"`{slow}`" in shown(base, new, "--format", "markdown")


def test_a_kernel_that_is_little_of_its_phase_is_found_and_the_phase_is_not():
    text = " ".join(shown(layers(100, 3000), layers(400, 3000)).split())
    assert "What changed most: kernel main_dispatch_0_matmul_2x8_f32 (+0.30 s);" in text
    assert "of the phases, executable-targets (+0.30 s, within noise)" in text


@pytest.mark.parametrize(
    "new",
    [layers(4, 36, 125, 2300), layers(12, 26, 160, 3100, front_ms=740)],
    ids=["ticks and jitter", "a slower machine"],
)
def test_noise_is_no_finding(new):
    base = layers(12, 16, 100, 2000)
    assert not change_of(base, new).has_findings
    assert "No phase or kernel changed by more than noise" in " ".join(shown(base, new).split())


def test_a_short_phase_may_fall_into_a_slow_spell_but_not_a_long_one():
    for base_ms, is_found in ((500, False), (10_000, True)):
        base, new = (layers(100, 100, front_ms=ms) for ms in (base_ms, base_ms * 18 // 10))
        assert change_of(base, new).has_findings == is_found


def test_a_compiler_that_is_slower_everywhere_is_not_taken_for_drift():
    change = change_of(layers(200, 300, 400), layers(600, 900, 1200, front_ms=1500))
    assert [delta.finding for delta in (*change.phases, *change.kernels)] == [True] * 5


def test_repeats_show_a_smaller_change_unless_they_overlap():
    def with_samples(*samples):
        kernel = timed(MATMUL, samples[1], cpu_ms_samples=(*samples, samples[0], samples[2]))
        return profiled("net", [kernel, timed(SOFTMAX, 5000)])

    base = with_samples(980, 1000, 1020)
    assert findings(change_of(base, with_samples(1390, 1400, 1410)).kernels) == [(MATMUL, 400)]
    assert findings(change_of(base, with_samples(1010, 1400, 1410)).kernels) == []
    assert findings(change_of(base, with_samples(990, 3000, 1010)).kernels) == []  # One stall.


def test_kernels_pair_as_in_the_size_diff():
    old = [timed(MATMUL, 100), timed(SOFTMAX, 200), timed("main_dispatch_2_sort_7xf32", 300)]
    moved = [
        timed("main_dispatch_0_fft_16xf32", 400),
        timed("main_dispatch_1_matmul_64x128x64_f32", 700),
        timed("main_dispatch_2_reduction_64x128_f32", 200),
    ]
    base, new = profiled("net", old), profiled("net", moved)
    sized = compare(report(base), report(new), {}).modules[0].kernels
    expected = {(pair.base, pair.new or pair.base, pair.match) for pair in sized}
    assert {match for _, _, match in expected} == {"renamed", "added", "removed"}
    without_detail = [replace(each, module=None) for each in (base, new)]
    for sides in ((base, new), without_detail):
        assert {(d.base_name, d.name, d.match) for d in change_of(*sides).kernels} == expected


def test_a_split_that_one_side_lacks_is_null():
    base = layers(100, 200)
    blind = replace(base.profile, kernels=None, outside_kernels=(), notes=("no time by kernel",))
    new = replace(base, profile=blind)
    change = change_of(base, new)
    assert (change.kernels, change.outside_kernels, len(change.phases)) == (None, None, 2)
    text = " ".join(shown(base, new).split())
    assert "In new: no time by kernel" in text
    assert "No phase changed by more than noise" in text


def test_a_profile_and_a_run_are_not_comparable():
    run = entry("net", cpu=[100], time=50)
    assert "the times are not comparable" in " ".join(shown(run, layers(900)).split())
    [module] = as_data("diff", "base.json", "new.json").json["modules"]
    assert module["profile"] is None
    for key in ("cpu_ms", "compilation_time_ms", "profile_cpu_ms"):
        assert module["metrics"][key]["change"] is None


def test_baseline_flag_compares_two_real_profiles():
    kind = "tensor<64xf32>"
    body = f"%r = math.exp %a : {kind}\nreturn %r : {kind}"
    model = write("exp.mlir", f"func.func @f(%a: {kind}) -> {kind} {{\n{body}\n}}")
    flag = "--baseline-flag=--iree-llvmcpu-debug-symbols=false"
    [module] = as_data("profile", model, "--target", "x86_64", flag).json["modules"]
    change = module["profile"]
    assert change["change_ms"] == module["metrics"]["profile_cpu_ms"]["change"]
    assert [kernel["match"] for kernel in change["kernels"]] == ["exact"]
    for deltas in (change["phases"], change["kernels"] + change["outside_kernels"]):
        assert sum(delta["change_ms"] for delta in deltas) == change["change_ms"]
