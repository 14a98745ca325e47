"""`tune`: what it gains, in how long, and how its search stands against others."""

import contextlib
import functools
import math
import os
import random
import resource
import statistics
import subprocess
import time

import numpy as np

import collect_stats
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.downloads import ModelStore
from collect_stats.compile.planning import plan_specs, with_models_fetched
from collect_stats.toolchain.compiler import Toolchain, find_compiler
from collect_stats.trials.search import BROKEN, Score, Search
from collect_stats.trials.tunables import tunables_for
from scripts.benchmarks.executing import native_us
from tests.support.commands import compile_module
from tests.support.running import onnx_model

V3, CODE = "--iree-llvmcpu-target-cpu=x86-64-v3", "total_dispatch_component_bytes"
TWO_FLAGS = ("--iree-opt-data-tiling", "--iree-global-opt-use-im2col-for-convs")
SECONDS = float(os.environ.get("BENCH_TUNE_SECONDS", 120))
STAGES, SEEDS = (5, 10, 20, 40), 3
COMPILES = STAGES[-1]


def _small_models(folder):
    def weights(**shapes):
        normal = np.random.default_rng(0).normal
        return {
            k: (normal(size=s) / math.sqrt(max(s) * len(s))).astype("f4") for k, s in shapes.items()
        }

    conv = """main (float[1,8,36,36] x) => (float[1,32,30,30] y) {
        p = Conv(x, a) q = Relu(p) r = Conv(q, b) s = Relu(r) y = Conv(s, c)}"""
    mlp = """main (float[48,384] x) => (float[48,100] y) {
        p = MatMul(x, a) q = Relu(p) r = MatMul(q, b) s = Relu(r) y = MatMul(s, c)}"""
    attention = """main (float[4,96,128] x) => (float[4,96,128] y) {
        q = MatMul(x, a) k = MatMul(x, b) v = MatMul(x, c) t = Transpose<perm = [0, 2, 1]>(k)
        s = MatMul(q, t) p = Softmax(s) y = MatMul(p, v)}"""
    graphs = {
        "conv": (conv, weights(a=(16, 8, 3, 3), b=(32, 16, 3, 3), c=(32, 32, 3, 3))),
        "mlp": (mlp, weights(a=(384, 768), b=(768, 384), c=(384, 100))),
        "attention": (attention, weights(a=(128, 128), b=(128, 128), c=(128, 128))),
    }
    return {n: onnx_model(folder / f"{n}.onnx", graph, **own) for n, (graph, own) in graphs.items()}


def _tuned(folder, model, metric, **options):
    """Tunes, and prints the gain, the cost, and our own CPU time against our children's."""
    kinds, start = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN), time.monotonic()
    before = [sum(resource.getrusage(each)[:2]) for each in kinds]
    found = collect_stats.tune_flags(model, metric, cache_dir=folder / "cache", **options)
    own, theirs = (sum(resource.getrusage(k)[:2]) - b for k, b in zip(kinds, before, strict=True))
    values = [each.metrics[metric] for each in (found.trials[0], found.best)]
    print(
        f"{os.path.basename(model)}: {metric} {values[0]:,} to {values[1]:,}; "
        f"{found.tuning.compiles} compiles in {time.monotonic() - start:.0f} s "
        f"({found.tuning.ending}, proved: {found.tuning.is_proved}); overhead {own / theirs:.1%}\n"
        f"  {' '.join(found.best.flags)}",
        flush=True,
    )
    return found.best.flags


def _print_against(model, ours, theirs, title):
    """Measures the latency of two sets of flags in turns."""
    trials = collect_stats.compare_variants(model, [theirs, ours], flags=V3).trials
    latency = {each.flags: each.metrics["latency_us"] for each in trials}
    print(f"  {latency[ours] / latency[theirs]:.3f} times the latency of {title}", flush=True)


def real_suite(folder):
    specs = plan_specs(["real"], ["host"], (), (), Toolchain(find_compiler(None)), print)
    for spec in with_models_fetched(specs, ModelStore(Cache(None), print, lambda *_: None)):
        options = {"targets": "host", "inputs": spec.model.inputs, "time_limit": SECONDS}
        for metric in ("latency_us", CODE):
            print(spec.info.model_name, end=", ")
            _tuned(folder, spec.model.path, metric, **options)


def resnet18(folder):
    """Needs `$BENCH_RESNET18`, an ONNX export of timm/resnet18.a1_in1k."""
    model = os.environ.get("BENCH_RESNET18") or exit(resnet18.__doc__)
    _print_against(model, _tuned(folder, model, "latency_us", flags=V3), TWO_FLAGS, "the two flags")


def small_models(folder):
    for model in _small_models(folder).values():
        short = _tuned(folder, model, "latency_us", flags=V3, time_limit=120)
        long = _tuned(folder, model, "latency_us", flags=V3, time_limit=3 * SECONDS, seed=1)
        _print_against(model, short, long, "the longer search (goal: 1.05)")


class _Spent(Exception):
    """A search has had its number of compiles."""


def _ours(counts, value_of, seed):
    values = []

    def evaluate(points, _):
        if len(values) >= COMPILES:
            raise _Spent
        values.extend(map(value_of, points))
        return [Score(0, v) if v < math.inf else BROKEN for v in values[-len(points) :]]

    with contextlib.suppress(_Spent):
        Search(counts, evaluate, width=2, margin=value_of.margin, seed=seed).run(is_patient=True)
    return values


def _at_random(counts, value_of, seed):
    draw = random.Random(seed)
    points = (
        frozenset((at, draw.randrange(n)) for at, n in enumerate(counts) if draw.random() < 0.5)
        for _ in range(COMPILES - 1)
    )
    return [value_of(point) for point in (frozenset(), *points)]


def _with_optuna(counts, value_of, seed):
    import optuna

    def objective(trial):
        chosen = (trial.suggest_categorical(str(at), range(-1, n)) for at, n in enumerate(counts))
        return value_of(frozenset((at, c) for at, c in enumerate(chosen) if c >= 0))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({str(at): -1 for at in range(len(counts))})
    study.optimize(objective, COMPILES)
    return [trial.value for trial in study.trials]


class _Landscape:
    """A metric by point, over the default's. A module's bytes get one value, for every search."""

    def __init__(self, model, goal):
        self._mlir, self._goal, self._values = model.with_suffix(".mlir"), goal, {}
        subprocess.run(
            [Toolchain(find_compiler(None)).tool("iree-import-onnx"), model, "-o", self._mlir],
            check=True,
        )
        table = tunables_for(Toolchain(find_compiler(None)), ["x86_64"], [V3], [goal])
        self.tunables = [each for each in table if not each.needs]
        self.margin = 0.03 if goal == "latency" else 0
        self._shape = (
            collect_stats.compile_models(model, execute=True)
            .compilation_statistics[0]
            .execution.inputs[0]
        )
        self._default = self._compiled(frozenset()).rename(model.with_suffix(".default.vmfb"))

    def _compiled(self, point):
        flags = [flag for at, choice in point for flag in self.tunables[at].choices[choice]]
        flags += ["--iree-hal-target-backends=llvm-cpu", V3]
        return compile_module(self._mlir, self._mlir.with_suffix(".vmfb"), *flags)

    def _ratio(self, module):
        if self._goal == "size":
            own, default = (collect_stats.read_module(m).sizes for m in (module, self._default))
            return own.total_dispatch_component_bytes / default.total_dispatch_component_bytes
        pairs = (
            [native_us(m, self._shape, "0.02s") for m in (module, self._default)] for _ in range(3)
        )
        return statistics.median(own / default for own, default in pairs)

    @functools.cache  # noqa: B019
    def __call__(self, point):
        try:
            module = self._compiled(point)
            if (content := hash(module.read_bytes())) not in self._values:
                self._values[content] = self._ratio(module)
        except subprocess.CalledProcessError:
            return math.inf
        return self._values[content]


def _print_searches(model, goal):
    landscape = _Landscape(model, goal)
    counts = [len(each.choices) for each in landscape.tunables]
    print(f"{model.stem}, {goal}: the best over the default, after {STAGES} compiles")
    for title, search in (("ours", _ours), ("random", _at_random), ("optuna", _with_optuna)):
        runs = [search(counts, landscape, seed) for seed in range(SEEDS)]
        means = (statistics.fmean(min(values[:count]) for values in runs) for count in STAGES)
        print(f"  {title}: {', '.join(f'{mean:.3f}' for mean in means)}", flush=True)


def searches(folder):
    models = _small_models(folder)
    for name, goal in (("conv", "latency"), ("mlp", "latency"), ("attention", "size")):
        _print_searches(models[name], goal)
