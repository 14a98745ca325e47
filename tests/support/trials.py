"""Results of `compare` and `tune`, made up without compiling."""

import random

from msgspec.structs import replace

from collect_stats.model.diff import MetricChange
from collect_stats.model.trials import Allowing, Cause, FlagGain, Step, Trial, Trials, Tuning
from collect_stats.trials.records import front_of

SIZE, CODE = "shipped_bytes", "total_dispatch_component_bytes"
WEIGHED_BY = _, RAM, LATENCY, COMPILE = (SIZE, "loaded_peak_bytes", "latency_us", "cpu_ms")
KERNEL = "main$async_dispatch_2_conv_2d_nchw_fchw_1x32x20x20x16x3x3_f32"
TILING, UNROLLING = "--iree-opt-data-tiling", "--iree-llvmcpu-loop-unrolling"
PIPELINE = "--iree-preprocessing-pass-pipeline=builtin.module(channels-last)"


def change(base, new):
    percent = 100 * (new - base) / base
    verdict = "unchanged" if abs(percent) <= 5 else "regressed" if percent > 0 else "improved"
    return MetricChange(base, new, new - base, percent, verdict)


def trial(name, flags, code, ram, latency, first=None, **fields):
    metrics = {SIZE: 90_000 + code, CODE: code, RAM: ram, LATENCY: latency, COMPILE: code // 10}
    made = Trial("conv", "x86_64", "3.14.0", tuple(flags), "ok", None, metrics, name)
    if first:
        known = [key for key, value in metrics.items() if value and first.metrics[key]]
        growth = code - first.metrics[CODE]
        made = replace(
            made,
            changes={key: change(first.metrics[key], metrics[key]) for key in known},
            causes=(Cause(SIZE, KERNEL, growth),) if growth else (),
        )
    return replace(made, outputs="checked", **fields)


def failed(name, flags, reason, **fields):
    made = Trial("conv", "x86_64", "3.14.0", tuple(flags), "does not compile", reason, {}, name)
    return replace(made, **fields)


def variants(*, timed=True, **fields):
    """The default, a quick one, a small one, one over budget, one that is beaten, and a failure."""
    first = trial("default", (), 10_000, 500_000, 850 if timed else None, has_budgets=True)

    def other(number, flags, code, ram, latency, **own):
        figures = (code, ram, latency if timed else None)
        return trial(f"try {number}", flags, *figures, first, has_budgets=True, **own)

    over = {"status": "over budget", "reason": "RAM is 1.1 MiB, over 1.0 MiB"}
    return (
        first,
        other(1, [TILING, PIPELINE], 19_000, 700_000, 280),
        other(2, ["--iree-opt-level=O3"], 8_000, 480_000, 860, **fields),
        other(3, [PIPELINE], 16_000, 1_200_000, 400, **over, **fields),
        other(4, [UNROLLING], 22_000, 800_000, 700, **fields),
        failed("try 5", ["--iree-new"], "3.14.0 has no --iree-new"),
    )


def compared(**options):
    return Trials(trials=variants(**options), weighed_by=WEIGHED_BY)


def tuned(more=0):
    trials, chance = [*variants(is_rough=True)], random.Random(1)
    for number in range(6, 6 + more):
        figures = [int(low * chance.lognormvariate(0.6, 0.4)) for low in (8_000, 400_000)]
        latency = 290 + int(chance.lognormvariate(6, 1))
        flags = [TILING, f"--iree-llvmcpu-target-vector-width-in-bytes={number}"]
        made = trial(f"try {number}", flags, *figures, latency, trials[0], is_rough=True)
        trials.append(replace(made, status="over budget") if figures[1] > 1 << 20 else made)
    gains = (
        FlagGain((TILING,), "Packs matrices into tiles.", trials[3], change(400, 280)),
        FlagGain((PIPELINE,), None, None),
    )
    allowing = Allowing("hardware", ("--cpu=x86-64-v3",), "Uses AVX2.", change(280, 140))
    return Trials(
        trials=tuple(trials),
        best=trials[1],
        front=tuple(front_of(trials, WEIGHED_BY[:3])),
        weighed_by=WEIGHED_BY,
        tuning=Tuning(LATENCY, "converged", True, len(trials), 61, 0, (), gains, None, (allowing,)),
    )


def swept():
    """Ten releases. The code grows with 3.8, 3.10 fails, and the first two lack the tried flag."""
    trials, steps = [], []
    for minor in range(5, 15):
        release = f"3.{minor}.0"
        for flags in ((), (TILING, PIPELINE)):
            name = f"{release}, try 1" if flags else release
            code = (10_000 if minor < 8 else 17_400) + 3_000 * bool(flags)
            if flags and minor < 7:
                made = failed(name, flags, f"{release} has no {TILING}")
            elif minor == 10 and not flags:
                made = failed(name, flags, "error: failed to legalize operation")
            else:
                latency = (500 if flags else 850) + minor * 7 % 20
                made = trial(name, flags, code, 500_000, latency, trials[0] if trials else None)
            trials.append(replace(made, compiler=release))
            if minor == 8:
                where = ("x86_64", flags, "3.7.0", (Cause(CODE, KERNEL, 7_000),))
                steps.append(Step("conv", CODE, release, code - 7_400, code, *where))
    return Trials(trials=tuple(trials), steps=tuple(steps), weighed_by=WEIGHED_BY)
