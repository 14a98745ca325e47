"""Writes variants down as trials, each against the first, and finds the trade-offs among them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from collect_stats.analyse.diff.compare import compare_entries
from collect_stats.compile.spec import CompileSpec
from collect_stats.files import as_text
from collect_stats.model.diff import Delta, ModuleDiff
from collect_stats.model.metrics import METRICS, Threshold, gated_samples_of, median
from collect_stats.model.outcomes import time_caveats
from collect_stats.model.quantities import show
from collect_stats.model.trials import Cause, Trial, TrialStatus, distinct
from collect_stats.trials.tunables import Goal
from collect_stats.trials.workbench import Variant

_USUALLY_WEIGHED_BY: dict[Goal, str] = {
    "size": "shipped_bytes",
    "ram": "loaded_peak_bytes",
    "latency": "latency_us",
    "compile time": "cpu_ms",
}
_METRICS_OF: dict[Goal, tuple[str, ...]] = {
    "ram": (
        *("loaded_peak_bytes", "mapped_peak_bytes", "device_peak_bytes", "stack_bytes"),
        *("resident_bytes", "transient_memory_size", "variable_size", "constant_size"),
    ),
    "latency": ("latency_us", "load_us"),
    "compile time": ("cpu_ms", "wall_ms", "compilation_time_ms", "peak_rss_bytes"),
}
_WEIGHED_UNITS = ("bytes", "ms", "us")
_MOST_CAUSES = 3


def goal_of(metric: str) -> Goal:
    return next((goal for goal, keys in _METRICS_OF.items() if metric in keys), "size")


def weighed_by(named: Sequence[str]) -> tuple[str, str, str, str]:
    """A metric for each goal: the first that the user named, or else the usual one."""
    chosen = {goal_of(key): key for key in reversed(named) if METRICS[key].unit in _WEIGHED_UNITS}
    size, ram, latency, compile_time = (_USUALLY_WEIGHED_BY | chosen).values()
    return size, ram, latency, compile_time


def diff_of(
    base: Variant, new: Variant, thresholds: Mapping[str, Threshold] = {}, *, together: bool = False
) -> ModuleDiff | None:
    """None unless both work, so that a broken one is never called improved."""
    if not (base.entry and new.entry and base.works and new.works):
        return None
    return compare_entries(base.entry, new.entry, thresholds, together)


def model_and_target(spec: CompileSpec) -> tuple[str, str]:
    info = spec.info
    return info.model_name or info.name, info.target_arch or ",".join(info.compile_tags)


def trial_of(variant: Variant, name: str, diff: ModuleDiff | None = None) -> Trial:
    spec, entry, execution = variant.result.spec, variant.entry, variant.execution
    known = {k: median(v) for k, v in gated_samples_of(entry).items()} if entry else {}
    trial = Trial(
        *model_and_target(spec),
        spec.toolchain.release or as_text(spec.toolchain.compiler),
        variant.flags,
        *_status_of(variant),
        dict.fromkeys([*_USUALLY_WEIGHED_BY.values(), "file_bytes", "max_error"]) | known,
        name,
        changes=diff.metrics if diff else {},
        causes=tuple(causes_in(diff)) if diff else (),
        has_budgets=variant.budgets is not None,
    )
    if execution is None or execution.status == "not run":
        return trial
    return replace(trial, outputs="checked on a stand-in" if execution.stand_in else "checked")


def notes_on(variants: Sequence[Variant]) -> Iterator[str]:
    """How the variants were run, as far as the first one that works tells."""
    ran = [each.execution for each in variants if each.works and each.execution]
    if not ran:
        return
    first = ran[0]
    if first.status == "not run":
        yield f"Not run, so no outputs are checked: {first.reason}."
    elif first.stand_in:
        yield f"Outputs are checked on a stand-in, which gives no latency: {first.reason}."
    elif first.latency_us:
        clock = "CPU time" if first.clock == "cpu" else "wall time"
        where = (
            f"under {first.launcher}" if first.launcher else f"on {first.device or 'this machine'}"
        )
        call = f"{first.function}({', '.join(first.inputs)})"
        yield f"Latency is the {clock} of one call of {call} {where}."
    yield from time_caveats(ran)
    if len({each.runtime for each in ran if each.latency_us}) > 1:
        yield "Each compiler's modules are run by its own runtime."
    references = {each.reference for each in ran if each.max_error is not None}
    if references == {"onnxruntime"}:
        yield "Errors are against ONNX Runtime."
    elif "onnxruntime" in references:
        yield "Errors are against ONNX Runtime for the first model, and else against its outputs."
    elif references:
        yield "Errors are against the first variant's outputs."


def _status_of(variant: Variant) -> tuple[TrialStatus, str | None]:
    spec, execution = variant.result.spec, variant.execution
    if not variant.entry:
        if lacked := spec.toolchain.lacks([flag.given for flag in spec.flags]):
            release = spec.toolchain.release
            return "does not compile", f"{release or 'this compiler'} has no {', '.join(lacked)}"
        message = variant.result.problems[0].message
        return "does not compile", message.removeprefix(f"{spec.info.name}: ")
    if execution and execution.is_broken:
        reason = f"{'on a stand-in, ' if execution.stand_in else ''}{execution.reason}"
        return "wrong" if execution.status == "wrong" else "does not run", reason
    if variant.budgets and not variant.budgets.passed:
        return "over budget", "; ".join([*_misses(variant), *variant.budgets.failures])
    return "ok", execution.reason if execution else None


def _misses(variant: Variant) -> Iterator[str]:
    assert variant.budgets
    for each in (each for each in variant.budgets.results if each.status != "ok"):
        metric = METRICS[each.metric]
        if each.used is None:
            yield f"{metric.title} is not known"
            continue
        used, limit = show(each.used, metric.unit), show(each.limit, metric.unit)
        if used == limit:
            used, limit = f"{each.used:,}", f"{each.limit:,}"
        largest = each.largest_parts[:1]
        yield f"{metric.title} is {used}, over {limit}" + "".join(
            f" (most of all {part.name}, {show(part.bytes)})" for part in largest
        )


def causes_in(diff: ModuleDiff) -> Iterator[Cause]:
    """The few things that moved each metric most, and the rest of its change."""
    parts = [
        leaf for each in (*diff.explanation, *diff.outside_explanation) for leaf in _leaves(each)
    ]
    buffers = [
        (f"{each.kind} of {each.kernel}" if each.kernel else each.kind, each.change_bytes)
        for each in diff.buffer_changes or ()
    ]
    by_metric = {
        "loaded_peak_bytes": buffers,
        "shipped_bytes": [(each.name, each.change_bytes) for each in parts],
        "total_dispatch_component_bytes": [
            (each.name, each.change_bytes) for each in parts if each.kernel is not None
        ],
        "latency_us": [
            (each.new or each.base or "", each.change_us)
            for each in diff.kernel_times or ()
            if each.finding
        ],
    }
    for metric, changes in by_metric.items():
        whole = diff.metrics[metric].change if metric in diff.metrics else None
        alike = [each for each in changes if whole and each[1] * whole > 0]
        largest = sorted(alike, key=lambda each: -abs(each[1]))[:_MOST_CAUSES]
        yield from (Cause(metric, name, change) for name, change in largest)
        if largest and (rest := int(whole or 0) - sum(change for _, change in largest)):
            yield Cause(metric, "[the rest]", rest)


def _leaves(delta: Delta) -> Iterator[Delta]:
    if not delta.children:
        yield delta
    for child in delta.children:
        yield from _leaves(child)


def front_of(
    trials: Sequence[Trial], metrics: Sequence[str], best: Trial | None = None
) -> list[Trial]:
    """Those that no other beats on all the metrics together. Of equal ones, the plainest.

    What may be noise does not take the place of `best`, which was proved.
    """
    rivals = [each for each in trials if each.status == "ok"] or [t for t in trials if t.works]
    known = [key for key in metrics if any(each.metrics.get(key) is not None for each in rivals)]

    def values(trial: Trial) -> list[float]:
        return [math.inf if (v := trial.metrics.get(key)) is None else v for key in known]

    def beats(one: Trial, other: Trial) -> bool:
        return all(a <= b for a, b in zip(values(one), values(other), strict=True))

    if best:
        rivals = [
            each
            for each in rivals
            if each is best or not beats(each, best) or best not in distinct([best, each], known)
        ]
    front: list[Trial] = []
    for trial in sorted(rivals, key=lambda each: (values(each), len(each.flags))):
        if not any(beats(each, trial) for each in front):
            front.append(trial)
    return sorted(front, key=lambda each: len(each.flags))
